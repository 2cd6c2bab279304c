use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(pre_receive)]
struct Player {
    health: u16,
}

fn main() {}
