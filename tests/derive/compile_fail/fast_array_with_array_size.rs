use replicate_runtime::prelude::*;

#[derive(Replicated)]
struct Bag {
    #[rep(array_size = 20)]
    items: FastArray<u8>,
}

fn main() {}
