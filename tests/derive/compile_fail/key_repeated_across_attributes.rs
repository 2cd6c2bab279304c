use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(cond = OwnerOnly)]
    #[rep(cond = SkipOwner)]
    health: u16,
}

fn main() {}
