//! When a client wrote the values of an update.
//!
//! Writes reach the server unevenly, so the ticks in which it publishes them would distort the
//! motion. Each update of a smoothed type that clients can write says when its values were written.

use super::bits::{BitReader, BitWriter};
use crate::base::error::PacketError;
use crate::model::row::Row;

/// Lags are in 32nds of a tick, and spans and latencies in halves.
const LAG_FRACTION_BITS: u32 = 5;
const LAG_UNIT: f64 = 1.0 / (1 << LAG_FRACTION_BITS) as f64;
const COARSE_UNIT: f64 = 0.5;
const MAX_LAG: u32 = (1 << 13) - 1;
const MAX_SPAN: u32 = (1 << 9) - 1;
const MAX_LATENCY: u32 = (1 << 7) - 1;

/// Its methods take and give ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timing {
    lag: u32,
    span: u32,
    latency: u32,
    /// Flips with each new writer.
    pub writer: bool,
}

impl Timing {
    /// Whether a type's updates have room for one.
    pub fn new(lag: f64, span: f64, latency: f64, writer: bool) -> Self {
        Self {
            lag: ((lag / LAG_UNIT).round() as u32).min(MAX_LAG),
            // Rounding must not make it shorter than the gap that it stands for.
            span: ((span / COARSE_UNIT).ceil() as u32).clamp(1, MAX_SPAN),
            latency: ((latency / COARSE_UNIT).round() as u32).min(MAX_LATENCY),
            writer,
        }
    }

    /// The nearest lag that a timing can hold.
    pub fn round_lag(lag: f64) -> f64 {
        Self::new(lag, 0.0, 0.0, false).lag()
    }

    /// How long before the update's tick the write would have reached the server, had it been as
    /// quick as the writer's quickest.
    pub fn lag(self) -> f64 {
        f64::from(self.lag) * LAG_UNIT
    }

    /// For how long before that the object had been moving, since its last update or rest.
    pub fn span(self) -> f64 {
        f64::from(self.span) * COARSE_UNIT
    }

    /// How long the writer's packets take to the server.
    pub fn latency(self) -> f64 {
        f64::from(self.latency) * COARSE_UNIT
    }

    /// The same write, in an update that many ticks later.
    pub fn later(self, ticks: u64) -> Self {
        let added = (ticks.min(MAX_LAG.into()) as u32) << LAG_FRACTION_BITS;
        Self { lag: (self.lag + added).min(MAX_LAG), ..self }
    }

    pub fn write(timing: Option<Self>, out: &mut BitWriter) {
        out.flag(timing.is_some());
        if let Some(Self { lag, span, latency, writer }) = timing {
            out.small((lag >> LAG_FRACTION_BITS).into());
            out.bits((lag % (1 << LAG_FRACTION_BITS)).into(), LAG_FRACTION_BITS);
            out.small((span - 1).into());
            out.small(latency.into());
            out.flag(writer);
        }
    }

    pub fn read(input: &mut BitReader<'_>) -> Result<Option<Self>, PacketError> {
        if !input.flag()? {
            return Ok(None);
        }
        let ticks = input.small((MAX_LAG >> LAG_FRACTION_BITS).into())?;
        let lag = (ticks << LAG_FRACTION_BITS | input.bits(LAG_FRACTION_BITS)?) as u32;
        let span = input.small((MAX_SPAN - 1).into())? as u32 + 1;
        let latency = input.small(MAX_LATENCY.into())? as u32;
        Ok(Some(Self { lag, span, latency, writer: input.flag()? }))
    }

    /// The word that a version keeps. It is 0 only for `None`, since no span is.
    pub fn stored(timing: Option<Self>) -> u32 {
        timing.map_or(0, |Self { lag, span, latency, writer }| {
            lag | span << 13 | latency << 22 | u32::from(writer) << 29
        })
    }

    /// `None` if the server wrote the version's values.
    pub fn of(row: Row<'_>) -> Option<Self> {
        Self::restore(row.timing())
    }

    fn restore(word: u32) -> Option<Self> {
        (word != 0).then_some(Self {
            lag: word & MAX_LAG,
            span: word >> 13 & MAX_SPAN,
            latency: word >> 22 & MAX_LATENCY,
            writer: word >> 29 == 1,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timing_survives_the_wire_and_a_row_at_its_limits() {
        let timings = [0.0, 1.3, f64::INFINITY].map(|n| Some(Timing::new(n, n, n, n > 1.0)));
        for timing in timings.into_iter().chain([None]) {
            let mut out = BitWriter::default();
            Timing::write(timing, &mut out);
            assert_eq!(Timing::read(&mut BitReader::new(out.finish())), Ok(timing));
            assert_eq!(Timing::restore(Timing::stored(timing)), timing);
        }
    }
}
