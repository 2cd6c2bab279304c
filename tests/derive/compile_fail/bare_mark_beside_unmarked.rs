use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep]
    health: u16,
    password: String,
}

fn main() {}
