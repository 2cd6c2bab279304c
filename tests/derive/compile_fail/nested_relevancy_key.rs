use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(owner_only)]
struct Purse(u32);

#[derive(Replicated)]
#[rep(priority = 2)]
struct Body(u32);

#[derive(Replicated)]
struct Player(Purse, Body);

fn main() {}
