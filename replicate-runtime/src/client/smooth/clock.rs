//! The server's clock, estimated from when the packets of its ticks arrive.
//!
//! [`Clock`] fits a line through the arrival times of the last seconds' ticks. The slope is a tick's
//! length on the client's clock, so the tick rate need not be known, and may drift. The line is then
//! shifted to touch the earliest recent arrival. The other arrivals' distance from it is the jitter.
//!
//! Probes that the server sends back give the latency ([`RoundTrips`]) and the time on the server's
//! own clock ([`ServerTime`]). All times here are in seconds.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::time::FIRST_PERIOD;
use crate::protocol::wire::{Probe, Reading};

const MAX_ARRIVALS: usize = 256;
/// How long an arrival counts for the rate, and for the offset and the jitter.
const RATE_WINDOW: f64 = 10.0;
const JITTER_WINDOW: f64 = 2.0;
/// An idle server sends one packet a second, so the windows stretch to this many.
const MIN_ARRIVALS: usize = 6;
/// How much the previous tick length counts in a fit. The arrivals' weight is the sum of their
/// squared distances, in ticks, from their mean.
const PRIOR_WEIGHT: f64 = 5.0;
/// With this much weight a line is trusted to tell which arrivals are outliers.
const TRUSTED_WEIGHT: f64 = 1000.0;
/// The shortest and the longest tick length that a fit may give.
const PERIODS: (f64, f64) = (1e-4, 10.0);
/// An error past this is a break, such as a stall of either side, and not drift or jitter.
const BREAK: f64 = 0.25;
/// This many outliers in a row start a new line.
const OUTLIERS_FOR_BREAK: usize = 3;
/// How much faster or slower the estimate runs while it closes an error.
const SLEW: f64 = 0.1;
/// The time between probes.
const PROBE_INTERVAL: f64 = 1.0;
/// The same if the transport measures the round trip, so that probes only read the server's time.
const SLOW_PROBE_INTERVAL: f64 = 5.0;
/// How many round trips, and how many readings of the server's clock, are remembered.
const SAMPLES: usize = 8;
/// A slower handshake is put down to loss.
const LONGEST_HANDSHAKE_TRIP: f64 = 0.5;
/// An older report of the tick length may be of a rate that has changed since.
const TICK_LENGTH_LIFE: f64 = 30.0;

/// A client's estimate of the server's clock, as of the last
/// [`begin_frame`](crate::Client::begin_frame).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerClock {
    /// The tick whose packet would arrive now, if it met no jitter.
    pub(super) arriving: f64,
    /// A tick's length, going by the arrivals. A hitch on the server bends it.
    pub(super) period: f64,
    pub(super) jitter: f64,
    /// Half the round trip.
    pub(super) latency: f64,
    /// A tick's length, as the server reports it.
    pub(super) tick_length: f64,
    time: f64,
}

impl ServerClock {
    /// The tick that the server is at now, with the share of the next that has gone.
    pub fn tick(&self) -> f64 {
        self.arriving + self.latency / self.period
    }

    /// The server's present time, on the clock that its [`tick`](crate::Server::tick) is given.
    /// Use it, and not a count of ticks, for a timer: a server that stalls loses ticks.
    pub fn time(&self) -> Duration {
        Duration::try_from_secs_f64(self.time).unwrap_or_default()
    }

    /// How long the server's ticks usually take. A hitch does not change it.
    pub fn tick_length(&self) -> Duration {
        Duration::from_secs_f64(self.tick_length)
    }

    /// The shortest recent time from this client to the server and back.
    pub fn round_trip(&self) -> Duration {
        Duration::try_from_secs_f64(2.0 * self.latency).unwrap_or_default()
    }

    /// The spread of the packets' delays: 19 in 20 arrive within this much of the fastest.
    pub fn jitter(&self) -> Duration {
        Duration::try_from_secs_f64(self.jitter).unwrap_or(Duration::MAX)
    }
}

/// Ticks and times count from the welcome, which keeps the sums exact.
#[derive(Clone, Copy)]
struct Arrival {
    tick: f64,
    time: f64,
}

#[derive(Clone, Copy)]
struct Line {
    period: f64,
    /// The earliest time at which tick 0 would arrive.
    offset: f64,
    jitter: f64,
    weight: f64,
}

pub(crate) struct Clock {
    /// The tick of the welcome, and when it arrived.
    origin: (u64, Duration),
    /// Whether anything reads the estimate. A client that does not smooth keeps no arrivals.
    is_wanted: bool,
    arrivals: VecDeque<Arrival>,
    last_tick: Option<u64>,
    needs_fit: bool,
    line: Line,
    trips: RoundTrips,
    time: ServerTime,
    /// The time between probes, if a frame has begun since the last one.
    probe_interval: Option<f64>,
    /// The last frame's time, and the estimate then.
    frame: Option<(Duration, ServerClock)>,
}

impl Clock {
    /// For a welcome of `tick` that arrives at `now`, `trip` after the first hello.
    pub fn new(
        (tick, reading): (u64, Reading),
        now: Duration,
        trip: Duration,
        is_wanted: bool,
    ) -> Self {
        let mut time = ServerTime::default();
        time.add(reading, -trip.as_secs_f64(), 0.0);
        Self {
            origin: (tick, now),
            is_wanted,
            arrivals: VecDeque::from([Arrival { tick: 0.0, time: 0.0 }]),
            last_tick: None,
            needs_fit: false,
            line: Line { period: FIRST_PERIOD, offset: 0.0, jitter: 0.0, weight: 0.0 },
            trips: RoundTrips::new(trip.as_secs_f64()),
            time,
            probe_interval: None,
            frame: None,
        }
    }

    fn seconds(&self, now: Duration) -> f64 {
        now.saturating_sub(self.origin.1).as_secs_f64()
    }

    fn ticks(&self, tick: u64) -> f64 {
        tick.wrapping_sub(self.origin.0) as i64 as f64
    }

    /// Notes a packet. The arithmetic waits for a frame.
    #[inline]
    pub fn record(&mut self, tick: u64, now: Duration) {
        let last = self.last_tick.replace(tick);
        if last.is_none() {
            // The first packet answers the acknowledgement of the welcome: one round trip.
            self.trips.add(self.seconds(now));
        }
        if self.is_wanted && last != Some(tick) {
            if self.arrivals.len() == MAX_ARRIVALS {
                self.arrivals.pop_front();
            }
            self.arrivals.push_back(Arrival { tick: self.ticks(tick), time: self.seconds(now) });
            self.needs_fit = true;
        }
    }

    /// A probe of the round trip, if one is due.
    #[inline]
    pub fn probe(&mut self, now: Duration) -> Option<Probe> {
        let interval = self.probe_interval?;
        let probe = self.trips.probe(self.seconds(now), interval)?;
        self.probe_interval = None;
        Some(probe)
    }

    /// Takes a probe that has come back in a packet of `tick`. The jitter that the packet met does
    /// not count towards the round trip.
    pub fn take_echo(&mut self, probe: Probe, tick: u64, now: Duration) {
        let (Line { period, offset, jitter, .. }, now) = (self.line, self.seconds(now));
        let lateness = now - self.ticks(tick) * period - offset;
        if let (Some(trip), Some(reading)) = (probe.trip(now), probe.reading) {
            let lateness = lateness.min(jitter).clamp(0.0, trip);
            self.trips.add(trip - lateness);
            self.time.add(reading, now - trip, now - lateness);
        }
    }

    pub fn estimate(&self) -> Option<ServerClock> {
        Some(self.frame?.1)
    }

    /// Returns the estimate at `now`, and the time since the last frame.
    pub fn advance(&mut self, now: Duration, round_trip: Option<Duration>) -> (ServerClock, f64) {
        self.is_wanted = true;
        if std::mem::take(&mut self.needs_fit) {
            self.fit();
        }
        let now = self.frame.map_or(now, |(last, _)| now.max(last));
        let Line { period, offset, jitter, .. } = self.line;
        let mut arriving = self.origin.0 as f64 + (self.seconds(now) - offset) / period;
        let mut elapsed = 0.0;
        if let Some((then, last)) = self.frame {
            elapsed = (now - then).as_secs_f64();
            let ticks = elapsed / period;
            let error = arriving - (last.arriving + ticks);
            // A small error is closed gradually, so that motion stays even. A break is jumped.
            if error.abs() * period < BREAK {
                arriving += error.clamp(-SLEW * ticks, SLEW * ticks) - error;
            }
        }
        // The server answers at its next tick, which is half of one away on average.
        let measured = (self.trips.shortest() - period / 2.0).max(0.0) / 2.0;
        let measured = self.frame.map_or(measured, |(_, last)| {
            last.latency + (measured - last.latency).clamp(-SLEW * elapsed, SLEW * elapsed)
        });
        let latency = round_trip.map_or(measured, |trip| trip.as_secs_f64() / 2.0);
        self.probe_interval = Some(round_trip.map_or(PROBE_INTERVAL, |_| SLOW_PROBE_INTERVAL));
        let tick_length = self.time.tick_length(self.seconds(now)).unwrap_or(period);
        let time = self.time.advance(self.seconds(now), elapsed, latency);
        let clock = ServerClock { arriving, period, jitter, latency, tick_length, time };
        self.frame = Some((now, clock));
        (clock, elapsed)
    }

    /// Drops the arrivals that are far off the line, except for a run of them at the newest end,
    /// which may be the start of a break. Returns the length of that run, which the fit leaves out.
    /// A run that is long enough to be a break replaces all earlier arrivals, and then 0 is returned.
    fn drop_outliers(&mut self) -> usize {
        let Line { period, offset, jitter, weight } = self.line;
        let is_outlier = |arrival: &Arrival| {
            let lateness = arrival.time - arrival.tick * period - offset;
            weight >= TRUSTED_WEIGHT && !(-BREAK..=BREAK + 2.0 * jitter).contains(&lateness)
        };
        let run = self.arrivals.iter().rev().take_while(|arrival| is_outlier(arrival)).count();
        let (is_break, before_run) = (run >= OUTLIERS_FOR_BREAK, self.arrivals.len() - run);
        let mut index = 0;
        self.arrivals.retain(|arrival| {
            index += 1;
            index > before_run || !(is_break || is_outlier(arrival))
        });
        if is_break { 0 } else { run }
    }

    fn fit(&mut self) {
        let in_doubt = self.drop_outliers();
        let arrivals = &*self.arrivals.make_contiguous();
        let arrivals = &arrivals[..arrivals.len() - in_doubt];
        let Some(newest) = arrivals.last() else {
            return;
        };
        let within = |window: f64| {
            let old = arrivals.iter().take_while(|each| each.time < newest.time - window).count();
            &arrivals[old.min(arrivals.len().saturating_sub(MIN_ARRIVALS))..]
        };

        // The slope, by least squares.
        let all = within(RATE_WINDOW);
        let mean = all.iter().map(|each| each.tick).sum::<f64>() / all.len() as f64;
        let (mut weight, mut moment) = (0.0, 0.0);
        for Arrival { tick, time } in all {
            weight += (tick - mean) * (tick - mean);
            moment += (tick - mean) * (time - newest.time);
        }
        let period = (moment + PRIOR_WEIGHT * self.line.period) / (weight + PRIOR_WEIGHT);
        let period = period.clamp(PERIODS.0, PERIODS.1);

        // The offset is the earliest arrival's, and the jitter reaches to the 95th percentile.
        let (recent, mut offsets) = (within(JITTER_WINDOW), [0.0; MAX_ARRIVALS]);
        let offsets = &mut offsets[..recent.len()];
        for (offset, arrival) in offsets.iter_mut().zip(recent) {
            *offset = arrival.time - arrival.tick * period;
        }
        let offset = offsets.iter().copied().fold(f64::INFINITY, f64::min);
        let late = offsets.len() - 1 - offsets.len() / 20;
        let jitter = *offsets.select_nth_unstable_by(late, f64::total_cmp).1 - offset;
        debug_assert!(period.is_finite() && jitter >= 0.0);
        self.line = Line { period, offset, jitter, weight };
    }
}

/// The round trip, measured in the handshake and then by probes. The shortest recent one counts,
/// since the line goes by the fastest packets. Only a client that begins frames sends probes.
struct RoundTrips {
    /// Oldest first, and never empty.
    samples: VecDeque<f64>,
    last_probe: f64,
}

impl RoundTrips {
    fn new(handshake: f64) -> Self {
        Self { samples: [handshake.min(LONGEST_HANDSHAKE_TRIP)].into(), last_probe: 0.0 }
    }

    fn shortest(&self) -> f64 {
        self.samples.iter().copied().fold(f64::INFINITY, f64::min)
    }

    fn add(&mut self, trip: f64) {
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(trip);
    }

    /// The next probe, if `interval` has passed since the last.
    fn probe(&mut self, now: f64, interval: f64) -> Option<Probe> {
        (now - self.last_probe >= interval).then(|| {
            self.last_probe = now;
            Probe::at(now)
        })
    }
}

/// The time on the server's clock, from its welcome and its answers to probes. The server made each
/// reading between the question and the answer, which bounds the clocks' offset from both sides.
#[derive(Default)]
struct ServerTime {
    /// For each recent reading, the least that the server's clock can be ahead of the client's.
    offsets: VecDeque<f64>,
    /// The offset in the last frame.
    shown: Option<f64>,
    /// The tick length that was reported last, and when.
    tick_length: Option<(f64, f64)>,
}

impl ServerTime {
    fn add(&mut self, reading: Reading, asked: f64, answered: f64) {
        let time = reading.micros as f64 / 1e6;
        // An offset that this reading contradicts dates from before the server's clock stood still.
        self.offsets.retain(|&offset| offset <= time - asked);
        if self.offsets.len() == SAMPLES {
            self.offsets.pop_front();
        }
        self.offsets.push_back(time - answered);
        if reading.tick_nanos != 0 {
            self.tick_length = Some((f64::from(reading.tick_nanos) / 1e9, answered));
        }
    }

    fn tick_length(&self, now: f64) -> Option<f64> {
        self.tick_length.filter(|(_, since)| now - since < TICK_LENGTH_LIFE).map(|each| each.0)
    }

    /// The server's time in a frame that comes `elapsed` after the last.
    fn advance(&mut self, now: f64, elapsed: f64, latency: f64) -> f64 {
        let wanted = self.offsets.iter().copied().fold(f64::MIN, f64::max) + latency;
        let shown = self.shown.filter(|shown| (wanted - shown).abs() < BREAK);
        let eased = |shown: f64| shown + (wanted - shown).clamp(-SLEW * elapsed, SLEW * elapsed);
        now + *self.shown.insert(shown.map_or(wanted, eased))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_TICK: u64 = 1000;
    const LATENCY: f64 = 0.05;

    fn at(seconds: f64) -> Duration {
        Duration::from_secs_f64(seconds)
    }

    /// A clock whose welcome arrives at time 0, and was sent at the server's time 100.
    fn clock() -> Clock {
        Clock::new((FIRST_TICK, Reading::new(at(100.0), None)), at(0.0), at(2.0 * LATENCY), true)
    }

    /// Lets each tick arrive at its time, with a frame right after. Returns the last estimate.
    fn play(
        clock: &mut Clock,
        ticks: std::ops::Range<u64>,
        mut arrival: impl FnMut(f64) -> f64,
    ) -> ServerClock {
        for tick in ticks {
            let now = at(arrival(tick as f64));
            clock.record(FIRST_TICK + tick, now);
            clock.advance(now, None);
        }
        clock.estimate().unwrap()
    }

    #[track_caller]
    fn assert_near(actual: f64, expected: f64, tolerance: f64) {
        assert!((actual - expected).abs() <= tolerance, "{actual} is not near {expected}");
    }

    #[test]
    fn the_tick_length_and_the_jitter_are_learnt_from_arrivals() {
        for (seed, period) in [(1, 1.0 / 20.0), (2, 1.0 / 30.0), (3, 1.0 / 60.0)] {
            let mut rng = fastrand::Rng::with_seed(seed);
            let estimate = play(&mut clock(), 1..600, |tick| tick * period + 0.01 * rng.f64());
            assert_near(estimate.period, period, period / 200.0);
            assert_near(estimate.jitter, 0.009, 0.002);
            assert_near(estimate.arriving, (FIRST_TICK + 599) as f64, 1.0);
        }
    }

    #[test]
    fn one_very_late_packet_does_not_move_the_line() {
        let mut clock = clock();
        play(&mut clock, 1..100, |tick| tick / 30.0);
        clock.record(FIRST_TICK + 70, at(99.5 / 30.0));
        let estimate = play(&mut clock, 100..105, |tick| tick / 30.0);
        assert_near(estimate.period, 1.0 / 30.0, 1e-5);
        assert_near(estimate.jitter, 0.0, 1e-3);
    }

    #[test]
    fn a_stall_of_the_server_starts_a_new_line() {
        let mut clock = clock();
        play(&mut clock, 1..100, |tick| tick / 30.0);
        let estimate = play(&mut clock, 100..104, |tick| tick / 30.0 + 2.0);
        assert_near(estimate.arriving, (FIRST_TICK + 103) as f64, 0.1);
        assert_near(estimate.period, 1.0 / 30.0, 1e-4);
    }

    #[test]
    fn a_small_error_is_closed_gradually() {
        let mut clock = clock();
        let before = play(&mut clock, 1..100, |tick| tick / 30.0);
        // The route has become three ticks shorter.
        clock.record(FIRST_TICK + 103, at(100.0 / 30.0));
        let (after, _) = clock.advance(at(100.0 / 30.0), None);
        assert_near(after.arriving - before.arriving, 1.0 + SLEW, 0.01);
    }

    #[test]
    fn a_frame_with_an_earlier_time_does_not_turn_the_clock_back() {
        let mut clock = clock();
        let before = play(&mut clock, 1..100, |tick| tick / 30.0);
        let (after, elapsed) = clock.advance(at(1.0), None);
        assert_eq!(elapsed, 0.0);
        assert_near(after.arriving, before.arriving, 1e-9);
    }

    #[test]
    fn the_servers_time_and_tick_include_the_latency() {
        let (estimate, _) = clock().advance(at(1.0), Some(at(2.0 * LATENCY)));
        assert_near(estimate.time().as_secs_f64(), 101.0 + LATENCY, 1e-6);
        assert_near(estimate.tick() - estimate.arriving, LATENCY / FIRST_PERIOD, 1e-6);
    }

    #[test]
    fn probes_need_a_frame_and_keep_their_interval() {
        let mut clock = clock();
        assert!(clock.probe(at(2.0)).is_none());
        clock.advance(at(2.0), None);
        assert!(clock.probe(at(2.0)).is_some());
        clock.advance(at(2.5), None);
        assert!(clock.probe(at(2.5)).is_none());
        assert!(clock.probe(at(3.0)).is_some());
    }

    #[test]
    fn the_shortest_recent_round_trip_counts() {
        let mut trips = RoundTrips::new(0.02);
        (1..SAMPLES).for_each(|_| trips.add(0.1));
        assert_eq!(trips.shortest(), 0.02);
        trips.add(0.3);
        assert_eq!(trips.shortest(), 0.1);
    }

    #[test]
    fn readings_from_before_the_servers_clock_stood_still_are_forgotten() {
        let mut time = ServerTime::default();
        time.add(Reading::new(at(100.0), None), 0.0, 0.1);
        time.add(Reading::new(at(105.0), None), 10.0, 10.1);
        assert_near(time.advance(10.1, 0.0, 0.0), 105.0, 1e-6);
    }
}
