use replicate_runtime::prelude::*;

#[derive(Replicated, Clone, Default)]
#[rep(predict = "everyone")]
struct Ship(f32);

fn main() {}
