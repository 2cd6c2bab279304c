use replicate_runtime::prelude::*;

#[derive(Replicated, Clone, Default)]
#[rep(predict, copy = "Manual")]
struct Ship(f32);

fn main() {}
