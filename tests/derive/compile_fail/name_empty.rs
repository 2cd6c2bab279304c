use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(name = "")]
struct Player {
    health: u16,
}

fn main() {}
