use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(range = 0..=9)]
    title: String,
}

fn main() {}
