use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(authority = "Take")]
struct Wheel {
    turns: u16,
}

#[derive(Replicated)]
struct Cart {
    wheel: Wheel,
}

fn main() {}
