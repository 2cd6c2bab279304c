use replicate_runtime::prelude::*;

#[derive(Replicated)]
struct Bag {
    #[rep(post_add = 3)]
    items: FastArray<u8>,
}

fn main() {}
