use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Bullet {
    #[rep(released)]
    damage: u16,
}

fn main() {}
