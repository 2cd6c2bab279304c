use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(cond = "OwnerOnyl")]
    health: u16,
}

fn main() {}
