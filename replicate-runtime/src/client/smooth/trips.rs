//! The round trip, measured in the handshake and then by probes that the server sends back.
//!
//! Only a client that begins frames probes, so no other pays for it. All times are in seconds.

use std::collections::VecDeque;

use crate::protocol::wire::Probe;

/// The shortest of this many counts, since the clock goes by the fastest packets.
const SAMPLES: usize = 8;
/// A slower handshake is put down to loss.
const LONGEST_HANDSHAKE_TRIP: f64 = 0.5;

pub(super) struct Trips {
    /// Oldest first, and never empty.
    samples: VecDeque<f64>,
    last_probe: f64,
}

impl Trips {
    pub fn new(handshake: f64) -> Self {
        Self { samples: [handshake.min(LONGEST_HANDSHAKE_TRIP)].into(), last_probe: 0.0 }
    }

    pub fn shortest(&self) -> f64 {
        self.samples.iter().copied().fold(f64::INFINITY, f64::min)
    }

    pub fn add(&mut self, trip: f64) {
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(trip);
    }

    /// The next probe, if `interval` has passed since the last.
    pub fn probe(&mut self, now: f64, interval: f64) -> Option<Probe> {
        (now - self.last_probe >= interval).then(|| {
            self.last_probe = now;
            Probe::at(now)
        })
    }
}
