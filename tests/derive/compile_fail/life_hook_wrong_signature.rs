use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(released = "fade")]
struct Bullet {
    damage: u16,
}

impl Bullet {
    fn fade(&self) {}
}

fn main() {}
