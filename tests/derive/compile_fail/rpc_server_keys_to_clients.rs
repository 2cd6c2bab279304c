use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Player;

#[derive(Rpc)]
#[rpc(on = Player, to = "Owner", any_caller, validate)]
struct Fire;

fn main() {}
