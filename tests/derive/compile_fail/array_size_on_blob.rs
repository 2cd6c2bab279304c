use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(max_len = 100, array_size = 4)]
    bytes: Vec<u8>,
}

fn main() {}
