use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(cond = "Teammates")]
    health: u16,
}

fn main() {}
