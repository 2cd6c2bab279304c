use replicate_runtime::prelude::*;

#[derive(Replicated)]
struct Bag {
    items: FastArray<u8>,
}

#[derive(Replicated)]
struct Player {
    bag: Bag,
}

fn main() {}
