use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Door(#[rep(position)] Vec<f32>);

fn main() {}
