use replicate_runtime::{Context, Replicated};

#[derive(Replicated)]
struct Player {
    #[rep(notify)]
    health: u16,
}

impl Player {
    fn on_rep_health(&mut self, _context: &mut Context<u8>) {}
}

fn main() {}
