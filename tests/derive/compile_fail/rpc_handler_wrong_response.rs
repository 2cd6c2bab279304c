use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Pawn;

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Server", response = bool, handler = "buy")]
struct Buy;

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Server", handler = "sell")]
struct Sell;

impl Pawn {
    fn buy(&mut self, _: Buy) {}

    fn sell(&mut self, _: Sell) -> bool {
        true
    }
}

fn main() {}
