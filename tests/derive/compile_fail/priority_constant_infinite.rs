use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(priority = f64::INFINITY)]
struct Door(bool);

fn main() {}
