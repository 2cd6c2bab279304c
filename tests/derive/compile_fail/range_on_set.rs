use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Lobby(#[rep(range = 0..=9)] std::collections::BTreeSet<u8>);

fn main() {}
