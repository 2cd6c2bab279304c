use replicate_runtime::Replicated;

struct Solver;

#[derive(Replicated)]
enum Body {
    Moving(#[rep(skip)] Solver),
}

fn main() {}
