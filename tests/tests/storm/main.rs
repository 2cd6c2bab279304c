//! One seeded game that mixes every feature, over links with every fault.
//!
//! A seed picks the settings, the moves of the server's and the clients' games, and the faults.
//! `truth` notes what each connection may see in each tick, and `checks` holds every packet, copy
//! and event to that after each step. The faults then stop, and the game must converge, fall
//! silent and give back what it took.
//!
//! ```sh
//! # The quick set, which also asserts that it met every move, fault and outcome.
//! cargo test -p replicate-tests --test storm
//! # Any range of seeds. A failure prints its seed, and the command below.
//! STORM_SEEDS=0..100000 cargo test --release -p replicate-tests --test storm seeds -- --nocapture
//! # One seed, with its settings, moves and events.
//! STORM_SEEDS=7 cargo test -p replicate-tests --test storm seeds -- --nocapture
//! ```

/// Fails the seed, under the name of the promise that is broken.
macro_rules! check {
    ($promise:literal, $holds:expr, $($message:tt)+) => {
        assert!($holds, "{}: {}", $promise, format_args!($($message)+))
    };
}

#[macro_use]
mod objects;

mod calls;
mod checks;
mod moves;
mod regressions;
mod relevancy;
mod run;
mod settings;
mod tally;
mod truth;
mod values;

use std::ops::Range;

use crate::tally::Tally;

const QUICK_SEEDS: Range<u64> = 0..200;
/// A long run stops after this many.
const MAX_FAILURES: usize = 20;

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("STORM_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("STORM_SEEDS is like 7 or 0..1000");
    Some(match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

#[test]
fn seeds_keep_every_promise() {
    let chosen = chosen_seeds();
    let seeds = chosen.clone().unwrap_or(QUICK_SEEDS);
    let is_traced = seeds.end == seeds.start + 1;
    let (schema, mut tally, mut failures) = (objects::schema(), Tally::default(), Vec::new());
    for seed in seeds.clone() {
        if let Err(failure) = run::run(&schema, seed, is_traced, &mut tally) {
            println!("seed {seed} fails {failure}");
            println!(
                "    STORM_SEEDS={seed} cargo test -p replicate-tests --test storm seeds -- --nocapture"
            );
            failures.push(seed);
        }
        if failures.len() == MAX_FAILURES {
            break;
        }
        if (seed + 1).is_multiple_of(10_000) {
            println!("seeds {}..{} have run", seeds.start, seed + 1);
        }
    }
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
    println!("seeds {seeds:?} pass\n{tally}");
    if chosen.is_none() {
        assert_eq!(tally.missing(), [""; 0], "the quick set never met these");
    }
}

#[test]
fn a_seed_replays_to_the_byte() {
    let traffic = |seed| run::run(&objects::schema(), seed, false, &mut Tally::default()).unwrap();
    assert_eq!(traffic(1), traffic(1));
    assert_ne!(traffic(1), traffic(2));
}
