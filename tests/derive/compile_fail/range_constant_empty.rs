use replicate_runtime::Replicated;

const MAX: u16 = 5;

#[derive(Replicated)]
struct Player {
    #[rep(range = 10..=MAX)]
    health: u16,
}

fn main() {}
