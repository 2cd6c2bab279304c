use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(context = "Game")]
struct Player {
    health: u16,
}

fn main() {}
