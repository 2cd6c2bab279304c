use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Dial(#[rep(interpolate = "degree")] f32);

fn main() {}
