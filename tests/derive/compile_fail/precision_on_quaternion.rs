use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(quat_bits = 12, precision = 0.5)]
    facing: [f32; 4],
}

fn main() {}
