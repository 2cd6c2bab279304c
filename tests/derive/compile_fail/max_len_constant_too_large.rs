use replicate_runtime::Replicated;

const LEN: usize = (64 << 20) + 1;

#[derive(Replicated)]
struct Player {
    #[rep(max_len = LEN)]
    title: String,
}

fn main() {}
