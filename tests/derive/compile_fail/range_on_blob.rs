use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(max_len = 100, range = 0..=9)]
    bytes: Vec<u8>,
}

fn main() {}
