use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(dormancy = "DORM_Initial")]
struct Door(bool);

fn main() {}
