use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Bag<const N: usize> {
    #[rep(array_size = N)]
    items: Vec<u32>,
}

const _: &str = Bag::<65>::DESCRIPTOR.name();

fn main() {}
