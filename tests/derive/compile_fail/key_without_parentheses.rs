use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep = "skip"]
    health: u16,
}

fn main() {}
