use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Ship(#[rep(pulse)] bool);

fn main() {}
