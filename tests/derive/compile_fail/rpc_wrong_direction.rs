use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Player;

#[derive(Rpc)]
#[rpc(on = Player, to = "Server")]
struct Fire;

#[derive(Rpc)]
#[rpc(on = Player, to = "Multicast")]
struct Flash;

fn play(server: &mut Server, client: &mut Client, player: Handle<Player>) {
    _ = server.call(player, Fire);
    _ = client.call(player, Flash);
    _ = server.send_message(Recipients::All, Flash);
    _ = client.send_message(Fire);
}

fn main() {}
