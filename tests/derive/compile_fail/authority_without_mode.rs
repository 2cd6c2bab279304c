use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(authority)]
struct Cart {
    speed: u16,
}

fn main() {}
