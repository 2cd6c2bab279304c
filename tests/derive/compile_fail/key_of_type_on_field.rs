use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(opt_in)]
    health: u16,
}

fn main() {}
