use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(crate = 3)]
struct Player {
    health: u16,
}

fn main() {}
