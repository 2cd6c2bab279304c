use replicate_runtime::prelude::*;

#[derive(Replicated, Clone, Default)]
#[rep(predict, authority = "Request")]
struct Ship(f32);

fn main() {}
