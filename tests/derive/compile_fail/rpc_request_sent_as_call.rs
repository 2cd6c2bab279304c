use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Pawn;

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Server", response = bool)]
struct Buy;

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Vote;

fn play(client: &mut Client, pawn: Handle<Pawn>) {
    _ = client.call(pawn, Buy);
    _ = client.send_request(Vote);
}

fn main() {}
