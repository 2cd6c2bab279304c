use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(range = 1..=u128::MAX)]
    id: u128,
}

fn main() {}
