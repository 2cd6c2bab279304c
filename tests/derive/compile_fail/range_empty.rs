use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(range = 10..=-10)]
    speed: f32,
}

fn main() {}
