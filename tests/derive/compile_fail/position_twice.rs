use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Arrow {
    #[rep(position)]
    from: [f32; 3],
    #[rep(position)]
    to: [f32; 3],
}

fn main() {}
