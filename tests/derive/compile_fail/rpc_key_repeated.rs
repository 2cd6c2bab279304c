use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Server", to = "Client")]
struct Fire;

fn main() {}
