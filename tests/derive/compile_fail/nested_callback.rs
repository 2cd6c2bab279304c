use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Bag(#[rep(post_add = "count")] std::collections::BTreeSet<u8>);

impl Bag {
    fn count(&mut self, _: u8) {}
}

#[derive(Replicated)]
struct Hero(Bag);

fn main() {}
