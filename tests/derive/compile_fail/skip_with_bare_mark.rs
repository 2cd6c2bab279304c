use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep]
    #[rep(skip)]
    health: u16,
}

fn main() {}
