use replicate_runtime::prelude::*;

#[derive(Input, Default)]
enum Choice {
    #[default]
    Left,
}

#[derive(Input, Default)]
#[rep(predict)]
struct Pad {
    keys: FastArray<u8>,
    #[rep(opaque)]
    text: u8,
}

fn main() {}
