//! The server's clock, estimated from when the packets of its ticks arrive.
//!
//! A line through the last seconds' arrivals gives a tick's length on the client's clock, so the
//! tick rate need not be known and may drift. The earliest recent arrival places that line, and
//! the others' distance from it is the jitter. All times here are in seconds.

use std::collections::VecDeque;
use std::time::Duration;

use super::time::ServerTime;
use super::trips::Trips;
use crate::base::time::FIRST_PERIOD;
use crate::protocol::wire::{Probe, Reading};

const MAX_ARRIVALS: usize = 256;
/// How long an arrival counts for the rate, and for the offset and the jitter.
const RATE_WINDOW: f64 = 10.0;
const JITTER_WINDOW: f64 = 2.0;
/// An idle server sends one packet a second, so the windows stretch to this many.
const MIN_ARRIVALS: usize = 6;
/// The weight of the tick length that is assumed at first, against the arrivals' in ticks squared.
const PRIOR_WEIGHT: f64 = 5.0;
/// With this much weight a line is trusted to tell which arrivals are strays.
const TRUSTED_WEIGHT: f64 = 1000.0;
const PERIODS: (f64, f64) = (1e-4, 10.0);
/// An error past this is a break, such as a stall of either side, and not drift or jitter.
pub(super) const BREAK: f64 = 0.25;
/// So many strays in a row start a new line.
const STRAYS_FOR_BREAK: usize = 3;
/// How much faster or slower the estimate runs while it closes an error.
pub(super) const SLEW: f64 = 0.1;
/// The time between probes, and between those that only read the server's time because the
/// transport measures the round trip.
const PROBE_INTERVALS: [f64; 2] = [1.0, 5.0];

/// A client's estimate of the server's clock, as of the last
/// [`begin_frame`](crate::Client::begin_frame).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerClock {
    /// The tick whose packet would arrive now, if it met no jitter.
    pub(super) arriving: f64,
    pub(super) period: f64,
    pub(super) jitter: f64,
    pub(super) latency: f64,
    /// As the server reports it. `period` is from the arrivals, and so bends with a hitch.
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

    /// How much later than the fastest packets all but one in twenty arrive.
    pub fn jitter(&self) -> Duration {
        Duration::try_from_secs_f64(self.jitter).unwrap_or(Duration::MAX)
    }
}

/// Ticks and times count from the welcome's, which keeps the sums exact.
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
    origin: (u64, Duration),
    /// Whether anything reads it. A client that does not smooth keeps no arrivals.
    is_wanted: bool,
    arrivals: VecDeque<Arrival>,
    last_tick: Option<u64>,
    has_news: bool,
    line: Line,
    trips: Trips,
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
            has_news: false,
            line: Line { period: FIRST_PERIOD, offset: 0.0, jitter: 0.0, weight: 0.0 },
            trips: Trips::new(trip.as_secs_f64()),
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
            // It answers the acknowledgement of the welcome.
            self.trips.add(self.seconds(now));
        }
        if self.is_wanted && last != Some(tick) {
            if self.arrivals.len() == MAX_ARRIVALS {
                self.arrivals.pop_front();
            }
            self.arrivals.push_back(Arrival { tick: self.ticks(tick), time: self.seconds(now) });
            self.has_news = true;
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

    /// Takes a probe that has come back in a packet of `tick`, less the jitter that this met.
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
        if std::mem::take(&mut self.has_news) {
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
        self.probe_interval = Some(PROBE_INTERVALS[usize::from(round_trip.is_some())]);
        let tick_length = self.time.tick_length(self.seconds(now)).unwrap_or(period);
        let time = self.time.advance(self.seconds(now), elapsed, latency);
        let clock = ServerClock { arriving, period, jitter, latency, tick_length, time };
        self.frame = Some((now, clock));
        (clock, elapsed)
    }

    /// Drops the arrivals that are far off the line, and returns how many of the newest are in
    /// doubt. If those are enough for a break, they are all that is kept.
    fn drop_strays(&mut self) -> usize {
        let Line { period, offset, jitter, weight } = self.line;
        let strays = |arrival: &Arrival| {
            let lateness = arrival.time - arrival.tick * period - offset;
            weight >= TRUSTED_WEIGHT && !(-BREAK..=BREAK + 2.0 * jitter).contains(&lateness)
        };
        let run = self.arrivals.iter().rev().take_while(|arrival| strays(arrival)).count();
        let (is_break, before_run) = (run >= STRAYS_FOR_BREAK, self.arrivals.len() - run);
        let mut index = 0;
        self.arrivals.retain(|arrival| {
            index += 1;
            index > before_run || !(is_break || strays(arrival))
        });
        if is_break { 0 } else { run }
    }

    fn fit(&mut self) {
        let in_doubt = self.drop_strays();
        let arrivals = &*self.arrivals.make_contiguous();
        let arrivals = &arrivals[..arrivals.len() - in_doubt];
        let Some(newest) = arrivals.last() else {
            return;
        };
        let within = |window: f64| {
            let old = arrivals.iter().take_while(|each| each.time < newest.time - window).count();
            &arrivals[old.min(arrivals.len().saturating_sub(MIN_ARRIVALS))..]
        };

        let all = within(RATE_WINDOW);
        let mean = all.iter().map(|each| each.tick).sum::<f64>() / all.len() as f64;
        let (mut weight, mut moment) = (0.0, 0.0);
        for Arrival { tick, time } in all {
            weight += (tick - mean) * (tick - mean);
            moment += (tick - mean) * (time - newest.time);
        }
        let period = (moment + PRIOR_WEIGHT * self.line.period) / (weight + PRIOR_WEIGHT);
        let period = period.clamp(PERIODS.0, PERIODS.1);

        let (recent, mut offsets) = (within(JITTER_WINDOW), [0.0; MAX_ARRIVALS]);
        let offsets = &mut offsets[..recent.len()];
        for (offset, arrival) in offsets.iter_mut().zip(recent) {
            *offset = arrival.time - arrival.tick * period;
        }
        offsets.sort_unstable_by(f64::total_cmp);
        let jitter = offsets[offsets.len() - 1 - offsets.len() / 20] - offsets[0];
        self.line = Line { period, offset: offsets[0], jitter, weight };
    }
}
