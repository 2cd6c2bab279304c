use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Player;

#[derive(Rpc)]
#[rpc(on = Player, to = "Server", validate)]
struct Fire;

impl Fire {
    fn validate(&self) {}
}

fn main() {}
