use replicate_runtime::prelude::*;

struct Player;

#[derive(Rpc)]
#[rpc(on = Player, to = "Server")]
struct Fire;

fn main() {}
