use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(non_finite, precision = 0.5)]
    reach: f32,
}

fn main() {}
