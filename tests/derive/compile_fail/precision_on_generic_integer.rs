use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Stat<T>(T, f32);

#[derive(Replicated)]
struct Hero(#[rep(precision = 0.1)] Stat<u8>);

fn main() {}
