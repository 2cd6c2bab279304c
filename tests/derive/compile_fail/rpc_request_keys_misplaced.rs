use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Pawn;

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Multicast", response = bool)]
struct Poll;

#[derive(Rpc)]
#[rpc(to = "Server", response = bool, unreliable)]
struct Ping;

#[derive(Rpc)]
#[rpc(to = "Server", timeout = 5)]
struct Vote;

#[derive(Rpc)]
#[rpc(to = "Server", response = "bool")]
struct Quoted;

#[derive(Rpc)]
#[rpc(to = "Server", response = bool, timeout = 0)]
struct Hasty;

fn main() {}
