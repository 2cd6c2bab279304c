use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(max_len = 0)]
    title: String,
}

fn main() {}
