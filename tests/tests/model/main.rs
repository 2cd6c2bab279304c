//! Drives the simulator with generated operations, and compares every client at every step with
//! a slow and obvious model of what the library promises.
//!
//! A failure prints its seed and a shortened script. `MODEL_SEED=n` replays one seed, and
//! `MODEL_SEEDS=a..b` runs a range, best with `--release`.
//!
//! To cover a new feature, add an [`Op`](script::Op), generate it in `generate`, perform it in
//! `run`, and say in `model` what a connection may then see.

/// Fails the run with a message, unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}

mod arrays;
mod calls;
mod generate;
mod model;
mod objects;
mod observer;
mod regressions;
mod run;
mod script;
mod search;
mod space;
mod values;

use std::hash::Hasher;

use run::Run;
use script::{Op, Script};

/// A broken promise is an `Err` that describes it.
type Verdict<T = ()> = Result<T, String>;

fn follows_the_model(script: &Script) -> Verdict {
    let mut run = Run::new(script, None);
    script.ops.iter().try_for_each(|op| run.perform(op))?;
    run.finish()
}

/// Runs a script, and again with every write that the first connection may never see altered.
fn hides_withheld_values(script: &Script) -> Verdict {
    let mut run = Run::new(script, None);
    script.ops.iter().try_for_each(|op| run.perform(op))?;
    let mut twin = Run::new(script, Some(run.writes_shown_to_first()));
    script.ops.iter().try_for_each(|op| twin.perform(op))?;
    let (ours, theirs) = (&run.sent_to_first, &twin.sent_to_first);
    let same = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
    ensure!(
        ours == theirs,
        "withheld values change packet {same}: {:?} against {:?}",
        ours.get(same),
        theirs.get(same)
    );
    Ok(())
}

fn packs_alike_on_threads(script: &Script) -> Verdict {
    let [mut one, mut four] = [1, 4].map(|threads| Run::with_threads(script, threads));
    for op in &script.ops {
        one.perform(op).and_then(|()| four.perform(op))?;
        ensure!(one.trail.finish() == four.trail.finish(), "threads change the packets of {op:?}");
    }
    Ok(())
}

#[test]
fn threads_send_the_same_bytes_in_the_same_order() {
    let generate = |seed| match seed % 3 {
        0 => generate::script(seed),
        1 => calls::weave(generate::script(seed)),
        _ => space::script(seed),
    };
    search::run_seeds(0..12, generate, packs_alike_on_threads);
}

#[test]
fn every_copy_follows_the_model() {
    search::run_seeds(0..60, generate::script, follows_the_model);
}

#[test]
fn every_call_follows_the_model() {
    search::run_seeds(0..15, |seed| calls::weave(generate::script(seed)), follows_the_model);
}

#[test]
fn every_call_follows_the_model_in_a_moving_world() {
    search::run_seeds(0..8, |seed| calls::weave(space::script(seed)), follows_the_model);
}

#[test]
fn every_copy_follows_the_model_in_a_moving_world() {
    search::run_seeds(400..420, space::script, follows_the_model);
}

#[test]
fn withheld_values_leave_no_trace_in_the_bytes() {
    let generate = |seed: u64| {
        let mut script = generate::script(seed);
        if seed % 4 > 1 {
            script = calls::weave(script);
        }
        // A slot is reused once every client has acknowledged its despawn, and how soon another
        // does so depends on what it is sent. So a script has other clients or reuses slots.
        let (mut connected, mut despawned) = (false, false);
        script.ops.retain(|op| match op {
            Op::Connect(_) => !std::mem::replace(&mut connected, true) || seed.is_multiple_of(2),
            Op::Despawn { .. } => {
                despawned = true;
                true
            }
            Op::Spawn { .. } => !(despawned && seed.is_multiple_of(2)),
            Op::Peer(_, change) => !change.ends_connection(),
            _ => true,
        });
        script
    };
    search::run_seeds(0..30, generate, hides_withheld_values);
}
