use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Pawn;

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Owner", skip_owner)]
struct Tell;

#[derive(Rpc)]
#[rpc(to = "Client", run_on_server)]
struct Notice;

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Multicast", run_on_server)]
struct Shout;

fn main() {}
