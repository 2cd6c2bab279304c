use replicate_runtime::prelude::*;

struct Receipt;

#[derive(Rpc)]
#[rpc(to = "Server", response = Receipt)]
struct Buy;

fn main() {}
