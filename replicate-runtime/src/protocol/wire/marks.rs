//! What the server tells a client about an object's motion, apart from its values.

use super::bits::{BitReader, BitWriter};
use crate::base::error::PacketError;
use crate::model::declare::{CopyMode, Placement, TypeDescriptor};
use crate::model::row::{MARK_BITS, Row};

/// Sent in each update without a baseline, and only for a type that is smoothed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Marks {
    pub physics: bool,
    /// A count that wraps, and is 0 only before the first.
    pub teleports: u16,
    /// Set if it is not the type's.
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
        // A tick adds at most one, so only so long a gap can bring the count round again.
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
