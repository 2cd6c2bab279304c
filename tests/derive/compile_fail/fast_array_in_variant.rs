use replicate_runtime::prelude::*;

#[derive(Replicated)]
enum Load {
    Some(FastArray<u8>),
}

fn main() {}
