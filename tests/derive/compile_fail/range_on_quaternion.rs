use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(quat_bits = 12, range = -1..=1)]
    facing: [f32; 4],
}

fn main() {}
