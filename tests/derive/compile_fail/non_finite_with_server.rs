use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(authority = "Player")]
struct Player {
    #[rep(server, non_finite)]
    reach: f32,
}

fn main() {}
