use replicate_runtime::Replicated;

#[derive(Replicated)]
enum Nothing {}

fn main() {}
