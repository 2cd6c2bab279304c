use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(authority = "Reqest")]
struct Cart {
    speed: u16,
}

fn main() {}
