use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Door(#[rep(opaque, position)] [f32; 3]);

fn main() {}
