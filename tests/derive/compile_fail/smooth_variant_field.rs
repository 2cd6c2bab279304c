use replicate_runtime::Replicated;

#[derive(Replicated)]
enum Gait {
    Walk(#[rep(interpolate)] f32),
}

fn main() {}
