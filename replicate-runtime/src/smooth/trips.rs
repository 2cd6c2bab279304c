//! The round trip, measured in the handshake and then by probes that the server sends back.
//!
//! Only a client that begins frames probes, so no other pays for it. All times are in seconds.

use std::collections::VecDeque;

use crate::deliver::Letter;
use crate::wire::{Label, Topic};

const PROBE_INTERVAL: f64 = 1.0;
/// The shortest of this many counts, since the clock goes by the fastest packets.
const SAMPLES: usize = 8;
/// A slower handshake is put down to loss.
const LONGEST_HANDSHAKE_TRIP: f64 = 0.5;
/// An older probe is damaged.
const LONGEST_TRIP: f64 = 60.0;

/// The milliseconds since the welcome, which wrap.
#[derive(Clone, Copy)]
pub(crate) struct Probe(u32);

impl Probe {
    fn at(now: f64) -> Self {
        Self((now * 1000.0) as u64 as u32)
    }

    pub fn read(bytes: &[u8], reliable: bool) -> Option<Self> {
        bytes.try_into().ok().filter(|_| !reliable).map(|bytes| Self(u32::from_le_bytes(bytes)))
    }

    pub fn letter(self) -> Letter {
        let label = Label { topic: Topic::Clock, tick: 0 };
        Letter { label, bytes: self.0.to_le_bytes().into(), reliable: false }
    }
}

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

    /// The next probe, if it is due.
    pub fn probe(&mut self, now: f64) -> Option<Probe> {
        (now - self.last_probe >= PROBE_INTERVAL).then(|| {
            self.last_probe = now;
            Probe::at(now)
        })
    }

    pub fn take_echo(&mut self, probe: Probe, now: f64) {
        let trip = f64::from(Probe::at(now).0.wrapping_sub(probe.0)) / 1000.0;
        if trip <= LONGEST_TRIP {
            self.add(trip);
        }
    }
}
