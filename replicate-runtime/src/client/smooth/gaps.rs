//! Predicts the gap until a moving object's next update, which decides how late it must be drawn.
//!
//! Nothing is sent for an object at rest, so the gaps between its updates do not reveal its update
//! rate. The server states that rate instead. An observed gap counts only where something else is
//! known to set the pace: the connection's bandwidth, manual copies or a writing client. All lengths
//! here are in ticks.

use super::losses::{LONGEST_LOSS, Peak};
use super::timeline::Timeline;
use super::track::Frame;
use crate::base::sort::sort_by;
use crate::model::row::Row;
use crate::protocol::wire::{Marks, Rate, Timing};

/// In seconds. A longer gap between manual copies is a rest.
const LONGEST_MANUAL_GAP: f64 = 0.55;
/// A gap of this many usual ones can still be due to loss.
const LOSS_GAPS: f64 = 3.0;
/// The usual gap is the median of this many of the newest `needs`.
const USUAL_OF: usize = 5;
/// So that an interval which is a whole number of ticks is not rounded up past it.
const ROUNDING: f64 = 0.1;

#[derive(Clone, Copy, Default)]
pub(super) struct UpdateGaps {
    /// The delay that each of the last moves would have needed, newest first. An entry is 0 if the
    /// stated rate was enough.
    needs: [f32; 16],
    /// The median of the newest `needs`.
    usual_need: f32,
    /// The second longest of `needs`, so that one accident adds no delay.
    long_need: f32,
    peak: Peak,
    /// The tick of the newest version that has been learnt from.
    learnt: u64,
    /// The newest rest that is known to have ended during a backlog: the tick of the version that
    /// followed it, and the tick until which it is known to have lasted.
    rest: (u64, u64),
    /// The gap that the server's update rate gives.
    interval: f64,
    usual: f64,
    /// The longest gap that can be due to loss.
    longest: f64,
}

impl UpdateGaps {
    /// How far ahead the next version can be expected to lie, loss included.
    pub fn expected_gap(&self, frame: &Frame<'_>) -> f64 {
        // The server sends a lost update again after about a round trip, unless the next is due first.
        let retry = self.usual.min(2.0 * frame.clock.latency / frame.clock.period + 3.0);
        self.lossless_gap() + frame.losses.in_a_row.value * retry
    }

    fn lossless_gap(&self) -> f64 {
        (self.interval - ROUNDING).ceil().max(self.peak.value)
    }

    /// Notes that the version of `tick` followed values that were still in force at `until`.
    pub fn note_rest(&mut self, tick: u64, until: u64) {
        self.rest = self.rest.max((tick, until));
    }

    fn is_known_rest(&self, from: Row<'_>, to: Row<'_>) -> bool {
        self.rest.0 == to.tick() && self.rest.1.saturating_sub(from.tick()) as f64 >= self.interval
    }

    /// For how much of the `gap` between two versions the object was moving. After a rest, it moved
    /// only at the end. `timing` is the writer's timing of the later version, if that applies.
    pub fn motion_in(
        &self,
        [from, to]: [Row<'_>; 2],
        gap: f64,
        timing: Option<Timing>,
        last_loss: u64,
    ) -> f64 {
        let (usual, longest) = match timing {
            Some(timing) => (timing.span(), timing.span()),
            // An uneven server can be a tick late with an update.
            None => (self.usual, self.lossless_gap().max(1.5 * self.interval)),
        };
        let may_lack_updates = last_loss > from.tick() && !self.is_known_rest(from, to);
        let is_rest = gap > if may_lack_updates { self.longest.max(longest) } else { longest };
        if is_rest { usual.min(gap) } else { gap }
    }

    /// Moves on to a new frame, for an object that is published at `rate`.
    pub fn advance(&mut self, rate: Rate, frame: &Frame<'_>) {
        let period = frame.clock.tick_length;
        self.interval = rate.interval(period);
        self.usual = self.interval.max(self.usual_need.into());
        self.longest = (LOSS_GAPS * self.usual).max(LONGEST_LOSS / period);
        self.peak.follow(self.long_need.into(), frame.elapsed);
    }

    /// Learns from the versions up to `played`. A late packet can still fill the later gaps.
    pub fn learn(&mut self, timeline: Timeline<'_>, played: u64, frame: &Frame<'_>) {
        if timeline.newest().tick() <= self.learnt {
            return;
        }
        let rows = || timeline.rows().skip_while(|row| row.tick() > played);
        let (learnt, mut count) = (self.learnt, 0);
        let pairs = rows().zip(rows().skip(1)).take_while(|(to, _)| to.tick() > learnt);
        for (to, from) in pairs.filter(|&(to, from)| timeline.moves(from, to)).take(16) {
            self.needs[count..].rotate_right(1);
            self.needs[count] = self.need([from, to], timeline, frame) as f32;
            count += 1;
        }
        self.learnt = rows().next().map_or(0, Row::tick).max(learnt);

        let mut recent: [f32; USUAL_OF] = std::array::from_fn(|index| self.needs[index]);
        sort_by(&mut recent, f32::total_cmp);
        self.usual_need = recent[USUAL_OF / 2];
        let two_longest =
            |(first, second): (f32, f32), need: f32| (first.max(need), second.max(need.min(first)));
        (_, self.long_need) = self.needs.into_iter().fold((0.0, 0.0), two_longest);
    }

    /// Whether the stated rate may fall short for the newest version, or for any after `played`.
    pub fn has_to_measure(&self, timeline: Timeline<'_>, played: u64, frame: &Frame<'_>) -> bool {
        let newest = timeline.newest().tick();
        let pairs = timeline.rows().zip(timeline.rows().skip(1));
        let mut unplayed = pairs.take_while(|(to, _)| to.tick() > played || to.tick() == newest);
        unplayed.any(|(to, from)| self.need([from, to], timeline, frame) > 0.0)
    }

    /// Whether every version has been learnt from, and the stated rate has covered them all.
    pub fn is_as_stated(&self, timeline: Timeline<'_>) -> bool {
        self.needs == [0.0; 16] && self.peak.value == 0.0 && timeline.newest().tick() <= self.learnt
    }

    /// The delay that would have hidden the wait for `to`, or 0 if the stated rate covers it.
    fn need(&self, [from, to]: [Row<'_>; 2], timeline: Timeline<'_>, frame: &Frame<'_>) -> f64 {
        let gap = (to.tick() - from.tick()) as f64;
        let has_waited = frame.losses.is_backlogged(to.tick()) && !self.is_known_rest(from, to);
        let is_copy = timeline.rate.is_manual && gap * frame.clock.period <= LONGEST_MANUAL_GAP;
        match Timing::of(to) {
            _ if Marks::is_jump(from, to) && !has_waited => 0.0,
            Some(timing) if has_waited => timing.lag() + timing.span().max(gap),
            Some(timing) => timing.lag() + timing.span(),
            None if has_waited || is_copy => gap,
            None => 0.0,
        }
    }
}
