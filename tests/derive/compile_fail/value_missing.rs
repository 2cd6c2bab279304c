use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(precision)]
    speed: f32,
}

fn main() {}
