use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(quat_bits = 31)]
    facing: [f32; 4],
}

fn main() {}
