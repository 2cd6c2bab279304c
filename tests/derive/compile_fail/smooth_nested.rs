use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Arm(#[rep(interpolate)] f32);

#[derive(Replicated)]
struct Robot(Arm);

fn main() {}
