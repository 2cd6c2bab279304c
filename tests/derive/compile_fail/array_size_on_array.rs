use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(array_size = 4)]
    items: [u32; 4],
}

fn main() {}
