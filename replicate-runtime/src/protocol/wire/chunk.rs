//! Packets of the reliable stream that carries updates larger than a packet.
//!
//! A message is its length and then its bytes, padded to whole chunks. Chunks have one size, so
//! lost ones can be regrouped when the packet size changes. A packet without chunks is a *cancel*,
//! which has the client drop a message that will not be completed.

use std::cmp::Ordering;
use std::ops::Range;

use super::bits::{BitReader, BitWriter};
use super::header::{Header, read_counter, write_counter};
use crate::base::error::PacketError;
use crate::base::limits::MAX_PACKET_SIZE;

pub(crate) const CHUNK_BYTES: usize = 128;
/// How many chunks may be sent past the first that the client lacks.
pub(crate) const CHUNK_WINDOW: u64 = 8192;
/// The bytes of the little-endian length that starts a message.
pub(crate) const LENGTH_BYTES: usize = 4;

pub(crate) type Chunk = [u8; CHUNK_BYTES];

/// Consecutive chunks, by their index in the stream.
#[derive(Clone, Copy)]
pub(crate) struct Chunks {
    pub first: u64,
    pub count: usize,
}

/// The body of a packet of the stream.
pub(crate) enum StreamPacket<'a> {
    /// Consecutive chunks, from the index `first`.
    Chunks { first: u64, chunks: &'a [Chunk] },
    /// The indices of the remaining chunks of a message that is to be dropped.
    Cancel(Range<u64>),
}

impl Chunks {
    const COUNT_BITS: u32 = 16;

    pub fn per_packet(packet_size: usize) -> usize {
        packet_size.saturating_sub(Header::BITS / 8 + 4) / CHUNK_BYTES
    }

    /// Writes what comes between the header and the chunks' bytes.
    pub fn write(self, out: &mut BitWriter) {
        write_counter(self.first, out);
        out.bits(self.count as u64, Self::COUNT_BITS);
    }

    /// Writes the body of a cancel, for a message that ends before the chunk `end`.
    pub fn write_cancel(self, end: u64, out: &mut BitWriter) {
        Self { count: 0, ..self }.write(out);
        out.bits(end - 1 - self.first, Self::COUNT_BITS);
    }

    /// Reads the rest of a packet, for a client that has every chunk before `next`.
    pub fn read<'a>(next: u64, input: &mut BitReader<'a>) -> Result<StreamPacket<'a>, PacketError> {
        let first = read_counter(next, input)?;
        let count = input.bits(Self::COUNT_BITS)?;
        // A cancelled message ends after its first unsent chunk, which can be just past the window.
        let extent = if count == 0 { input.bits(Self::COUNT_BITS)? } else { count };
        if first + extent > next + CHUNK_WINDOW
            || count as usize > Self::per_packet(MAX_PACKET_SIZE)
        {
            return Err(PacketError::OutOfBounds);
        }
        let bytes = input.rest();
        match bytes.len().cmp(&(count as usize * CHUNK_BYTES)) {
            Ordering::Less => Err(PacketError::Truncated),
            Ordering::Greater => Err(PacketError::TrailingBytes),
            Ordering::Equal if count == 0 => Ok(StreamPacket::Cancel(first..first + extent + 1)),
            Ordering::Equal => Ok(StreamPacket::Chunks { first, chunks: bytes.as_chunks().0 }),
        }
    }
}
