//! The sending end of the reliable stream, which carries updates larger than a packet.

use std::collections::{BTreeSet, VecDeque};

use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::protocol::wire::{CHUNK_BYTES, CHUNK_WINDOW, Chunk, Chunks};
use crate::server::tracking::{Fate, SentUpdate};

/// Longer than a slow round trip, at a usual tick rate.
const RECENT_TICKS: u64 = 64;

/// The update of an object or a family, frozen until the client has all of it.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub sent_updates: Vec<SentUpdate>,
    pub tick: u64,
    /// The objects whose values it carries.
    pub contents: Vec<Carried>,
}

/// One object's part in a snapshot, which goes on only while the connection may have it.
pub(crate) struct Carried {
    pub id: ObjectId,
    pub is_spawn: bool,
    /// The properties in it that have conditions.
    pub conditional: PropertySet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Wanted,
    /// No more of its bytes are sent. Those that have been may yet prove to be all.
    Withdrawn,
    /// The client has been told to drop it, which it does unless it has applied it already.
    Cancel,
}

struct Entry {
    snapshot: Snapshot,
    /// The chunk after its last.
    end: u64,
    stage: Stage,
}

/// What one packet does for some chunks.
pub(crate) enum Load {
    Bytes,
    /// It has the client drop their message, which ends before this chunk.
    Cancel {
        end: u64,
    },
}

/// It holds the window's worth of chunks and at most one snapshot more.
#[derive(Default)]
pub(crate) struct Stream {
    /// From the first that is not acknowledged, each with whether it is.
    chunks: VecDeque<(Chunk, bool)>,
    first: u64,
    first_unsent: u64,
    lost: BTreeSet<u64>,
    entries: VecDeque<Entry>,
    /// The tick in which the last chunks to arrive were sent.
    delivered_tick: Option<u64>,
}

impl Stream {
    pub fn starting_at(first: u64) -> Self {
        Self { first, first_unsent: first, ..Self::default() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// The chunk after the last.
    pub fn end(&self) -> u64 {
        self.first + self.chunks.len() as u64
    }

    /// Whether `next` has nothing left to give but is held back by nothing either. A snapshot is
    /// taken no earlier, so that it is as fresh as can be.
    pub fn wants_more(&self, chunks_per_packet: usize) -> bool {
        let unsent = self.end() - self.first_unsent;
        unsent < chunks_per_packet as u64 && (self.chunks.len() as u64) < CHUNK_WINDOW
    }

    pub fn push(&mut self, snapshot: Snapshot, message: &[u8]) {
        let length = (message.len() as u32).to_le_bytes();
        let (head, rest) = message.split_at(message.len().min(CHUNK_BYTES - length.len()));
        let first = [&length, head].concat();
        for bytes in std::iter::once(&first[..]).chain(rest.chunks(CHUNK_BYTES)) {
            let mut chunk = [0; CHUNK_BYTES];
            chunk[..bytes.len()].copy_from_slice(bytes);
            self.chunks.push_back((chunk, false));
        }
        self.entries.push_back(Entry { snapshot, end: self.end(), stage: Stage::Wanted });
    }

    /// Sends no further byte of some snapshots.
    pub fn withdraw(&mut self, is_withdrawn: impl Fn(&Snapshot) -> bool) {
        for entry in self.entries.iter_mut().filter(|entry| entry.stage == Stage::Wanted) {
            if is_withdrawn(&entry.snapshot) {
                entry.stage = Stage::Withdrawn;
            }
        }
        // Only the last can reach past the window. One unsent chunk stays, for a cancellation to stand on.
        let start = self.entries.iter().nth_back(1).map_or(self.first, |entry| entry.end);
        if let Some(last) = self.entries.back_mut().filter(|last| last.stage == Stage::Withdrawn) {
            last.end = last.end.min(self.first_unsent.max(start) + 1);
            self.chunks.truncate((last.end - self.first) as usize);
        }
    }

    /// Whether `next` has something to give.
    pub fn has_next(&self) -> bool {
        !self.lost.is_empty() || self.has_unsent()
    }

    /// Whether it waits for room, or the client has lately taken some of it.
    pub fn is_progressing(&self, tick: u64) -> bool {
        self.has_unsent() || self.delivered_tick.is_some_and(|sent| tick - sent <= RECENT_TICKS)
    }

    /// Whether chunks wait to be sent for the first time, and not for the client.
    fn has_unsent(&self) -> bool {
        self.first_unsent < self.end().min(self.first + CHUNK_WINDOW)
    }

    /// The chunks to send now, lost ones first. No more than `max` have their bytes sent.
    pub fn next(&mut self, max: usize) -> Option<(Chunks, Load)> {
        let lost = self.lost.first().copied();
        let first = lost.or(self.has_unsent().then_some(self.first_unsent))?;
        let place = self.entries.partition_point(|entry| entry.end <= first);
        let (end, load) = if self.entries[place].stage == Stage::Wanted {
            let wanted = self.entries.range(place..).take(max);
            let last = wanted.take_while(|entry| entry.stage == Stage::Wanted).last()?;
            (last.end.min(first + max as u64), Load::Bytes)
        } else {
            let entry = &mut self.entries[place];
            entry.stage = Stage::Cancel;
            (entry.end, Load::Cancel { end: entry.end })
        };
        let count = if lost.is_some() {
            (first..end).take_while(|index| self.lost.remove(index)).count()
        } else {
            self.first_unsent = end.min(self.first + CHUNK_WINDOW);
            (self.first_unsent - first) as usize
        };
        Some((Chunks { first, count }, load))
    }

    pub fn bytes(&self, chunks: Chunks) -> impl Iterator<Item = &Chunk> {
        let start = (chunks.first - self.first) as usize;
        self.chunks.range(start..start + chunks.count).map(|(chunk, _)| chunk)
    }

    /// Each chunk is in at most one unresolved packet, so these are still held.
    pub fn resolve(&mut self, chunks: Chunks, fate: Fate) {
        if !fate.delivered {
            return self.lost.extend((chunks.first..).take(chunks.count));
        }
        self.delivered_tick = Some(fate.tick);
        let start = (chunks.first - self.first) as usize;
        self.chunks.range_mut(start..start + chunks.count).for_each(|(_, acked)| *acked = true);
        while self.chunks.pop_front_if(|(_, acked)| *acked).is_some() {
            self.first += 1;
        }
        if self.chunks.is_empty() {
            self.chunks.shrink_to(64);
        }
    }

    /// The updates in the snapshots that are on their way, each with its tick.
    pub fn unresolved(&self) -> impl Iterator<Item = (u64, &SentUpdate)> {
        self.entries.iter().flat_map(|Entry { snapshot, .. }| {
            snapshot.sent_updates.iter().map(|sent| (snapshot.tick, sent))
        })
    }

    /// The next snapshot that the client is done with, and whether it is known to have applied it.
    pub fn pop_resolved(&mut self) -> Option<(Snapshot, bool)> {
        let entry = self.entries.pop_front_if(|entry| entry.end <= self.first)?;
        Some((entry.snapshot, entry.stage != Stage::Cancel))
    }
}
