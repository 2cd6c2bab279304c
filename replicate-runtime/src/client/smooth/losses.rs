//! How many updates in a row the link can be expected to lose.
//!
//! Loss is measured on packets, because among one object's updates a loss looks like a rest.

use crate::base::sort::sort_by;
use std::collections::VecDeque;

use super::clock::ServerClock;

const MAX_TICKS: usize = 256;
/// In seconds. An idle server sends few packets, so the window stretches until it has
/// [`MIN_TICKS`] ticks with packets.
const WINDOW: f64 = 8.0;
const MIN_TICKS: usize = 64;
/// In seconds. A longer silence is an outage, which no delay could hide.
pub(super) const LONGEST_LOSS: f64 = 0.2;
/// The share of updates for which a copy may have to wait.
const TOLERATED: f64 = 0.015;
/// Fewer bursts than this in a window are accidents.
const BURSTS: usize = 5;
/// For how many seconds a [`Peak`] holds. Otherwise a delay would change with every run of luck.
const HOLD: f64 = 5.0;

/// A value that follows a need upwards at once, and downwards only after [`HOLD`].
#[derive(Clone, Copy, Default)]
pub(super) struct Peak {
    pub value: f64,
    /// For how many seconds less has been needed.
    unused: f64,
}

impl Peak {
    pub fn follow(&mut self, needed: f64, elapsed: f64) {
        self.unused += elapsed;
        if needed >= self.value || self.unused > HOLD {
            *self = Self { value: needed, unused: 0.0 };
        }
    }
}

/// The packets of one tick that have arrived.
#[derive(Clone, Copy)]
struct Tick {
    tick: u64,
    /// The lowest and the highest of their sequence numbers.
    first: u64,
    last: u64,
    count: u64,
    is_backlogged: bool,
}

#[derive(Default)]
pub(crate) struct Losses {
    /// Oldest first.
    ticks: VecDeque<Tick>,
    needs_measure: bool,
    needed: f64,
    /// How many lost updates in a row a delay should allow for.
    pub(super) in_a_row: Peak,
}

impl Losses {
    /// Notes a packet, and whether it says that updates had been waiting for bandwidth.
    pub fn record(&mut self, tick: u64, sequence: u64, is_backlogged: bool) {
        self.needs_measure = true;
        let place = self.ticks.iter().rposition(|each| each.tick <= tick);
        if let Some(known) = place.map(|place| &mut self.ticks[place]).filter(|it| it.tick == tick)
        {
            (known.first, known.last) = (known.first.min(sequence), known.last.max(sequence));
            known.count += 1;
            known.is_backlogged |= is_backlogged;
            return;
        }
        let new = Tick { tick, first: sequence, last: sequence, count: 1, is_backlogged };
        self.ticks.insert(place.map_or(0, |place| place + 1), new);
        if self.ticks.len() == MAX_TICKS {
            self.ticks.pop_front();
        }
    }

    /// Whether the updates of a tick may have waited for the connection's budget.
    pub(super) fn is_backlogged(&self, tick: u64) -> bool {
        let place = self.ticks.binary_search_by_key(&tick, |each| each.tick);
        place.is_ok_and(|place| self.ticks[place].is_backlogged)
    }

    /// `elapsed` is the seconds since the last frame.
    pub fn advance(&mut self, clock: ServerClock, elapsed: f64) {
        if std::mem::take(&mut self.needs_measure) {
            self.needed = self.measure(clock.period, clock.jitter);
        }
        self.in_a_row.follow(self.needed, elapsed);
    }

    fn measure(&mut self, period: f64, jitter: f64) -> f64 {
        let ticks = &*self.ticks.make_contiguous();
        let newest = ticks.last().map_or(0, |each| each.tick);
        let older_than = |seconds: f64| {
            ticks.partition_point(|each| (newest - each.tick) as f64 * period > seconds)
        };
        // Packets that are missing from the newest ticks may only be late.
        let end = older_than(jitter);
        let ticks = &ticks[older_than(WINDOW).min(end.saturating_sub(MIN_TICKS))..end];
        let longest = (LONGEST_LOSS / period).ceil().max(2.0);
        let (mut arrived, mut lost, mut bursts) = (0, 0, [0; BURSTS]);
        for [before, after] in ticks.array_windows() {
            let between = after.first.saturating_sub(before.last + 1);
            let burst = between.min(after.tick - before.tick - 1);
            if burst as f64 <= longest {
                arrived += after.count;
                lost += between + (after.last - after.first + 1).saturating_sub(after.count);
                if burst > bursts[0] {
                    bursts[0] = burst;
                    sort_by(&mut bursts, Ord::cmp);
                }
            }
        }
        // One loss is an accident.
        let share = lost.saturating_sub(1) as f64 / (arrived + lost).max(MIN_TICKS as u64) as f64;
        // The shortest run of losses whose chance of growing by one more is tolerable.
        let by_chance = (TOLERATED.ln() / share.ln()).ceil() - 1.0;
        by_chance.max(bursts[0] as f64).min(longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The allowance after 240 ticks of `packets` each, which arrive in swapped pairs.
    fn allowance(packets: u64, is_lost: impl Fn(u64) -> bool) -> f64 {
        let mut losses = Losses::default();
        for sequence in (0..240 * packets).map(|each| each ^ 1).filter(|&each| !is_lost(each)) {
            losses.record(sequence / packets, sequence, false);
        }
        losses.measure(1.0 / 30.0, 0.04)
    }

    #[test]
    fn reordering_an_accident_and_an_outage_need_no_allowance() {
        assert_eq!(allowance(1, |_| false), 0.0);
        assert_eq!(allowance(1, |sequence| sequence == 99), 0.0);
        assert_eq!(allowance(3, |sequence| (100..400).contains(&sequence)), 0.0);
    }

    #[test]
    fn the_allowance_follows_the_share_lost_and_repeated_bursts() {
        assert_eq!(allowance(4, |sequence| sequence % 19 == 0), 1.0);
        assert_eq!(allowance(4, |sequence| sequence % 5 == 0), 2.0);
        assert_eq!(allowance(1, |sequence| sequence % 40 > 35), 4.0);
    }
}
