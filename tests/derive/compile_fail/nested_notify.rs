use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Purse(#[rep(notify)] u32);

impl Purse {
    fn on_rep_0(&mut self) {}
}

#[derive(Replicated)]
struct Player {
    purse: Purse,
}

fn main() {}
