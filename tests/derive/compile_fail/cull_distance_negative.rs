use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(cull_distance = -1)]
struct Door(bool);

fn main() {}
