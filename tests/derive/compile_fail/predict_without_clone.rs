use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
#[rep(predict)]
struct Ship(f32);

fn main() {}
