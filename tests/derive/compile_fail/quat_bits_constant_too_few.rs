use replicate_runtime::Replicated;

const BITS: u32 = 1;

#[derive(Replicated)]
struct Player {
    #[rep(quat_bits = BITS)]
    facing: [f32; 4],
}

fn main() {}
