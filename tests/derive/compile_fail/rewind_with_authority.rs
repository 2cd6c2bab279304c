use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
#[rep(rewind, authority = "Request")]
struct Ship(#[rep(interpolate)] f32);

fn main() {}
