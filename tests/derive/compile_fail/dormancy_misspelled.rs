use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(dormancy = "DormentAll")]
struct Door(bool);

fn main() {}
