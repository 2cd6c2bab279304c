use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(max_len = 8)]
    items: Vec<u32>,
}

fn main() {}
