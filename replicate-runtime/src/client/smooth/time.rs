//! The time on the server's clock, from its welcome and its answers to probes.
//!
//! A reading was made between the question and the answer. That bounds the offset between the two
//! clocks from both sides. All times here are in seconds.

use std::collections::VecDeque;

use super::clock::{BREAK, SLEW};
use crate::protocol::wire::Reading;

const READINGS: usize = 8;
/// An older report of the tick length may be of a rate that has changed since.
const TICK_LENGTH_LIFE: f64 = 30.0;

#[derive(Default)]
pub(super) struct ServerTime {
    /// For each recent reading, the least that the server's clock can be ahead of the client's.
    offsets: VecDeque<f64>,
    /// The offset in the last frame.
    shown: Option<f64>,
    /// The tick length that was reported last, and when.
    tick_length: Option<(f64, f64)>,
}

impl ServerTime {
    pub fn add(&mut self, reading: Reading, asked: f64, answered: f64) {
        let time = reading.micros as f64 / 1e6;
        // Those that this one contradicts are from before the server's clock stood still.
        self.offsets.retain(|&offset| offset <= time - asked);
        if self.offsets.len() == READINGS {
            self.offsets.pop_front();
        }
        self.offsets.push_back(time - answered);
        if reading.tick_nanos != 0 {
            self.tick_length = Some((f64::from(reading.tick_nanos) / 1e9, answered));
        }
    }

    pub fn tick_length(&self, now: f64) -> Option<f64> {
        self.tick_length.filter(|(_, since)| now - since < TICK_LENGTH_LIFE).map(|each| each.0)
    }

    /// The server's time in a frame that comes `elapsed` after the last.
    pub fn advance(&mut self, now: f64, elapsed: f64, latency: f64) -> f64 {
        let wanted = self.offsets.iter().copied().fold(f64::MIN, f64::max) + latency;
        let shown = self.shown.filter(|shown| (wanted - shown).abs() < BREAK);
        let eased = |shown: f64| shown + (wanted - shown).clamp(-SLEW * elapsed, SLEW * elapsed);
        now + *self.shown.insert(shown.map_or(wanted, eased))
    }
}
