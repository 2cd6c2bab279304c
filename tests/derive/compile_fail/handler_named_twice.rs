use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(notify = "hurt", notify_always = "heal")]
    health: u16,
}

fn main() {}
