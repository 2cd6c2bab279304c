//! Update rates. They act on the shadow, and so on every connection alike.
//!
//! An object's turns follow the clock and not its changes, so a change that is withheld from a
//! connection cannot delay one that is not.

use std::num::NonZeroU32;
use std::time::Duration;

/// So that a rate which divides the tick rate keeps its step, though tick lengths are rounded.
const ROUNDING: f64 = 1e-3;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct UpdateRate {
    pub update_hz: Option<f32>,
    /// The time from which its turns are counted.
    start: Duration,
    /// A node's choice, which counts if there is no `update_hz`.
    pub cadence: Option<Cadence>,
}

impl UpdateRate {
    /// The same pace, with its turns counted from `start`.
    pub fn starting_at(self, start: Duration) -> Self {
        Self { start, ..self }
    }

    pub fn is_due(&self, tick: u64, [before, now]: [Duration; 2]) -> bool {
        let Some(hertz) = self.update_hz else {
            return self.cadence.is_none_or(|cadence| cadence.includes(tick));
        };
        let turns = |time: Duration| {
            (time.saturating_sub(self.start).as_secs_f64() * f64::from(hertz) + ROUNDING) as u64
        };
        turns(before) != turns(now)
    }
}

/// One tick in every few.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cadence {
    period: NonZeroU32,
    phase: u32,
}

impl Cadence {
    /// The ticks whose number is `phase` more than a multiple of `period`.
    pub fn new(period: NonZeroU32, phase: u32) -> Self {
        Self { period, phase: phase % period }
    }

    pub(crate) fn period(self) -> u32 {
        self.period.get()
    }

    pub(crate) fn includes(self, tick: u64) -> bool {
        tick % u64::from(self.period.get()) == u64::from(self.phase)
    }
}
