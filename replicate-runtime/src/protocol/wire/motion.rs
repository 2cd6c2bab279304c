//! What an update says about a smoothed object's motion, apart from its values.

use super::bits::{BitReader, BitWriter};
use crate::base::error::PacketError;
use crate::model::declare::{CopyMode, Placement, TypeDescriptor};
use crate::model::row::{MARK_BITS, Row};

/// How a client is to smooth an object. Each update without a baseline has this, if the type is
/// smoothed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Marks {
    pub physics: bool,
    /// A count that wraps, and is 0 only before the first teleport.
    pub teleports: u16,
    /// Set if the object's rate differs from its type's.
    pub rate: Option<Rate>,
}

impl Marks {
    /// More than the ticks for which a connection outlasts the loss of every packet.
    const MAX_TELEPORTS: u16 = (1 << (MARK_BITS - 1)) - 1;

    /// The count that follows one more teleport.
    pub fn next_teleport(count: u16) -> u16 {
        count % Self::MAX_TELEPORTS + 1
    }

    pub fn of(row: Row<'_>) -> Self {
        Self { physics: row.marks() & 1 == 1, teleports: (row.marks() >> 1) as u16, rate: None }
    }

    pub fn stored(self) -> u32 {
        u32::from(self.teleports) << 1 | u32::from(self.physics)
    }

    /// Whether the object may have teleported between two versions.
    pub fn is_jump(from: Row<'_>, to: Row<'_>) -> bool {
        let counts = [from, to].map(|row| Self::of(row).teleports);
        // A tick adds at most one teleport, so only a gap this long can wrap the count.
        let may_have_wrapped = to.tick() - from.tick() >= Self::MAX_TELEPORTS.into();
        counts[0] != counts[1] || may_have_wrapped && counts[1] != 0
    }

    pub fn write(self, out: &mut BitWriter) {
        out.flag(self.physics);
        out.small(self.teleports.into());
        out.flag(self.rate.is_some());
        if let Some(Rate { hertz, ticks, is_manual }) = self.rate {
            out.flag(is_manual);
            match out.flag(hertz != 0) {
                true => out.bits(hertz.into(), 32),
                false => out.small((ticks - 1).into()),
            }
        }
    }

    pub fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        let (physics, teleports) = (input.flag()?, input.small(Self::MAX_TELEPORTS.into())? as u16);
        let rate = input.flag()?.then(|| Rate::read(input)).transpose()?;
        Ok(Self { physics, teleports, rate })
    }
}

/// How often the server publishes an object's changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rate {
    /// The bits of its `update_hz`, or 0 if it has none.
    hertz: u32,
    /// Without an `update_hz`, the ticks from one turn to the next.
    ticks: u32,
    /// Whether it also waits for the game to ask for a copy.
    pub is_manual: bool,
}

impl Rate {
    pub fn new(update_hz: Option<f32>, ticks: u32, is_manual: bool) -> Self {
        let ticks = if update_hz.is_some() { 1 } else { ticks };
        Self { hertz: update_hz.map_or(0, f32::to_bits), ticks, is_manual }
    }

    pub fn declared(descriptor: &TypeDescriptor) -> Self {
        Self::new(descriptor.update_hz(), 1, descriptor.copy_mode() == CopyMode::Manual)
    }

    /// The mean ticks from one turn to the next. `period` is a tick's length in seconds.
    pub fn interval(self, period: f64) -> f64 {
        match self.hertz {
            0 => self.ticks.into(),
            bits => (1.0 / (f64::from(f32::from_bits(bits)) * period)).max(1.0),
        }
    }

    fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        let is_manual = input.flag()?;
        if !input.flag()? {
            return Ok(Self::new(None, input.small((u32::MAX - 1).into())? as u32 + 1, is_manual));
        }
        let hertz = f32::from_bits(input.bits(32)? as u32);
        Placement::check_update_hz(hertz).or(Err(PacketError::OutOfBounds))?;
        Ok(Self::new(Some(hertz), 1, is_manual))
    }
}

/// Lags are in 32nds of a tick, and spans and latencies in halves.
const LAG_FRACTION_BITS: u32 = 5;
const LAG_UNIT: f64 = 1.0 / (1 << LAG_FRACTION_BITS) as f64;
const COARSE_UNIT: f64 = 0.5;
const MAX_LAG: u32 = (1 << 13) - 1;
const MAX_SPAN: u32 = (1 << 9) - 1;
const MAX_LATENCY: u32 = (1 << 7) - 1;

/// When a client wrote the values of an update. The methods take and return ticks.
///
/// Writes reach the server unevenly, so the ticks in which it publishes them would distort the
/// motion. Each update of a smoothed type that clients can write therefore has a timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timing {
    lag: u32,
    span: u32,
    latency: u32,
    /// Flips with each new writer.
    pub writer: bool,
}

impl Timing {
    /// Rounds each time to its unit, and clamps it to what the wire can carry.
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

    /// How long the object had been moving before the write, since its last update or rest.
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

    /// The word that a row stores. It is 0 only for `None`, since a span is never 0.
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
