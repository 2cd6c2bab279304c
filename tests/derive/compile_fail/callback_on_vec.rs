use replicate_runtime::prelude::*;

#[derive(Replicated)]
struct Bag {
    #[rep(post_change)]
    items: Vec<u8>,
}

impl Bag {
    fn post_change_items(&mut self, _: ItemId) {}
}

fn main() {}
