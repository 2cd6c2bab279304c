use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(precision = -0.5)]
    speed: f32,
}

fn main() {}
