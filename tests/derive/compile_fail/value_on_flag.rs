use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(skip = true)]
    health: u16,
}

fn main() {}
