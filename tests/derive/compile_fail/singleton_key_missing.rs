use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Pawn;

fn find(client: &Client) {
    client.singleton::<Pawn>();
}

fn main() {}
