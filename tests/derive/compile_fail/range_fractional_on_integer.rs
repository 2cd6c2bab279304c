use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(range = 0.5..=9.5)]
    health: u16,
}

fn main() {}
