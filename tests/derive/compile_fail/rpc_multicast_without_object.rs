use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Multicast")]
struct Fire;

fn main() {}
