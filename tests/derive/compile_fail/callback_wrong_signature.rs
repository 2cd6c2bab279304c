use replicate_runtime::prelude::*;

#[derive(Replicated)]
struct Bag {
    #[rep(pre_remove = "forget")]
    items: FastArray<u8>,
}

impl Bag {
    fn forget(&mut self, _index: usize) {}
}

fn main() {}
