//! Tells the random loss of a radio link from the loss of a full one.
//!
//! CUBIC takes every loss for congestion, so a lossy and distant path would get a fraction of what
//! it can carry. A full path shows itself in other ways too: its round trip grows as a queue
//! fills, or, if the queue is short, it loses more the more it is sent.

use std::time::Duration;

/// One byte may be lost at random for this many that arrive.
const DELIVERED_PER_LOST: u64 = 20;
/// About six datagrams. A longer run of losses is not chance.
const MAX_ALLOWANCE: u64 = 8000;
/// A round trip that exceeds the shortest by a quarter, and by this much, shows a queue.
const MIN_QUEUE: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub(super) struct LossFilter {
    /// How much of the allowance for random loss is used up, in bytes.
    spent: u64,
    has_queue: bool,
}

impl LossFilter {
    pub fn note_ack(&mut self, bytes: u64, round_trip: Duration, least_round_trip: Duration) {
        self.spent = self.spent.saturating_sub(bytes / DELIVERED_PER_LOST);
        self.has_queue = round_trip > least_round_trip + (least_round_trip / 4).max(MIN_QUEUE);
    }

    /// Notes a loss, and returns true if the sender must slow down. A "loss" of no bytes is a
    /// router's explicit mark of congestion.
    pub fn is_congestion(&mut self, lost: u64) -> bool {
        self.spent = (self.spent + lost).min(MAX_ALLOWANCE);
        lost == 0 || self.has_queue || self.spent == MAX_ALLOWANCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of losses that count as congestion, on a path of at least 100 ms.
    fn share_counted(loss: f64, round_trip_ms: u64) -> f64 {
        let (mut filter, mut rng) = (LossFilter::default(), fastrand::Rng::with_seed(1));
        let [round_trip, least] = [round_trip_ms, 100].map(Duration::from_millis);
        let (mut lost, mut counted) = (0.0, 0.0);
        for _ in 0..50_000 {
            filter.note_ack(1400, round_trip, least);
            while rng.f64() < loss {
                lost += 1.0;
                counted += f64::from(filter.is_congestion(1400));
            }
        }
        counted / lost
    }

    #[test]
    fn light_loss_is_congestion_only_behind_a_queue() {
        assert!(share_counted(0.02, 110) < 0.01);
        assert_eq!(share_counted(0.02, 130), 1.0);
    }

    #[test]
    fn heavy_loss_a_long_run_and_a_routers_mark_are_congestion_without_a_queue() {
        assert!(share_counted(0.1, 100) > 0.5);
        assert!(LossFilter::default().is_congestion(10 * 1400));
        assert!(LossFilter::default().is_congestion(0));
    }
}
