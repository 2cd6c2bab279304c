use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Cart {
    #[rep(server)]
    price: u16,
}

fn main() {}
