use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Body(#[rep(position)] [f32; 3]);

#[derive(Replicated)]
struct Player(Body);

fn main() {}
