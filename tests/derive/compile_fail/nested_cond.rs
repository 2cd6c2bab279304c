use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Purse(#[rep(cond = "OwnerOnly")] u32);

#[derive(Replicated)]
struct Player {
    purses: Vec<Option<(u8, [Purse; 2])>>,
}

fn main() {}
