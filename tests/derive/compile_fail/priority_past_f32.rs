use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(priority = 1e39)]
struct Door(bool);

fn main() {}
