use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(cond = "OwnerOnly")]
struct Player {
    health: u16,
}

fn main() {}
