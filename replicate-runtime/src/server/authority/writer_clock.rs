//! A writing client's time, and how the server places it on its own clock.
//!
//! The server trusts a client's clock only for the spacing of its writes. No write is placed after
//! its arrival, or more than [`MAX_LAG`] before it. So a client gains no more from a false clock
//! than it would from delaying its packets.

use std::time::Duration;

use crate::protocol::wire::WriterTime;

const MAX_LAG: Duration = Duration::from_millis(250);
/// The quickest write of the last one or two such windows counts as having met no jitter.
const WINDOW: Duration = Duration::from_secs(2);
/// The offset closes a gap at the rate that would take this long, which is too slow to be seen.
const RISE: Duration = Duration::from_secs(5);

/// What the server knows of one client's clock.
#[derive(Default)]
pub(super) struct WriterClock {
    /// The server's time less the client's, at the arrival of a write that met no jitter.
    offset: Option<WriterTime>,
    /// The least lag in the last window and in this one, and when this one began.
    least: [Duration; 2],
    window: Duration,
    /// When the offset last rose.
    risen: Duration,
}

impl WriterClock {
    /// How much longer than the quickest recent write this one has taken. It was made at the
    /// client's `time`, and has arrived at `now`.
    pub fn lag(&mut self, time: WriterTime, now: Duration) -> Duration {
        let sample = WriterTime::new(now).minus(time);
        let lag = self.offset.and_then(|offset| sample.minus(offset).positive());
        let age = now.saturating_sub(self.window);
        let Some(lag) = lag.filter(|_| age < 3 * WINDOW) else {
            // It is the quickest so far, or the others are too old to compare with.
            *self = Self { offset: Some(sample), window: now, risen: now, ..Self::default() };
            return Duration::ZERO;
        };
        if age >= WINDOW {
            (self.least, self.window) = ([self.least[1], lag], now);
        }
        self.least[1] = self.least[1].min(lag);
        // If even the quickest are late, the route has changed or the clocks have drifted.
        let least = self.least[0].min(self.least[1]);
        let share = now.saturating_sub(self.risen).div_duration_f64(RISE).min(1.0);
        let units = WriterTime::new(least.mul_f64(share).max(least.saturating_sub(MAX_LAG)));
        let rise = WriterTime::UNIT * units.0;
        if least < WriterTime::UNIT || !rise.is_zero() {
            self.risen = now;
        }
        self.offset = self.offset.map(|offset| WriterTime::wrapped(offset.0 + units.0));
        self.least = self.least.map(|least| least - rise);
        (lag - rise).min(MAX_LAG)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lag(clock: &mut WriterClock, written_ms: u64, arrived_ms: u64) -> u128 {
        let time = WriterTime::new(Duration::from_millis(written_ms));
        clock.lag(time, Duration::from_millis(arrived_ms)).as_millis()
    }

    #[test]
    fn the_lag_is_the_jitter_across_any_number_of_wraps() {
        let mut clock = WriterClock::default();
        for step in 0..20_000 {
            let jitter = step % 4 * 10;
            assert_eq!(lag(&mut clock, 7 + step * 50, 90_000 + step * 50 + jitter), jitter.into());
        }
    }

    #[test]
    fn a_longer_route_stops_counting_as_lag() {
        let mut clock = WriterClock::default();
        let latency = |step| if step < 100 { 20 } else { 120 };
        let lags = (0..3000).map(|step| lag(&mut clock, step * 16, step * 16 + latency(step)));
        let lags: Vec<_> = lags.collect();
        assert_eq!((lags[100], lags[2999]), (100, 0));
        assert!(lags[100..].windows(2).all(|pair| pair[0] - pair[1] <= 1));
    }

    #[test]
    fn no_false_clock_places_a_write_further_back_than_the_limit() {
        let (mut clock, mut random) = (WriterClock::default(), fastrand::Rng::with_seed(1));
        for step in 0..10_000 {
            let time = [0, step * 160, random.u64(..1 << 40)][step as usize / 1000 % 3];
            assert!(lag(&mut clock, time, step * 16) <= MAX_LAG.as_millis());
        }
    }
}
