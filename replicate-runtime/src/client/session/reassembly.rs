//! Reassembles the snapshots that are too large for one packet.
//!
//! The server sends each snapshot as a message in a reliable stream of equal chunks. Chunks may
//! arrive in any order and more than once. Messages come out whole, in order and once each.

use std::collections::BTreeMap;

use crate::base::error::PacketError;
use crate::base::limits::MAX_SUBOBJECTS;
use crate::model::layout::Layout;
use crate::model::value::Name;
use crate::protocol::wire::{CHUNK_BYTES, Chunk, LENGTH_BYTES, StreamPacket};
use crate::schema::Schema;

/// The most updates in a snapshot: a whole family with its initial state, and as many members
/// again that have just ended.
const MAX_UPDATES: usize = 4 * (MAX_SUBOBJECTS + 1);
const MAX_FAMILY_BYTES: usize = 256 << 20;

/// Why the stream cannot go on.
#[derive(Debug, PartialEq)]
pub(super) enum BrokenStream {
    Corrupt(PacketError),
    /// The schema's bounds allow a message of this length, but it is past the client's limit.
    TooLarge,
}

impl From<PacketError> for BrokenStream {
    fn from(error: PacketError) -> Self {
        Self::Corrupt(error)
    }
}

/// What has arrived for one position in the stream.
enum Piece {
    Bytes(Chunk),
    /// The server has cancelled the message. The next one starts at `end`.
    Cancel {
        end: u64,
    },
}

/// Its memory grows only by the bytes that arrive: at most a window of early chunks, and one
/// message. A claimed length allocates nothing.
pub(super) struct Reassembly {
    /// The first chunk that is missing.
    pub next: u64,
    /// What has arrived for `next` and later positions.
    early: BTreeMap<u64, Piece>,
    /// The message so far, including its length prefix.
    message: Vec<u8>,
    /// The longest message that the schema's bounds allow.
    possible_len: usize,
    /// The longest message that the client accepts.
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

    /// A cancellation replaces bytes, since the server sends nothing more for the positions that it
    /// covers.
    pub fn insert(&mut self, packet: StreamPacket<'_>) {
        match packet {
            StreamPacket::Chunks { first, chunks } => {
                for (index, chunk) in (first..).zip(chunks).filter(|new| new.0 >= self.next) {
                    self.early.entry(index).or_insert(Piece::Bytes(*chunk));
                }
            }
            StreamPacket::Cancel(range) if range.end > self.next => {
                self.early.insert(range.start.max(self.next), Piece::Cancel { end: range.end });
            }
            StreamPacket::Cancel(_) => {}
        }
    }

    /// The next message, if it is whole. One that is too long is refused at its first chunk.
    pub fn pop(&mut self) -> Result<Option<Vec<u8>>, BrokenStream> {
        debug_assert!(self.early.first_key_value().is_none_or(|(&first, _)| first >= self.next));
        while let Some(piece) = self.early.remove(&self.next) {
            let chunk = match piece {
                Piece::Bytes(chunk) => chunk,
                Piece::Cancel { end } => {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn reassembly() -> Reassembly {
        let (early, message) = Default::default();
        Reassembly { next: 0, early, message, possible_len: 2000, max_len: 1000 }
    }

    fn chunks_of(message: &[u8]) -> Vec<Chunk> {
        let mut bytes = [&(message.len() as u32).to_le_bytes(), message].concat();
        bytes.resize(bytes.len().next_multiple_of(CHUNK_BYTES), 0);
        bytes.as_chunks().0.to_vec()
    }

    fn insert(reassembly: &mut Reassembly, first: usize, chunks: &[Chunk]) {
        reassembly.insert(StreamPacket::Chunks { first: first as u64, chunks });
    }

    #[test]
    fn shuffled_and_repeated_chunks_give_each_message_once_and_in_order() {
        let exact = CHUNK_BYTES - LENGTH_BYTES;
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let sent = [0, 1, exact, exact + 1, 1000, 300]
                .map(|len| (0..len).map(|_| rng.u8(..)).collect::<Vec<_>>());
            let stream: Vec<_> = sent.iter().flat_map(|message| chunks_of(message)).collect();
            let mut order: Vec<_> = (0..stream.len()).chain(0..stream.len()).collect();
            rng.shuffle(&mut order);

            let (mut reassembly, mut received) = (reassembly(), Vec::new());
            for at in order {
                insert(&mut reassembly, at, &stream[at..=at]);
                received.extend(std::iter::from_fn(|| reassembly.pop().unwrap()));
            }
            assert_eq!(received, sent);
            assert_eq!(reassembly.next, stream.len() as u64);
            assert!(reassembly.early.is_empty());
        }
    }

    #[test]
    fn a_cancelled_message_is_dropped_and_the_next_arrives() {
        let (cancelled, mut reassembly) = (chunks_of(&[1; 500]), reassembly());
        insert(&mut reassembly, 0, &cancelled[..2]);
        insert(&mut reassembly, 3, &cancelled[3..]);
        insert(&mut reassembly, 4, &chunks_of(b"next"));
        assert_eq!(reassembly.pop(), Ok(None));

        // The server has not heard that chunk 1 arrived.
        reassembly.insert(StreamPacket::Cancel(1..4));
        assert_eq!(reassembly.pop(), Ok(Some(b"next".to_vec())));
        assert!(reassembly.early.is_empty());
    }

    #[test]
    fn a_late_cancellation_does_not_touch_the_next_message() {
        let (second, mut reassembly) = (chunks_of(&[2; 200]), reassembly());
        insert(&mut reassembly, 0, &chunks_of(b"first"));
        insert(&mut reassembly, 1, &second[..1]);
        assert_eq!(reassembly.pop(), Ok(Some(b"first".to_vec())));
        assert_eq!(reassembly.pop(), Ok(None));

        reassembly.insert(StreamPacket::Cancel(0..1));
        insert(&mut reassembly, 2, &second[1..]);
        assert_eq!(reassembly.pop(), Ok(Some(vec![2; 200])));
    }

    #[test]
    fn a_message_that_is_too_long_is_refused_at_its_first_chunk() {
        let outcome = |len| {
            let mut reassembly = reassembly();
            insert(&mut reassembly, 0, &chunks_of(&vec![0; len])[..1]);
            reassembly.pop()
        };
        assert_eq!(outcome(1000), Ok(None));
        assert_eq!(outcome(1001), Err(BrokenStream::TooLarge));
        assert_eq!(outcome(2001), Err(BrokenStream::Corrupt(PacketError::OutOfBounds)));
    }
}
