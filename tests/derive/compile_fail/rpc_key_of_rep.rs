use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Server", name = "Shoot")]
struct Fire;

fn main() {}
