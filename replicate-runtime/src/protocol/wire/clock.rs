//! The times that the two ends tell each other.

use std::time::Duration;

use super::message::{Message, Topic};

/// What the server says of its clock.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub micros: u64,
    /// A tick's length, or 0 if it is not known yet.
    pub tick_nanos: u32,
}

impl Reading {
    pub const BYTES: usize = 12;

    pub fn new(now: Duration, tick_length: Option<Duration>) -> Self {
        let tick_nanos = tick_length.and_then(|length| length.as_nanos().try_into().ok());
        let micros = now.as_micros().try_into().unwrap_or(u64::MAX);
        Self { micros, tick_nanos: tick_nanos.unwrap_or(0) }
    }

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let all = u128::from(self.micros) | u128::from(self.tick_nanos) << 64;
        std::array::from_fn(|index| all.to_le_bytes()[index])
    }

    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let all = bytes.iter().rev().fold(0, |all, &byte| all << 8 | u128::from(byte));
        Self { micros: all as u64, tick_nanos: (all >> 64) as u32 }
    }
}

/// In seconds. A probe that claims to be older than this is corrupt.
const LONGEST_TRIP: f64 = 60.0;

/// A client's request for the server's time, or the answer. It also measures the round trip.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    /// The milliseconds since the welcome, which wrap.
    sent: u32,
    /// Set in the server's answer.
    pub reading: Option<Reading>,
}

impl Probe {
    pub fn at(now: f64) -> Self {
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

    pub fn message(self) -> Message {
        let reading = self.reading.into_iter().flat_map(Reading::to_bytes);
        let bytes: Vec<_> = self.sent.to_le_bytes().into_iter().chain(reading).collect();
        Message::new(Topic::Clock, &bytes, false)
    }

    /// The seconds since the probe was sent, or `None` if it is corrupt.
    pub fn trip(self, now: f64) -> Option<f64> {
        let trip = f64::from(Self::at(now).sent.wrapping_sub(self.sent)) / 1000.0;
        (trip <= LONGEST_TRIP).then_some(trip)
    }
}

/// A time on a writing client's clock, in quarters of a millisecond. It wraps after about four
/// minutes.
#[derive(Clone, Copy, Default)]
pub(crate) struct WriterTime(pub u32);

impl WriterTime {
    pub const BITS: u32 = 20;
    pub const UNIT: Duration = Duration::from_micros(250);

    pub fn new(time: Duration) -> Self {
        Self::wrapped((time.as_nanos() / Self::UNIT.as_nanos()) as u32)
    }

    pub fn wrapped(units: u32) -> Self {
        Self(units % (1 << Self::BITS))
    }

    pub fn minus(self, other: Self) -> Self {
        Self::wrapped(self.0.wrapping_sub(other.0))
    }

    /// Reads a result of `minus` as a duration, or `None` if it is negative.
    pub fn positive(self) -> Option<Duration> {
        (self.0 < 1 << (Self::BITS - 1)).then(|| Self::UNIT * self.0)
    }
}
