use replicate_runtime::Replicated;

#[derive(PartialEq)]
struct Journal;

#[derive(Replicated)]
struct Player {
    #[rep(opaque)]
    journal: Journal,
}

fn main() {}
