use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(copy = "Manual")]
struct Purse(u32);

#[derive(Replicated)]
struct Player {
    purse: Purse,
}

fn main() {}
