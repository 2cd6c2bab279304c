use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Fire(FastArray<u8>);

fn main() {}
