//! The receiving end of the reliable stream.

use std::collections::BTreeMap;

use crate::Schema;
use crate::diff::MAX_SUBOBJECTS;
use crate::wire::{CHUNK_BYTES, Chunk, LENGTH_BYTES, PacketError};

/// Enough for a whole family with its starting state, and for as many that have just ended.
const MAX_UPDATES: usize = 4 * (MAX_SUBOBJECTS + 1);

const MAX_FAMILY_BYTES: usize = 256 << 20;

/// It grows only by the bytes that arrive: at most a window of early chunks, and one message.
pub(crate) struct Reassembly {
    /// The first chunk that is missing.
    next: u64,
    early: BTreeMap<u64, Chunk>,
    /// The message so far, with its length.
    message: Vec<u8>,
    max_len: usize,
}

impl Reassembly {
    pub fn new(schema: &Schema, first_chunk: u64) -> Self {
        // Generous: each word could be a name with its text, and each property has its flags.
        let size = |layout: &crate::schema::Layout| {
            let per_word = if layout.has_names { 16 + crate::Name::MAX_LEN } else { 8 };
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
            max_len: largest.saturating_mul(MAX_UPDATES).min(MAX_FAMILY_BYTES).max(largest),
        }
    }

    pub fn next(&self) -> u64 {
        self.next
    }

    pub fn insert(&mut self, index: u64, chunk: &Chunk) {
        if index >= self.next {
            self.early.insert(index, *chunk);
        }
    }

    /// The next message, if it is whole. It is an error for one to claim more than any update takes.
    pub fn pop(&mut self) -> Result<Option<Vec<u8>>, PacketError> {
        while let Some(chunk) = self.early.remove(&self.next) {
            self.next += 1;
            self.message.extend_from_slice(&chunk);
            let len =
                self.message.first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes)) as usize;
            if len > self.max_len {
                return Err(PacketError::OutOfBounds);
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
