use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Dial(#[rep(interpolate = "degrees")] u16);

fn main() {}
