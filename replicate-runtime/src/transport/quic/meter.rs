//! Measures a path by watching what QUIC tells its congestion controller.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quinn::congestion::{Controller, ControllerFactory, Cubic};
use quinn_proto::RttEstimator;

use super::loss::LossFilter;
use super::outage::Outages;

/// About what QUIC adds to a packet.
const OVERHEAD_BYTES: u64 = 32;
/// A reading spans a round trip within these bounds, and waits for a few acknowledgements.
const MIN_SPAN: Duration = Duration::from_millis(150);
const MAX_SPAN: Duration = Duration::from_secs(1);
const MIN_ACKS: u32 = 4;

/// What happened on a path over a short time. Rates are in bytes per second.
///
/// Each time is the minimum that was seen. Bursts and jitter do not raise a minimum. Only a queue
/// that never empties does.
pub(super) struct Reading {
    pub offered: f64,
    pub delivered: f64,
    pub lost: f64,
    /// What the congestion window lets through.
    pub allowed: f64,
    pub round_trip: Duration,
    /// How long packets waited for that window.
    pub wait: Duration,
}

#[derive(Default)]
struct Tally {
    since: Option<Instant>,
    offered: u64,
    delivered: u64,
    lost: u64,
    acks: u32,
    round_trips: Duration,
    least_round_trip: Option<Duration>,
    least_wait: Option<Duration>,
    window: u64,
}

impl Tally {
    fn add_ack(&mut self, bytes: u64, trip: Duration) {
        self.delivered += bytes.saturating_sub(OVERHEAD_BYTES);
        self.acks += 1;
        self.round_trips += trip;
        self.least_round_trip = Some(self.least_round_trip.map_or(trip, |least| least.min(trip)));
    }
}

struct Path {
    tally: Tally,
    outages: Outages,
}

#[derive(Clone)]
pub(super) struct Meter(Arc<Mutex<Path>>);

impl Default for Meter {
    fn default() -> Self {
        let path = Path { tally: Tally::default(), outages: Outages::new(Instant::now()) };
        Self(Arc::new(Mutex::new(path)))
    }
}

impl Meter {
    /// Whether nothing but probes is to be sent.
    pub fn is_down(&self, now: Instant) -> bool {
        self.0.lock().outages.is_down(now)
    }

    /// Returns whether a probe is due, and makes room for it.
    pub fn start_probe(&self, now: Instant) -> bool {
        self.0.lock().outages.start_probe(now)
    }

    /// Notes a packet that has reached the front of the queue.
    pub fn offer(&self, bytes: usize, wait: Duration) {
        let tally = &mut self.0.lock().tally;
        tally.offered += bytes as u64;
        tally.least_wait = Some(tally.least_wait.map_or(wait, |least| least.min(wait)));
    }

    /// Ends the present reading, if it is long enough. It ends at the last acknowledgement: the
    /// silence since then may be the start of an outage, which would look like a very slow path.
    pub fn read(&self, now: Instant) -> Option<Reading> {
        let Path { tally, outages } = &mut *self.0.lock();
        let end = outages.last_ack();
        let span = end.saturating_duration_since(*tally.since.get_or_insert(now));
        let is_enough = tally.acks >= MIN_ACKS
            && tally.least_round_trip.is_some_and(|round_trip| span >= round_trip.max(MIN_SPAN));
        if !is_enough && span < MAX_SPAN {
            return None;
        }
        let tally = std::mem::replace(tally, Tally { since: Some(end), ..Tally::default() });
        let round_trip = tally.least_round_trip?;
        let rate = |bytes: u64| bytes as f64 / span.as_secs_f64();
        Some(Reading {
            offered: rate(tally.offered),
            delivered: rate(tally.delivered),
            lost: rate(tally.lost),
            allowed: tally.window as f64 / (tally.round_trips / tally.acks).as_secs_f64().max(1e-6),
            round_trip,
            wait: tally.least_wait.unwrap_or_default(),
        })
    }
}

impl ControllerFactory for Meter {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let (losses, meter) = (LossFilter::default(), Self::clone(&self));
        Box::new(Metered { inner: Cubic::new(Arc::default(), now, mtu), losses, meter, mtu })
    }
}

/// A congestion controller that feeds the meter. It leaves every decision to `inner`, except around
/// an outage, and hides random loss from it.
#[derive(Clone)]
struct Metered {
    inner: Cubic,
    losses: LossFilter,
    meter: Meter,
    mtu: u16,
}

impl Metered {
    /// Returns true if this packet's acknowledgement or loss says something about the path's
    /// capacity. When an outage ends, congestion control restarts as on a new connection.
    fn is_valid_sample(&mut self, now: Instant, sent: Instant, is_lost: bool) -> bool {
        let Path { tally, outages } = &mut *self.meter.0.lock();
        if outages.ends_with(now, (!is_lost).then_some(sent)) {
            (self.inner, *tally) = (Cubic::new(Arc::default(), now, self.mtu), Tally::default());
        }
        !outages.predates_outage_end(sent)
    }
}

impl Controller for Metered {
    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet: u64) {
        self.inner.on_sent(now, bytes, last_packet);
        self.meter.0.lock().outages.note_sent();
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        self.meter.0.lock().outages.note_ack(now, rtt.get());
        if !self.is_valid_sample(now, sent, false) {
            return;
        }
        self.inner.on_ack(now, sent, bytes, idle, rtt);
        self.losses.note_ack(bytes, rtt.get(), rtt.min());
        let tally = &mut self.meter.0.lock().tally;
        tally.add_ack(bytes, now - sent);
        // QUIC sends only while the window has room for a whole datagram more.
        tally.window = self.inner.window().saturating_sub(self.mtu.into());
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, idle: bool, largest: Option<u64>) {
        self.inner.on_end_acks(now, in_flight, idle, largest);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost: u64) {
        if self.is_valid_sample(now, sent, true) {
            if self.losses.is_congestion(lost) || persistent {
                self.inner.on_congestion_event(now, sent, persistent, lost);
            }
            self.meter.0.lock().tally.lost += lost;
        }
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.inner.on_mtu_update(mtu);
        self.mtu = mtu;
    }

    fn window(&self) -> u64 {
        if self.meter.0.lock().outages.is_probing { u32::MAX.into() } else { self.inner.window() }
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn initial_window(&self) -> u64 {
        self.inner.initial_window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_an_outage_is_not_read_as_a_slow_path() {
        for (trip_ms, dies_at_ms) in [(50, 2080), (400, 2100), (400, 2300), (1200, 2500)] {
            let (meter, start) = (Meter::default(), Instant::now());
            let (trip, mut rates) = (Duration::from_millis(trip_ms), Vec::new());
            for ms in (0..6000).step_by(10) {
                let now = start + Duration::from_millis(ms);
                if (1..dies_at_ms).contains(&ms) {
                    let Path { tally, outages } = &mut *meter.0.lock();
                    outages.note_ack(now, trip);
                    tally.add_ack(100 + OVERHEAD_BYTES, trip);
                }
                if ms % 50 == 0 {
                    rates.extend(meter.read(now).map(|reading| reading.delivered.round()));
                }
            }
            assert!(rates.len() >= 2 && rates.iter().all(|&rate| rate == 10_000.0), "{rates:?}");
        }
    }
}
