use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(range = 256..=300)]
    level: u8,
}

fn main() {}
