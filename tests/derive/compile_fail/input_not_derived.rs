use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Pad(bool);

#[derive(Replicated, Default)]
#[rep(input = Pad)]
struct Ship(f32);

fn main() {}
