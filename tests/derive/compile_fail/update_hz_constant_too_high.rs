use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(update_hz = u16::MAX)]
struct Door(bool);

fn main() {}
