use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Server", any_caller, handler = "fire")]
struct Fire;

fn main() {}
