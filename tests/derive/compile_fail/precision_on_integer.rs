use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(precision = 0.5)]
    health: u16,
}

fn main() {}
