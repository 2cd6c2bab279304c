use replicate_runtime::prelude::*;

const MILLISECONDS: u32 = 5000;

#[derive(Rpc)]
#[rpc(to = "Server", response = bool, timeout = MILLISECONDS)]
struct Join;

fn main() {}
