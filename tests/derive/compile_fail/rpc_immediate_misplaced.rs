use replicate_runtime::prelude::*;

#[derive(Rpc)]
#[rpc(to = "Server", immediate)]
struct Vote;

#[derive(Rpc)]
#[rpc(to = "Client", unreliable, immediate)]
struct Ping;

fn main() {}
