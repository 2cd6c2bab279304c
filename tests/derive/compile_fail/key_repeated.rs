use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(array_size = 4, array_size = 8)]
    items: Vec<u32>,
}

fn main() {}
