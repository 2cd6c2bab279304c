//! Runs seeds, and shortens the script of one that fails.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Verdict;
use crate::script::Script;

/// The most runs that are spent on shortening a script.
const SHRINK_RUNS: usize = 600;

pub fn run_seeds(
    quick: Range<u64>,
    generate: impl Fn(u64) -> Script,
    check: fn(&Script) -> Verdict,
) {
    let failure = |script: &Script| match catch_unwind(AssertUnwindSafe(|| check(script))) {
        Ok(verdict) => verdict.err(),
        Err(_) => Some("the run panicked".to_owned()),
    };
    for seed in requested_seeds().unwrap_or(quick) {
        let script = generate(seed);
        if let Some(first) = failure(&script) {
            let script = shrink(script, |script| failure(script).is_some());
            let last = failure(&script).unwrap_or_default();
            panic!("MODEL_SEED={seed} fails: {first:.600}\n{script}fails: {last:.600}");
        }
    }
}

fn requested_seeds() -> Option<Range<u64>> {
    let number = |text: &str| text.parse::<u64>().expect("a seed is a number");
    if let Ok(seed) = std::env::var("MODEL_SEED") {
        return Some(number(&seed)..number(&seed) + 1);
    }
    let seeds = std::env::var("MODEL_SEEDS").ok()?;
    let (start, end) = seeds.split_once("..").expect("MODEL_SEEDS is `a..b`");
    Some(number(start)..number(end))
}

/// Drops ever shorter stretches of operations, for as long as the script still fails.
fn shrink(mut script: Script, fails: impl Fn(&Script) -> bool) -> Script {
    let (mut len, mut runs) = (script.ops.len() / 2, 0);
    while len > 0 {
        let mut end = script.ops.len();
        while end > 0 && runs < SHRINK_RUNS {
            let (start, mut shorter) = (end.saturating_sub(len), script.clone());
            shorter.ops.drain(start..end);
            if fails(&shorter) {
                script = shorter;
            }
            (end, runs) = (start, runs + 1);
        }
        len /= 2;
    }
    script
}
