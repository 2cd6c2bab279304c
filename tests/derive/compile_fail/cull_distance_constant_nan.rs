use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(cull_distance = f32::NAN)]
struct Door(bool);

fn main() {}
