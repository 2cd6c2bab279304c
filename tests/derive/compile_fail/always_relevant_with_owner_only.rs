use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(always_relevant, owner_only)]
struct Door(bool);

fn main() {}
