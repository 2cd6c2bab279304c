use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep]
struct Player;

fn main() {}
