use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
#[rep(singleton, owner_only, cull_distance = 50)]
struct Match;

fn main() {}
