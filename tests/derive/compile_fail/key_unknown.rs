use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(volume = 11)]
    health: u16,
}

fn main() {}
