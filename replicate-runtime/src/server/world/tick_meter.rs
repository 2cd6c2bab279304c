//! The usual length of the server's ticks, measured on its own clock.
//!
//! Ticks are timed in batches, which evens out a game loop that runs them unevenly. Batches far
//! from the median are left out, so neither a hitch nor the catching up after it counts.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::time::FIRST_PERIOD;

/// A batch ends once it has taken this many seconds, and has this many ticks.
const BATCH_TIME: f64 = 0.4;
const BATCH_TICKS: u32 = 4;
const MAX_BATCHES: usize = 32;
/// The fewest batches in which a hitch is sure to be left out.
const MIN_BATCHES: usize = 4;
/// The rate has changed if this many batches in a row are each off by more than the share `CHANGE`.
const BATCHES_FOR_CHANGE: usize = 6;
const CHANGE: f64 = 0.05;
/// A batch is left out if it is further from the median than this many median unevennesses.
const OUTLIER_FACTOR: f64 = 2.0;

/// Lengths are in seconds.
#[derive(Clone, Copy)]
struct Batch {
    ticks: u32,
    taken: f64,
    shortest: f64,
    longest: f64,
}

impl Batch {
    const EMPTY: Self = Self { ticks: 0, taken: 0.0, shortest: f64::INFINITY, longest: 0.0 };

    fn mean(&self) -> f64 {
        self.taken / f64::from(self.ticks)
    }

    /// How far the batch's mean can be off because ticks come unevenly.
    fn unevenness(&self) -> f64 {
        (self.longest - self.shortest) / f64::from(self.ticks)
    }
}

pub(super) struct TickMeter {
    last_tick: Option<Duration>,
    batch: Batch,
    /// Oldest first.
    batches: VecDeque<Batch>,
    seconds: f64,
}

impl Default for TickMeter {
    fn default() -> Self {
        let batches = VecDeque::with_capacity(MAX_BATCHES);
        Self { last_tick: None, batch: Batch::EMPTY, batches, seconds: 0.0 }
    }
}

impl TickMeter {
    pub fn tick(&mut self, now: Duration) {
        let Some(last) = self.last_tick.replace(now) else {
            return;
        };
        let (length, batch) = (now.saturating_sub(last).as_secs_f64(), &mut self.batch);
        (batch.ticks, batch.taken) = (batch.ticks.saturating_add(1), batch.taken + length);
        (batch.shortest, batch.longest) = (batch.shortest.min(length), batch.longest.max(length));
        if batch.taken >= BATCH_TIME && batch.ticks >= BATCH_TICKS {
            self.end_batch();
        } else if self.batches.is_empty() {
            self.seconds = batch.mean();
        }
    }

    fn end_batch(&mut self) {
        if self.batches.len() == MAX_BATCHES {
            self.batches.pop_front();
        }
        self.batches.push_back(std::mem::replace(&mut self.batch, Batch::EMPTY));
        let older = self.batches.len().saturating_sub(BATCHES_FOR_CHANGE);
        let is_off = |batch: &Batch| (batch.mean() / self.seconds - 1.0).abs() > CHANGE;
        if self.batches.range(older..).all(is_off) {
            self.batches.drain(..older);
        }
        let (median, tolerance) =
            (self.median(Batch::mean), OUTLIER_FACTOR * self.median(Batch::unevenness));
        let usual = self.batches.iter().filter(|batch| (batch.mean() - median).abs() <= tolerance);
        let ticks: f64 = usual.clone().map(|batch| f64::from(batch.ticks)).sum();
        self.seconds = usual.map(|batch| batch.taken).sum::<f64>() / ticks;
    }

    fn median(&self, of: fn(&Batch) -> f64) -> f64 {
        let values = &mut [0.0; MAX_BATCHES][..self.batches.len()];
        values.iter_mut().zip(&self.batches).for_each(|(value, batch)| *value = of(batch));
        *values.select_nth_unstable_by((self.batches.len() - 1) / 2, f64::total_cmp).1
    }

    /// The best guess so far, which is never 0.
    pub fn seconds(&self) -> f64 {
        if self.seconds > 0.0 { self.seconds } else { FIRST_PERIOD }
    }

    /// The length, once it can be relied on.
    pub fn length(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.seconds).ok().filter(|_| self.batches.len() >= MIN_BATCHES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The length in milliseconds after each of some ticks, whose times are in milliseconds.
    fn lengths(times: impl Iterator<Item = u64>) -> Vec<f64> {
        let mut meter = TickMeter::default();
        let measure = |time| {
            meter.tick(Duration::from_millis(time));
            Some(meter.length()?.as_secs_f64() * 1000.0)
        };
        times.filter_map(measure).collect()
    }

    #[test]
    fn a_hitch_does_not_count_whether_or_not_it_is_made_up() {
        let lost = (0..900).map(|tick| tick * 20 + if tick < 300 { 0 } else { 700 });
        let made_up =
            (0..900).map(|tick| if (300..335).contains(&tick) { 6700 } else { tick * 20 });
        for lengths in [lengths(lost), lengths(made_up)] {
            assert!(lengths.len() > 700 && lengths.iter().all(|each| (each - 20.0).abs() < 1e-6));
        }
    }

    #[test]
    fn ticks_that_wait_for_frames_have_their_mean_length() {
        let lengths = lengths((0..900_u64).map(|tick| (tick * 40).next_multiple_of(17)));
        assert!((lengths[lengths.len() - 1] - 40.0).abs() < 0.2);
    }

    #[test]
    fn a_new_rate_is_found_within_seconds() {
        let lengths = lengths((0..1300).map(|tick| tick * 10 + tick.min(1000) * 20));
        assert!((lengths[lengths.len() - 1] - 10.0).abs() < 1e-6);
    }
}
