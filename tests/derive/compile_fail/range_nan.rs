use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(range = 0.0..=f32::NAN)]
    speed: f32,
}

fn main() {}
