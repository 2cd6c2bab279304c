use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Player;

#[derive(Rpc)]
#[rpc(on = Player, to = "Client")]
struct Fire;

fn main() {}
