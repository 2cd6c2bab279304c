use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Ball(#[rep(body = "position")] f32);

fn main() {}
