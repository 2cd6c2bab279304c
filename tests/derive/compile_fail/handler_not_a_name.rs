use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(notify = "Self::hurt")]
    health: u16,
}

fn main() {}
