use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(notfy)]
    health: u16,
}

fn main() {}
