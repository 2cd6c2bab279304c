use replicate_runtime::prelude::*;

#[derive(Replicated)]
enum Load {
    Some(#[rep(post_add = "show")] Vec<u8>),
}

fn main() {}
