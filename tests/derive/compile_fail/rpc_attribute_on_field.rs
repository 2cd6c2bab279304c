use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Fire {
    #[rpc(unreliable)]
    shots: u8,
}

fn main() {}
