//! The receiving end of the reliable stream.

use std::collections::BTreeMap;

use crate::base::error::PacketError;
use crate::base::limits::MAX_SUBOBJECTS;
use crate::model::layout::Layout;
use crate::model::value::Name;
use crate::protocol::wire::{CHUNK_BYTES, Chunk, LENGTH_BYTES, StreamPacket};
use crate::schema::Schema;

/// Enough for a whole family with its starting state, and for as many that have just ended.
const MAX_UPDATES: usize = 4 * (MAX_SUBOBJECTS + 1);
const MAX_FAMILY_BYTES: usize = 256 << 20;

/// Why the stream cannot go on.
pub(crate) enum BrokenStream {
    Corrupt(PacketError),
    /// A family of this schema can need that many bytes, but they are past the limit.
    TooLarge,
}

impl From<PacketError> for BrokenStream {
    fn from(error: PacketError) -> Self {
        Self::Corrupt(error)
    }
}

/// What has arrived for one place in the stream.
enum Piece {
    Bytes(Chunk),
    /// The message is dropped, and the next starts at `end`.
    Void {
        end: u64,
    },
}

/// It grows only by the bytes that arrive: at most a window of early chunks, and one message.
pub(crate) struct Reassembly {
    /// The first chunk that is missing.
    next: u64,
    early: BTreeMap<u64, Piece>,
    /// The message so far, with its length.
    message: Vec<u8>,
    /// The longest message that the schema's bounds allow.
    possible_len: usize,
    max_len: usize,
}

impl Reassembly {
    pub fn new(schema: &Schema, first_chunk: u64) -> Self {
        // Generous: each word could be a name with its text, and each property has its flags.
        let size = |layout: &Layout| {
            let per_word = if layout.naming.is_empty() { 8 } else { 16 + Name::MAX_LEN };
            (layout.max_words() + layout.properties.len()).saturating_mul(per_word)
        };
        let largest = schema
            .types()
            .iter()
            .map(|registered| size(&registered.layout))
            .max()
            .unwrap_or(0)
            .saturating_add(CHUNK_BYTES);
        Self {
            next: first_chunk,
            early: BTreeMap::new(),
            message: Vec::new(),
            possible_len: largest.saturating_mul(MAX_UPDATES),
            max_len: MAX_FAMILY_BYTES.max(largest),
        }
    }

    pub fn next(&self) -> u64 {
        self.next
    }

    /// A void outranks bytes, since the server sends nothing more for the places that it covers.
    pub fn insert(&mut self, packet: StreamPacket<'_>) {
        match packet {
            StreamPacket::Chunks { first, chunks } => {
                for (index, chunk) in (first..).zip(chunks).filter(|new| new.0 >= self.next) {
                    self.early.entry(index).or_insert(Piece::Bytes(*chunk));
                }
            }
            StreamPacket::Cancel(places) if places.end > self.next => {
                self.early.insert(places.start.max(self.next), Piece::Void { end: places.end });
            }
            StreamPacket::Cancel(_) => {}
        }
    }

    /// The next message, if it is whole. One that is too long is refused at its first chunk.
    pub fn pop(&mut self) -> Result<Option<Vec<u8>>, BrokenStream> {
        while let Some(piece) = self.early.remove(&self.next) {
            let chunk = match piece {
                Piece::Bytes(chunk) => chunk,
                Piece::Void { end } => {
                    (self.next, self.message) = (end, Vec::new());
                    self.early = self.early.split_off(&end);
                    continue;
                }
            };
            self.next += 1;
            self.message.extend_from_slice(&chunk);
            let len =
                self.message.first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes)) as usize;
            if len > self.possible_len {
                return Err(PacketError::OutOfBounds.into());
            }
            if len > self.max_len {
                return Err(BrokenStream::TooLarge);
            }
            if self.message.len() - LENGTH_BYTES >= len {
                let mut message = std::mem::take(&mut self.message);
                message.truncate(LENGTH_BYTES + len);
                message.drain(..LENGTH_BYTES);
                return Ok(Some(message));
            }
        }
        Ok(None)
    }
}
