use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(notify = "hurt")]
    health: u16,
}

fn main() {}
