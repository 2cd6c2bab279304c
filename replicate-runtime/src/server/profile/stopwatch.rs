//! Times the phases of a tick, and gives each a `tracing` span.

use std::time::{Duration, Instant};

use super::{Phase, PhaseProfile};

/// `Instant::now` traps in a browser.
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// Runs `$work` as a phase, for an `Option<Box<Profiler>>`. A span's name must be a literal.
macro_rules! phase {
    ($profiler:expr, $phase:ident, $name:literal, $work:expr) => {{
        let _span = tracing::trace_span!($name).entered();
        let start = $profiler.as_ref().and_then(|_| $crate::server::profile::Stopwatch::now());
        let outcome = $work;
        if let (Some(profiler), Some(start)) = (&mut $profiler, start) {
            profiler.stopwatch.add($crate::server::profile::Phase::$phase, start.elapsed());
        }
        outcome
    }};
}

pub(crate) use phase;

pub(crate) struct Stopwatch {
    pub phases: [PhaseProfile; Phase::ALL.len()],
    this_tick: [Duration; Phase::ALL.len()],
}

impl Stopwatch {
    pub fn new() -> Self {
        let unused = |phase| PhaseProfile { phase, total: Duration::ZERO, longest: Duration::ZERO };
        Self { phases: Phase::ALL.map(unused), this_tick: Default::default() }
    }

    pub fn now() -> Option<Instant> {
        HAS_CLOCK.then(Instant::now)
    }

    pub fn add(&mut self, phase: Phase, time: Duration) {
        self.this_tick[phase as usize] += time;
    }

    pub fn end_tick(&mut self) {
        for (phase, time) in self.phases.iter_mut().zip(std::mem::take(&mut self.this_tick)) {
            phase.total += time;
            phase.longest = phase.longest.max(time);
        }
    }
}
