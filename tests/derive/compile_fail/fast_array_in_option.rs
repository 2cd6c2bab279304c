use replicate_runtime::prelude::*;

#[derive(Replicated)]
struct Bag {
    items: Option<FastArray<u8>>,
}

fn main() {}
