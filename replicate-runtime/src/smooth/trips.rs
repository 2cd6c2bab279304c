//! The round trip, measured in the handshake and then by probes that the server sends back.
//!
//! Only a client that begins frames probes, so no other pays for it. All times are in seconds.

use std::collections::VecDeque;

use super::Reading;
use crate::deliver::Letter;
use crate::wire::Topic;

/// The shortest of this many counts, since the clock goes by the fastest packets.
const SAMPLES: usize = 8;
/// A slower handshake is put down to loss.
const LONGEST_HANDSHAKE_TRIP: f64 = 0.5;
/// An older probe is damaged.
const LONGEST_TRIP: f64 = 60.0;

#[derive(Clone, Copy)]
pub(crate) struct Probe {
    /// The milliseconds since the welcome, which wrap.
    sent: u32,
    /// Set in the server's answer.
    pub(super) reading: Option<Reading>,
}

impl Probe {
    fn at(now: f64) -> Self {
        Self { sent: (now * 1000.0) as u64 as u32, reading: None }
    }

    pub fn answer(self, reading: Reading) -> Self {
        Self { reading: Some(reading), ..self }
    }

    pub fn read(bytes: &[u8], reliable: bool) -> Option<Self> {
        let (sent, rest) = bytes.split_first_chunk().filter(|_| !reliable)?;
        let reading = (!rest.is_empty()).then(|| rest.try_into()).transpose().ok()?;
        Some(Self { sent: u32::from_le_bytes(*sent), reading: reading.map(Reading::from_bytes) })
    }

    pub fn letter(self) -> Letter {
        let reading = self.reading.into_iter().flat_map(Reading::to_bytes);
        let bytes: Vec<_> = self.sent.to_le_bytes().into_iter().chain(reading).collect();
        Letter::new(Topic::Clock, &bytes, false)
    }

    /// The time since it was sent, unless it is damaged.
    pub(super) fn trip(self, now: f64) -> Option<f64> {
        let trip = f64::from(Self::at(now).sent.wrapping_sub(self.sent)) / 1000.0;
        (trip <= LONGEST_TRIP).then_some(trip)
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

    /// The next probe, if `interval` has passed since the last.
    pub fn probe(&mut self, now: f64, interval: f64) -> Option<Probe> {
        (now - self.last_probe >= interval).then(|| {
            self.last_probe = now;
            Probe::at(now)
        })
    }
}
