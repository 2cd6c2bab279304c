use replicate_runtime::Replicated;

#[derive(Replicated)]
enum Flag {
    Dropped(#[rep(position)] [f32; 3]),
}

fn main() {}
