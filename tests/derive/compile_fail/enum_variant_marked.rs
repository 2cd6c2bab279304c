use replicate_runtime::Replicated;

#[derive(Replicated)]
enum Stance {
    #[rep(skip)]
    Idle,
}

fn main() {}
