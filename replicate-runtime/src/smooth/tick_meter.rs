//! The usual length of the server's ticks, measured on its own clock.
//!
//! Ticks are timed in batches, which evens out a loop that runs them unevenly. The slowest and the
//! quickest quarter of the batches are left out, so neither a hitch nor the catching up counts.

use std::collections::VecDeque;
use std::time::Duration;

/// A batch ends once it has taken this long, and has this many ticks.
const BATCH_TIME: Duration = Duration::from_millis(400);
const BATCH_TICKS: u32 = 4;
const MAX_BATCHES: usize = 32;
/// The fewest batches in which a hitch is sure to be left out.
const MIN_BATCHES: usize = 4;
/// So many batches in a row, each further off than this share, mean that the rate has changed.
const BATCHES_FOR_CHANGE: usize = 6;
const CHANGE: f64 = 0.05;

pub(crate) struct TickMeter {
    /// When the present batch began, and its ticks so far.
    batch: Option<(Duration, u32)>,
    /// The mean tick of each batch in seconds, oldest first.
    batches: VecDeque<f64>,
    seconds: f64,
}

impl Default for TickMeter {
    fn default() -> Self {
        Self { batch: None, batches: VecDeque::with_capacity(MAX_BATCHES), seconds: 0.0 }
    }
}

impl TickMeter {
    pub fn tick(&mut self, now: Duration) {
        let Some((began, ticks)) = &mut self.batch else {
            return self.batch = Some((now, 0));
        };
        *ticks = ticks.saturating_add(1);
        let taken = now.saturating_sub(*began);
        let mean = taken.as_secs_f64() / f64::from(*ticks);
        if taken >= BATCH_TIME && *ticks >= BATCH_TICKS {
            self.batch = Some((now, 0));
            self.add(mean);
        } else if self.batches.is_empty() {
            self.seconds = mean;
        }
    }

    fn add(&mut self, mean: f64) {
        if self.batches.len() == MAX_BATCHES {
            self.batches.pop_front();
        }
        self.batches.push_back(mean);
        let older = self.batches.len().saturating_sub(BATCHES_FOR_CHANGE);
        if self.batches.range(older..).all(|each| (each / self.seconds - 1.0).abs() > CHANGE) {
            self.batches.drain(..older);
        }
        let sorted = &mut [0.0; MAX_BATCHES][..self.batches.len()];
        sorted.iter_mut().zip(&self.batches).for_each(|(place, batch)| *place = *batch);
        sorted.sort_unstable_by(f64::total_cmp);
        let quarter = sorted.len().div_ceil(4).min((sorted.len() - 1) / 2);
        let middle = &sorted[quarter..sorted.len() - quarter];
        self.seconds = middle.iter().sum::<f64>() / middle.len() as f64;
    }

    /// The best guess so far, which is never 0.
    pub fn seconds(&self) -> f64 {
        if self.seconds > 0.0 { self.seconds } else { super::clock::FIRST_PERIOD }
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
