//! Notices that a path has gone dead, and that it is back.
//!
//! QUIC alone recovers slowly. Lost datagrams fill its window, which then holds back even its
//! acknowledgements, and it waits twice as long before each probe as before the last. So a silent
//! path gets small probes at a steady rate, and nothing else.

use std::time::{Duration, Instant};

/// A little longer than an idle connection goes without an acknowledgement.
const QUIET: Duration = Duration::from_millis(1100);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);
/// A gap in acknowledgements is an outage if it exceeds the round trip by this much.
const MIN_OUTAGE: Duration = Duration::from_millis(500);

pub(super) struct Outages {
    last_ack: Instant,
    /// The time between that acknowledgement and the one before.
    last_gap: Duration,
    round_trip: Duration,
    /// The first and the last probe since that acknowledgement.
    probes: Option<(Instant, Instant)>,
    /// Whether the next packet may pass a full window.
    pub is_probing: bool,
    last_outage_end: Option<Instant>,
    /// True from the end of an outage until a packet that was sent after it is acknowledged. Until
    /// then the window stays full, because QUIC needs that newer acknowledgement to declare the
    /// older packets lost.
    is_recovering: bool,
}

impl Outages {
    pub fn new(now: Instant) -> Self {
        Self {
            last_ack: now,
            last_gap: Duration::ZERO,
            round_trip: Duration::ZERO,
            probes: None,
            is_probing: false,
            last_outage_end: None,
            is_recovering: false,
        }
    }

    /// Whether the first probes of a silence have gone unanswered too.
    pub fn is_down(&self, now: Instant) -> bool {
        self.probes.is_some_and(|(first, _)| now - first >= 2 * PROBE_INTERVAL + self.round_trip)
    }

    pub fn last_ack(&self) -> Instant {
        self.last_ack
    }

    /// Returns whether a probe is due.
    pub fn start_probe(&mut self, now: Instant) -> bool {
        let is_due = (self.is_recovering || now - self.last_ack >= QUIET)
            && self.probes.is_none_or(|(_, last)| now - last >= PROBE_INTERVAL);
        if is_due {
            self.probes = Some((self.probes.map_or(now, |(first, _)| first), now));
            self.is_probing = self.is_recovering || self.is_down(now);
        }
        is_due
    }

    pub fn note_sent(&mut self) {
        self.is_probing = false;
    }

    /// `round_trip` is the estimate from before this acknowledgement.
    pub fn note_ack(&mut self, now: Instant, round_trip: Duration) {
        if now > self.last_ack {
            self.last_gap = now - std::mem::replace(&mut self.last_ack, now);
            (self.round_trip, self.probes, self.is_probing) = (round_trip, None, false);
        }
    }

    /// Returns true if this packet shows that an outage has just ended. `sent` is when an
    /// acknowledged packet was sent, or `None` for a lost packet. A gap between acknowledgements is
    /// not enough, since the connection may only have been idle.
    pub fn ends_with(&mut self, now: Instant, sent: Option<Instant>) -> bool {
        let wait = sent.map_or(self.last_gap, |sent| self.last_gap.min(now - sent));
        let has_ended = now == self.last_ack
            && wait >= MIN_OUTAGE + self.round_trip
            && self.last_outage_end != Some(now);
        if has_ended {
            (self.last_outage_end, self.is_recovering) = (Some(now), true);
        }
        self.is_recovering &= sent.is_none_or(|sent| self.predates_outage_end(sent));
        has_ended
    }

    /// Whether a packet was sent before the last outage ended. Its fate says nothing of the path.
    pub fn predates_outage_end(&self, sent: Instant) -> bool {
        self.last_outage_end.is_some_and(|end| sent < end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIP: Duration = Duration::from_millis(50);

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |ms| start + Duration::from_millis(ms)
    }

    #[test]
    fn an_idle_path_is_neither_probed_nor_taken_for_dead() {
        let at = clock();
        let mut outages = Outages::new(at(0));
        for ms in [1000, 2000, 3000] {
            assert!(!outages.start_probe(at(ms)) && !outages.is_down(at(ms)));
            outages.note_ack(at(ms), TRIP);
            assert!(!outages.ends_with(at(ms), Some(at(ms) - TRIP)));
        }
    }

    #[test]
    fn a_dead_path_is_probed_at_a_steady_rate_until_it_answers() {
        let at = clock();
        let mut outages = Outages::new(at(0));
        let probes = (0..9000).step_by(50).filter(|&ms| outages.start_probe(at(ms))).count();
        assert_eq!(probes, 79);
        assert!(outages.is_down(at(9000)) && outages.is_probing);
        outages.note_sent();
        assert!(!outages.is_probing);

        outages.note_ack(at(9000), TRIP);
        assert!(!outages.is_down(at(9000)));
        assert!(outages.ends_with(at(9000), Some(at(100))) && !outages.ends_with(at(9000), None));
        assert!(outages.predates_outage_end(at(8990)) && !outages.predates_outage_end(at(9000)));
    }

    #[test]
    fn probes_go_on_after_an_outage_until_a_new_packet_is_acknowledged() {
        let at = clock();
        let mut outages = Outages::new(at(0));
        outages.note_ack(at(4000), TRIP);
        assert!(outages.ends_with(at(4000), Some(at(0))));
        assert!(outages.start_probe(at(4010)) && outages.is_probing);

        outages.note_ack(at(4060), TRIP);
        assert!(!outages.ends_with(at(4060), Some(at(4010))));
        assert!(!outages.start_probe(at(4200)));
    }
}
