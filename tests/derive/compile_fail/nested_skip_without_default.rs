use replicate_runtime::Replicated;

struct Solver;

#[derive(Replicated)]
struct Body(f32, #[rep(skip)] Solver);

#[derive(Replicated)]
struct Player {
    body: Body,
}

fn main() {}
