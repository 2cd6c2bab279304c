use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(priority = 0)]
struct Door(bool);

fn main() {}
