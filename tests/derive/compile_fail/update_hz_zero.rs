use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(update_hz = 0)]
struct Door(bool);

fn main() {}
