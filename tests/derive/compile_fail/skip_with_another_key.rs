use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(skip, notify)]
    health: u16,
}

fn main() {}
