use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Arm(#[rep(body = "position")] [f32; 2]);

#[derive(Replicated)]
struct Robot(Arm);

fn main() {}
