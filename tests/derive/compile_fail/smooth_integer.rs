use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Door(#[rep(interpolate)] u32);

fn main() {}
