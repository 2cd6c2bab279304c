use replicate_runtime::prelude::*;

#[derive(Replicated)]
struct Bag {
    items: FastArray<FastArray<u8>>,
}

fn main() {}
