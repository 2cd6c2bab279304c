//! Limits on how often an object's changes are sent.
//!
//! A limit delays the copy to the shadow, so it affects every connection alike. Updates fall due by
//! the clock, and not by the time of the last change. So a change that is withheld from a
//! connection cannot delay a change that the connection may see.
//!
//! An object's periods follow the clock and not its changes, so a change that is withheld from a
//! connection cannot delay one that is not.

use std::num::NonZeroU32;
use std::time::Duration;

/// Tick lengths are rounded. This margin keeps a rate that divides the tick rate from slipping by a
/// tick now and then.
const ROUNDING: f64 = 1e-3;

/// The ticks in which one object may be updated. The default allows every tick.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct UpdateRate {
    pub update_hz: Option<f32>,
    /// The time from which the periods of `update_hz` are counted.
    start: Duration,
    /// The ticks that a relevancy node has chosen. `update_hz` takes precedence.
    pub cadence: Option<Cadence>,
}

impl UpdateRate {
    /// The same rate, with its periods counted from `start`.
    pub fn starting_at(self, start: Duration) -> Self {
        Self { start, ..self }
    }

    /// Returns true if the object may be updated in `tick`, which runs at `now`. The previous tick
    /// ran at `before`.
    pub fn is_due(&self, tick: u64, [before, now]: [Duration; 2]) -> bool {
        let Some(hertz) = self.update_hz else {
            return self.cadence.is_none_or(|cadence| cadence.includes(tick));
        };
        let periods = |time: Duration| {
            (time.saturating_sub(self.start).as_secs_f64() * f64::from(hertz) + ROUNDING) as u64
        };
        periods(before) != periods(now)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The ticks of the first ten seconds at 30 Hz in which an update is due.
    fn due_ticks(rate: UpdateRate) -> impl Iterator<Item = u32> {
        let time = |tick| Duration::from_secs(1) / 30 * tick;
        (1..=300).filter(move |&tick| rate.is_due(tick.into(), [time(tick - 1), time(tick)]))
    }

    #[test]
    fn a_rate_that_divides_the_tick_rate_never_slips() {
        let rate = UpdateRate { update_hz: Some(10.0), ..UpdateRate::default() };
        assert!(due_ticks(rate).eq((3..=300).step_by(3)));
    }

    #[test]
    fn a_cadence_counts_only_without_a_rate() {
        let cadence = Some(Cadence::new(NonZeroU32::new(4).unwrap(), 5));
        let rate = UpdateRate { cadence, ..UpdateRate::default() };
        assert!(due_ticks(rate).eq((1..=300).step_by(4)));
        assert_eq!(due_ticks(UpdateRate { update_hz: Some(1.0), ..rate }).count(), 10);
    }
}
