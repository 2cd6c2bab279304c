use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Player;

#[derive(Replicated, Default)]
struct Door;

#[derive(Rpc)]
#[rpc(on = Player, to = "Server")]
struct Fire;

fn play(client: &mut Client, door: Handle<Door>) {
    _ = client.call(door, Fire);
}

fn main() {}
