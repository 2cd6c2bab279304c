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
/// A delay that this many cuts in a row do not shorten is not of this connection's making.
const MAX_VAIN_CUTS: u32 = 5;
/// The most that is sent for each byte that arrives, on a path that drops instead of queueing.
const MAX_WASTE: f64 = 1.5;
/// Each calm reading in a row raises the limit by this share more than the last did.
const GROWTH: f64 = 0.03;
const CALM_READINGS_TO_LIFT: u32 = 10;

#[derive(Default)]
pub(super) struct Rate {
    limit: Option<f64>,
    /// The round trip with empty queues.
    baseline: Option<Duration>,
    last_round_trip: Duration,
    vain_cuts: u32,
    calm_readings: u32,
}

impl Rate {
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
        let baseline = self.baseline.map_or(round_trip, |baseline| baseline.min(round_trip));
        let last = std::mem::replace(&mut self.last_round_trip, round_trip);
        let is_vain = round_trip - baseline > MAX_QUEUE && round_trip + MAX_QUEUE / 4 > last;
        self.vain_cuts = if is_vain { self.vain_cuts + 1 } else { 0 };
        let baseline = if self.vain_cuts > MAX_VAIN_CUTS { round_trip } else { baseline };
        self.baseline = Some(baseline);
        round_trip - baseline
    }

    fn raise(&mut self, offered: f64) {
        self.calm_readings = self.calm_readings.saturating_add(1);
        let growth = (GROWTH * f64::from(self.calm_readings)).min(1.0);
        let is_needed =
            |limit: &f64| self.calm_readings < CALM_READINGS_TO_LIFT || *limit < offered * 4.0;
        self.limit = self.limit.map(|limit| limit * (1.0 + growth)).filter(is_needed);
    }
}
