use replicate_runtime::Replicated;

#[derive(Replicated)]
enum Stance {
    Running(#[rep(cond = "OwnerOnly")] f32),
}

fn main() {}
