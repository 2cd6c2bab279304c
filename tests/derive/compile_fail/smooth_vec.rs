use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Rope(#[rep(interpolate)] Vec<f32>);

fn main() {}
