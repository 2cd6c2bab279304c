use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(cond = "NetGroup")]
    health: u16,
}

fn main() {}
