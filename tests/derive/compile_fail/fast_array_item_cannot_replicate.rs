use replicate_runtime::prelude::*;

#[derive(Replicated)]
struct Bag {
    items: FastArray<std::time::Instant>,
}

fn main() {}
