use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(copy = "Manuel")]
struct Player {
    health: u16,
}

fn main() {}
