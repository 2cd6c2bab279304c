use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep("notify")]
    health: u16,
}

fn main() {}
