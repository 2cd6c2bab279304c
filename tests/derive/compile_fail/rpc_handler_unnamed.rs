use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Player;

#[derive(Rpc)]
#[rpc(on = Player, to = "Server", handler)]
struct Fire;

fn main() {}
