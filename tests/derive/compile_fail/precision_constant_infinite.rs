use replicate_runtime::Replicated;

const STEP: f32 = f32::INFINITY;

#[derive(Replicated)]
struct Player {
    #[rep(precision = STEP)]
    speed: f32,
}

fn main() {}
