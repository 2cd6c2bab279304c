use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Speed(f32);

#[derive(Replicated)]
struct Player {
    #[rep(precision = 0.5)]
    speed: Speed,
}

fn main() {}
