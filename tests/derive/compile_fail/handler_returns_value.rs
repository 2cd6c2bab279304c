use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(notify = "hurt")]
    health: u16,
}

impl Player {
    fn hurt(&mut self) -> bool {
        true
    }
}

fn main() {}
