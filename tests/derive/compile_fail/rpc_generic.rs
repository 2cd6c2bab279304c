use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Fire<T>(T);

fn main() {}
