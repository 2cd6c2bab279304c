use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(range = 0..)]
    health: u16,
}

fn main() {}
