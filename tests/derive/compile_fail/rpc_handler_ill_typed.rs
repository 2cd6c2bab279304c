use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Player;

#[derive(Rpc)]
#[rpc(on = Player, to = "Server", handler = "fire")]
struct Fire;

impl Player {
    fn fire(&mut self, _: &Fire) {}
}

fn main() {}
