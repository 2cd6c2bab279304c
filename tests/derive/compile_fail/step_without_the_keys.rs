use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
struct Rock(f32);

fn simulate(step: &mut Step, rock: Handle<Rock>) {
    step.has_input(rock);
    _ = step.spawn(rock, Rock(0.0));
    step.seen_by(rock).get(rock);
}

fn main() {}
