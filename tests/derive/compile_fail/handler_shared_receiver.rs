use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(notify)]
    health: u16,
}

impl Player {
    fn on_rep_health(&self) {}
}

fn main() {}
