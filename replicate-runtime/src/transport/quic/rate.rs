//! Turns readings of a path into a limit for the server.
//!
//! QUIC's congestion control keeps a sender from harming the network, but lets queues fill, here
//! and in routers. State that waits in a queue goes stale, so the server is held to a rate at
//! which they empty.

use std::time::Duration;

use super::meter::Reading;

/// In bytes per second.
const MIN_RATE: f64 = 2000.0;
/// A queue that always holds more than this means that the path is full.
const MAX_QUEUE: Duration = Duration::from_millis(40);
/// The time in which a cut aims to empty the queue.
const DRAIN_TIME: Duration = Duration::from_millis(600);
/// If this many cuts in a row do not shorten a delay, this connection is not its cause.
const MAX_FAILED_CUTS: u32 = 5;
/// The most that is sent for each byte that arrives, on a path that drops instead of queueing.
const MAX_WASTE: f64 = 1.5;
/// The nth reading in a row without congestion raises the limit by n times this share.
const GROWTH: f64 = 0.03;
const CALM_READINGS_TO_LIFT: u32 = 10;

#[derive(Default)]
pub(super) struct RateController {
    limit: Option<f64>,
    /// The round trip with empty queues.
    base_round_trip: Option<Duration>,
    last_round_trip: Duration,
    failed_cuts: u32,
    calm_readings: u32,
}

impl RateController {
    pub fn limit(&self) -> Option<u32> {
        self.limit.map(|limit| limit.max(MIN_RATE) as u32)
    }

    pub fn adjust(&mut self, reading: &Reading) {
        let delay = self.delay(reading.round_trip);
        let queue = delay + reading.wait;
        let share = (1.0 - queue.div_duration_f64(DRAIN_TIME)).clamp(0.5, 0.9);
        let cut = if reading.offered.max(reading.delivered) < MIN_RATE / 2.0 {
            None
        } else if delay > MAX_QUEUE {
            Some(reading.delivered * share)
        } else if queue > MAX_QUEUE {
            // The window may be opening faster than deliveries show.
            Some(reading.allowed.clamp(reading.delivered, reading.delivered * 4.0) * share)
        } else if reading.delivered + reading.lost > reading.delivered * MAX_WASTE {
            Some(reading.delivered * MAX_WASTE)
        } else {
            None
        };
        match cut {
            Some(rate) => (self.limit, self.calm_readings) = (Some(rate.max(MIN_RATE)), 0),
            None => self.raise(reading.offered),
        }
    }

    /// How much of a round trip is spent in routers' queues.
    fn delay(&mut self, round_trip: Duration) -> Duration {
        let least = self.base_round_trip.map_or(round_trip, |base| base.min(round_trip));
        let last = std::mem::replace(&mut self.last_round_trip, round_trip);
        let cut_failed = round_trip - least > MAX_QUEUE && round_trip + MAX_QUEUE / 4 > last;
        self.failed_cuts = if cut_failed { self.failed_cuts + 1 } else { 0 };
        let base = if self.failed_cuts > MAX_FAILED_CUTS { round_trip } else { least };
        round_trip - *self.base_round_trip.insert(base)
    }

    fn raise(&mut self, offered: f64) {
        self.calm_readings = self.calm_readings.saturating_add(1);
        let growth = (GROWTH * f64::from(self.calm_readings)).min(1.0);
        let is_needed =
            |limit: &f64| self.calm_readings < CALM_READINGS_TO_LIFT || *limit < offered * 4.0;
        self.limit = self.limit.map(|limit| limit * (1.0 + growth)).filter(is_needed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A path that delivers all of 100 kB a second.
    fn reading(round_trip_ms: u64) -> Reading {
        let (rate, round_trip) = (100_000.0, Duration::from_millis(round_trip_ms));
        let wait = Duration::ZERO;
        Reading { offered: rate, delivered: rate, lost: 0.0, allowed: rate, round_trip, wait }
    }

    #[test]
    fn a_queue_sets_a_limit_which_lifts_once_the_path_is_calm() {
        let mut rate = RateController::default();
        rate.adjust(&reading(50));
        assert_eq!(rate.limit(), None);
        rate.adjust(&reading(200));
        assert_eq!(rate.limit(), Some(75_000));
        (0..20).for_each(|_| rate.adjust(&reading(50)));
        assert_eq!(rate.limit(), None);
    }

    #[test]
    fn a_longer_route_is_not_taken_for_a_queue_for_ever() {
        let mut rate = RateController::default();
        rate.adjust(&reading(50));
        (0..30).for_each(|_| rate.adjust(&reading(200)));
        assert_eq!(rate.limit(), None);
    }
}
