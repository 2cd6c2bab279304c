use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Server", validate)]
struct Fire;

fn main() {}
