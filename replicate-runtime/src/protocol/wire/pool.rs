//! What the server tells a client about a pool, in reliable messages.

use super::bits::{BitReader, BitWriter, at_most};
use crate::base::error::PacketError;

pub(crate) enum PoolNotice {
    /// This many lives were left out.
    Missed(u64),
    /// These pool slots have left the pool. They are in order.
    Trimmed(Vec<u32>),
}

impl PoolNotice {
    pub const MAX_POOL_SLOTS: usize = 256;

    pub fn write(&self, object_type: usize) -> BitWriter {
        let mut out = BitWriter::default();
        out.small(object_type as u64);
        out.flag(matches!(self, Self::Missed(_)));
        match self {
            Self::Missed(count) => out.bits(*count, 64),
            Self::Trimmed(pool_slots) => {
                out.small(pool_slots.len() as u64);
                let mut last = 0;
                for &pool_slot in pool_slots {
                    out.small((pool_slot - std::mem::replace(&mut last, pool_slot)).into());
                }
            }
        }
        out
    }

    /// Returns a notice with the type that it is about, which is below `types`.
    pub fn read(bytes: &[u8], types: usize) -> Result<(usize, Self), PacketError> {
        let input = &mut BitReader::new(bytes);
        let last_type = types.checked_sub(1).ok_or(PacketError::OutOfBounds)?;
        let object_type = input.small(last_type as u64)? as usize;
        let notice = if input.flag()? {
            Self::Missed(input.bits(64)?)
        } else {
            let (count, mut last) = (input.small(Self::MAX_POOL_SLOTS as u64)?, 0);
            let pool_slot = |_| {
                last = at_most(last + input.small(u32::MAX.into())?, u32::MAX.into())?;
                Ok(last as u32)
            };
            Self::Trimmed((0..count).map(pool_slot).collect::<Result<_, PacketError>>()?)
        };
        input.finish().map(|()| (object_type, notice))
    }
}
