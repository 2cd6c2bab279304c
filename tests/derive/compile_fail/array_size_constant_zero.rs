use replicate_runtime::Replicated;

const SLOTS: usize = 0;

#[derive(Replicated)]
struct Player {
    #[rep(array_size = SLOTS)]
    items: Vec<u32>,
}

fn main() {}
