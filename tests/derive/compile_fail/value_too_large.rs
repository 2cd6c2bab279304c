use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(range = 0..=340282366920938463463374607431768211455)]
    id: u128,
}

fn main() {}
