use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Player {
    #[rep(array_size = 65)]
    items: Vec<u32>,
}

fn main() {}
