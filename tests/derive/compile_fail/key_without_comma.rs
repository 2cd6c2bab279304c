use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(notify cond = "OwnerOnly")]
    health: u16,
}

fn main() {}
