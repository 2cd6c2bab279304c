use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Dial(#[rep(interpolate = "slerp")] [f32; 3]);

fn main() {}
