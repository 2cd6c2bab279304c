//! An object's id, as messages carry it.

use super::bits::{BitReader, BitWriter};
use crate::base::error::PacketError;
use crate::base::id::ObjectId;

impl ObjectId {
    pub(crate) fn write(self, out: &mut BitWriter) {
        out.sized(self.index.into(), 32);
        out.small(self.generation.into());
    }

    pub(crate) fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        Ok(Self {
            index: input.sized(32)? as u32,
            generation: input.small(u32::MAX.into())? as u32,
        })
    }
}
