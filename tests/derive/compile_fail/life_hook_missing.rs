use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(acquired)]
struct Bullet {
    damage: u16,
}

fn main() {}
