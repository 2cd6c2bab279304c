use replicate_runtime::Replicated;

#[derive(Replicated)]
enum Stance {
    Running(#[rep(notify)] f32),
}

fn main() {}
