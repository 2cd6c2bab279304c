use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Sever")]
struct Fire;

fn main() {}
