use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
#[rep(rewind)]
struct Ship(f32);

fn main() {}
