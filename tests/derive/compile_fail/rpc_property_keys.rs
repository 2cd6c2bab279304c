use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Client")]
#[rep(always_relevant)]
struct Fire {
    #[rep(cond = "OwnerOnly", notify)]
    shots: u8,
}

fn main() {}
