use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(quat_bits = 12)]
    facing: [f32; 3],
}

fn main() {}
