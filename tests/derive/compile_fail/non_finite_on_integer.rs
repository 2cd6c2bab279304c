use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(non_finite)]
    health: u16,
}

fn main() {}
