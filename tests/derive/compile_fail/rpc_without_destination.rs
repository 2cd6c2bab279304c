use replicate_runtime::prelude::*;

#[derive(Rpc)]
struct Fire;

fn main() {}
