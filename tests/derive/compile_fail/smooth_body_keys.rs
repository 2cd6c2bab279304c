use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Ball {
    #[rep(body = "spin", interpolate)]
    spin: f32,
    #[rep(body = "spin")]
    twist: f32,
}

fn main() {}
