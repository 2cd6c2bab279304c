//! Decides when the client makes the input of each tick, so that it reaches the server just in time.
//!
//! Each report names an input that the server first heard of just before the report's tick. The clock
//! knows when that input was made. So it learns the *offset*, from its own time to the server's
//! ticks, at which that input would have been just in time. The offset includes latency, jitter, loss
//! and the frame rate, and does not depend on how the clock was set then, so steering cannot
//! oscillate. The clock follows nearly the largest recent offset. All lengths here are in ticks.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::sort::sort_by;
use crate::base::time::{CATCH_UP, MAX_LEAD};
use crate::schema::Schema;

/// For how long an offset counts, and how many of the largest are put down to accidents.
const WINDOW: Duration = Duration::from_secs(4);
const ACCIDENTS: usize = 2;
/// If every offset for this long is smaller by `BREAK`, the route has changed or the server has stalled.
const BREAK_WINDOW: Duration = Duration::from_millis(500);
const BREAK: Duration = Duration::from_millis(100);
/// Inputs are made this much earlier than the offsets call for.
const MARGIN: f64 = 1.0;
/// Until it has an offset, the clock leads by a round trip and this much. The fraction keeps frames
/// that come with the ticks from falling on their edges.
const FIRST_MARGIN: f64 = 3.47;
/// A late input is useless, so the clock jumps if it is further behind than this.
const JUMP: f64 = 2.0;
/// How much faster or slower the clock runs to close an error, and to close one of over `CATCH_UP`.
const SLEW: f64 = 0.05;
const FAST_SLEW: f64 = 0.5;
/// A smaller error is left alone.
const DEAD_ZONE: f64 = 0.01;

pub(super) struct InputClock {
    schema: Schema,
    now: Duration,
    /// The client's time since the clock began.
    time: f64,
    /// A tick is due once this has passed the one before it.
    position: f64,
    /// The offset, `position - time`, that the clock steers to.
    wanted: f64,
    /// The recent ticks, each with the time at which it fell due.
    due_times: VecDeque<(u64, f64)>,
    /// The recent offsets, each with the time at which it was learnt.
    offsets: VecDeque<(f64, f64)>,
}

impl InputClock {
    /// A clock for a client that has just had its first report, of `tick`.
    pub fn new(schema: &Schema, now: Duration, tick: u64, round_trip: Duration) -> Self {
        let position = tick as f64 + schema.ticks(round_trip.min(MAX_LEAD)) as f64 + FIRST_MARGIN;
        let (due_times, offsets) = Default::default();
        Self {
            schema: schema.clone(),
            now,
            time: 0.0,
            position,
            wanted: position,
            due_times,
            offsets,
        }
    }

    fn ticks(&self, time: Duration) -> f64 {
        time.div_duration_f64(self.schema.tick_length())
    }

    /// The newest tick that is due.
    pub fn tick(&self) -> u64 {
        self.position.ceil() as u64
    }

    /// How much of that tick has gone: more than 0, and at most 1.
    pub fn share(&self) -> f32 {
        (1.0 - (self.position.ceil() - self.position)) as f32
    }

    /// Whether the server is within a few hundred ticks of the clock at `now`. It need not be after a
    /// long hitch or silence.
    pub fn is_near_server(&self, now: Duration) -> bool {
        let time = self.time + self.ticks(now.saturating_sub(self.now));
        (time + self.wanted - self.position).abs() < 256.0
    }

    /// Moves on to `now`. `reported` is the tick of the newest report. Unless the clock `may_slow`, a
    /// frame as long as a tick has one.
    pub fn advance(&mut self, now: Duration, reported: u64, may_slow: bool) {
        let (elapsed, before) = (self.ticks(now.saturating_sub(self.now)), self.position);
        let last = self.tick();
        (self.now, self.time) = (now.max(self.now), self.time + elapsed);
        let error = self.time + self.wanted - (before + elapsed);
        let change = match error {
            _ if error > JUMP => error,
            _ if error > DEAD_ZONE => error.min(SLEW * elapsed),
            _ if error < -self.ticks(CATCH_UP) => -FAST_SLEW * elapsed,
            _ if error < -DEAD_ZONE && may_slow => error.max(-SLEW * elapsed),
            _ => 0.0,
        };
        let furthest = (reported + self.schema.ticks(MAX_LEAD)) as f64;
        self.position =
            (before + elapsed + change).min(furthest).max(before).max(reported as f64 + 0.5);

        let first = (last + 1).max(self.tick().saturating_sub(self.schema.ticks(CATCH_UP)));
        for tick in first..=self.tick() {
            // A tick that a jump has made due did not wait for this frame.
            let waited = (self.position - (tick - 1) as f64).min(elapsed);
            self.due_times.push_back((tick, self.time - waited));
        }
        let oldest = self.time - self.ticks(WINDOW);
        while self.due_times.pop_front_if(|(_, due)| *due < oldest).is_some() {}
    }

    /// Notes that the server first heard of the input for `tick` just before its tick `reported`.
    pub fn learn(&mut self, tick: u64, reported: u64) {
        let Ok(index) = self.due_times.binary_search_by_key(&tick, |&(tick, _)| tick) else {
            return;
        };
        self.offsets.push_back((self.time, reported as f64 - 1.0 - self.due_times[index].1));
        let recent = self.time - self.ticks(BREAK_WINDOW);
        let recent_offsets = self.offsets.iter().rev().take_while(|(time, _)| *time >= recent);
        let (count, largest) =
            recent_offsets.fold((0, f64::MIN), |(n, max), it| (n + 1, max.max(it.1)));
        let is_break =
            count > ACCIDENTS && largest + MARGIN + self.ticks(BREAK).max(JUMP) < self.wanted;
        let oldest = if is_break { recent } else { self.time - self.ticks(WINDOW) };
        let excess = self.offsets.len().saturating_sub(2 * self.schema.ticks(WINDOW) as usize);
        self.offsets.drain(..excess.max(self.offsets.partition_point(|(time, _)| *time < oldest)));

        let mut largest = [f64::MIN; ACCIDENTS + 1];
        for &(_, offset) in &self.offsets {
            if offset > largest[0] {
                largest[0] = offset;
                sort_by(&mut largest, f64::total_cmp);
            }
        }
        // The first few offsets may all be lucky ones, so they can only make the clock earlier.
        self.wanted = match self.offsets.len() > 4 * ACCIDENTS {
            true => largest[0] + MARGIN,
            false => self.wanted.max(largest[0] + MARGIN),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays frames at the tick rate, against a server whose tick is the frame's number. An input
    /// takes `latency` ticks, and is reported at once. Returns for how long the last one waited.
    fn play(
        clock: &mut InputClock,
        frames: std::ops::Range<u32>,
        latency: impl Fn(u32) -> u64,
    ) -> i64 {
        let mut wait = 0;
        for frame in frames {
            let before = clock.tick();
            clock.advance(clock.schema.tick_length() * frame, frame.into(), true);
            if clock.tick() > before {
                let arrival = u64::from(frame) + latency(frame);
                clock.learn(before + 1, arrival);
                wait = clock.tick() as i64 - arrival as i64;
            }
        }
        wait
    }

    fn clock() -> InputClock {
        let schema = Schema::builder().tick_rate(60).build().unwrap();
        InputClock::new(&schema, Duration::ZERO, 0, Duration::ZERO)
    }

    #[test]
    fn the_clock_settles_one_tick_early_after_each_change_of_route() {
        let mut clock = clock();
        assert_eq!(play(&mut clock, 1..300, |_| 5), 1);
        assert_eq!(play(&mut clock, 300..305, |_| 40), 1);
        assert_eq!(play(&mut clock, 305..900, |_| 2), 1);
    }

    #[test]
    fn two_very_late_inputs_do_not_move_it() {
        let mut clock = clock();
        assert_eq!(
            play(&mut clock, 1..300, |frame| if frame % 100 == 99 && frame < 290 { 50 } else { 5 }),
            1
        );
    }

    #[test]
    fn it_stops_two_seconds_past_the_newest_report() {
        let mut clock = clock();
        clock.advance(Duration::from_secs(60), 7, true);
        assert_eq!(clock.tick(), 127);
        assert!(!clock.is_near_server(Duration::from_secs(60)));
    }
}
