//! The messages that say what a client's calls and messages wait for.

use super::bits::{BitReader, BitWriter};
use super::section::{Slots, read_objects};
use crate::base::error::PacketError;
use crate::base::id::{MAX_BLOCKS, ObjectId};

/// Some objects of a block. The wait ends once the client has an update of each from `tick` or
/// later.
#[derive(Clone, Copy)]
pub(crate) struct Awaited {
    pub block: usize,
    pub objects: u64,
    pub tick: u64,
}

impl Awaited {
    pub const MAX_IN_MESSAGE: usize = 256;
    const TICK_BITS: u32 = 55;

    /// Ticks are written as their distance from the newest, which is short.
    pub fn write(list: &[Self]) -> BitWriter {
        let mut out = BitWriter::default();
        let newest = list.iter().map(|awaited| awaited.tick).max().unwrap_or(0);
        out.small(list.len() as u64);
        out.sized(newest, Self::TICK_BITS);
        for awaited in list {
            out.small(awaited.block as u64);
            Slots::new(awaited.objects).write(&mut out);
            out.small(newest - awaited.tick);
        }
        out
    }

    pub fn read(bytes: &[u8]) -> Result<Vec<Self>, PacketError> {
        let input = &mut BitReader::new(bytes);
        let count = input.small(Self::MAX_IN_MESSAGE as u64)?;
        let newest = input.sized(Self::TICK_BITS)?;
        let one = |_| {
            let block = input.small(MAX_BLOCKS as u64 - 1)? as usize;
            Ok(Self { block, objects: read_objects(input)?, tick: newest - input.small(newest)? })
        };
        let list = (0..count).map(one).collect::<Result<_, PacketError>>()?;
        input.finish().map(|()| list)
    }
}

/// A message of [`Topic::Release`](super::Topic::Release).
pub(crate) fn write_release(id: ObjectId) -> BitWriter {
    let mut out = BitWriter::default();
    id.write(&mut out);
    out
}

pub(crate) fn read_release(bytes: &[u8]) -> Result<ObjectId, PacketError> {
    let input = &mut BitReader::new(bytes);
    let id = ObjectId::read(input)?;
    input.finish().map(|()| id)
}
