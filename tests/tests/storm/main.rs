//! The storm: seeded random games that mix every feature, over links with every fault.
//!
//! # How it is built
//!
//! | Module | Job |
//! |---|---|
//! | `game` | The replicated types and calls. Each property has a digest, which stands for its value. |
//! | `settings`, `generator` | What a seed decides before the first step, and every choice after it. |
//! | `moves` | What the server's game, the clients' games and the network do between two steps. |
//! | `model` | What each connection may see of each object in each tick. It knows nothing of packets. |
//! | `checks` | Compare every packet, event, copy and call with the model. |
//! | `run` | One game: moves and a checked step, over and over. The faults then stop, and the game must converge, fall silent and free what it took. |
//! | `coverage` | Counts moves and outcomes. The quick set fails if it has missed one. |
//! | `regressions` | What seeds have found, as scenarios that do not depend on the generator. |
//!
//! A move calls the library and notes the same change in the model. After each tick the model adds
//! a `View` for each object and connection, if that differs from the last. A copy is right if it
//! matches the view of its `tick_of`. Objects go by their index in `Model::objects`, and clients by
//! their index in `Storm::players`.
//!
//! To cover a new feature, add a move to a `moves!` list, and teach the model what it changes.
//!
//! # Running it
//!
//! ```sh
//! # The quick set.
//! cargo test -p replicate-tests --test storm
//! # Any range of seeds. A failure prints its seed, the broken promise and the command below.
//! STORM_SEEDS=0..100000 cargo test --release -p replicate-tests --test storm seeds -- --nocapture
//! # One seed, with its settings, moves and events.
//! STORM_SEEDS=7 cargo test -p replicate-tests --test storm seeds -- --nocapture
//! # The tests that play each seed twice, and compare the bytes.
//! STORM_SEEDS=0..1000 cargo test --release -p replicate-tests --test storm bytes
//! ```

#[macro_use]
mod game;

mod checks;
mod coverage;
mod generator;
mod model;
mod moves;
mod regressions;
mod run;
mod settings;

use std::ops::Range;

use crate::coverage::Coverage;
use crate::game::objects;
use crate::settings::{Decoys, Settings};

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
    let (schema, mut coverage, mut failures) = (objects::schema(), Coverage::default(), Vec::new());
    for seed in seeds.clone() {
        if let Err(failure) = run::run(&schema, Settings::new(seed), is_traced, &mut coverage) {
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
    println!("seeds {seeds:?} pass\n{coverage}");
    if chosen.is_none() {
        assert_eq!(coverage.missing(), [""; 0], "the quick set never met these");
    }
}

/// Plays a game, and returns a digest of every byte that the server has sent.
fn traffic(settings: Settings) -> u64 {
    let outcome = run::run(&objects::schema(), settings, false, &mut Coverage::default());
    outcome.unwrap_or_else(|failure| panic!("{settings:?} fails {failure}"))
}

#[test]
fn a_seed_replays_to_the_byte() {
    let [first, again, other] = [3, 3, 4].map(|seed| traffic(Settings::new(seed)));
    assert!(first == again && first != other);
}

#[test]
fn threads_send_the_same_bytes_in_the_same_order() {
    for seed in chosen_seeds().unwrap_or(0..12) {
        let [one, four] =
            [1, 4].map(|threads| traffic(Settings { threads, players: 3, ..Settings::new(seed) }));
        assert_eq!(one, four, "seed {seed}");
    }
}

#[test]
fn withheld_values_leave_no_trace_in_the_bytes() {
    for seed in chosen_seeds().unwrap_or(12..30) {
        let [plain, with_decoys] = [Decoys::Control, Decoys::On]
            .map(|decoys| traffic(Settings { decoys, ..Settings::new(seed) }));
        assert_eq!(plain, with_decoys, "seed {seed}");
    }
}
