use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Server", reliable)]
struct Fire;

fn main() {}
