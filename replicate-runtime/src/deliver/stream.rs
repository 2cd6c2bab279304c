//! The sending end of the reliable stream, which carries updates larger than a packet.

use std::collections::{BTreeSet, VecDeque};

use super::Shipment;
use crate::wire::{CHUNK_BYTES, CHUNK_WINDOW, Chunk, Chunks};

/// The update of an object or a family, frozen until the client has all of it.
pub(crate) struct Snapshot {
    pub shipments: Vec<Shipment>,
    pub tick: u64,
    /// The names whose texts it carries.
    pub names: Vec<u32>,
}

/// It holds the window's worth of chunks and at most one snapshot more.
#[derive(Default)]
pub(crate) struct Stream {
    /// From the first that is not acknowledged, each with whether it is.
    chunks: VecDeque<(Chunk, bool)>,
    first: u64,
    first_unsent: u64,
    lost: BTreeSet<u64>,
    /// Each with the chunk after its last.
    snapshots: VecDeque<(Snapshot, u64)>,
}

impl Stream {
    pub fn starting_at(first: u64) -> Self {
        Self { first, first_unsent: first, ..Self::default() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    fn end(&self) -> u64 {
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
        self.snapshots.push_back((snapshot, self.end()));
    }

    /// Whether `next` has something to give.
    pub fn has_next(&self) -> bool {
        !self.lost.is_empty() || self.has_unsent()
    }

    /// Whether chunks wait to be sent for the first time, and not for the client.
    pub fn has_unsent(&self) -> bool {
        self.first_unsent < self.end().min(self.first + CHUNK_WINDOW)
    }

    /// Up to `max` chunks to send now, lost ones first.
    pub fn next(&mut self, max: usize) -> Option<Chunks> {
        if let Some(first) = self.lost.pop_first() {
            let more = (first + 1..).take(max - 1).take_while(|index| self.lost.remove(index));
            return Some(Chunks { first, count: 1 + more.count() });
        }
        let first = self.first_unsent;
        let count = max.min((self.end().min(self.first + CHUNK_WINDOW) - first) as usize);
        self.first_unsent += count as u64;
        (count > 0).then_some(Chunks { first, count })
    }

    pub fn bytes(&self, chunks: Chunks) -> impl Iterator<Item = &Chunk> {
        let start = (chunks.first - self.first) as usize;
        self.chunks.range(start..start + chunks.count).map(|(chunk, _)| chunk)
    }

    /// Each chunk is in at most one unresolved packet, so these are still held.
    pub fn resolve(&mut self, chunks: Chunks, delivered: bool) {
        if !delivered {
            return self.lost.extend((chunks.first..).take(chunks.count));
        }
        let start = (chunks.first - self.first) as usize;
        self.chunks.range_mut(start..start + chunks.count).for_each(|(_, acked)| *acked = true);
        while self.chunks.pop_front_if(|(_, acked)| *acked).is_some() {
            self.first += 1;
        }
        if self.chunks.is_empty() {
            self.chunks.shrink_to(64);
        }
    }

    /// The tick of the snapshot of an object of a view that is on its way, or 0.
    pub fn last_tick(&self, view: u32, object: u64) -> u64 {
        let mut snapshots = self.snapshots.iter().map(|entry| &entry.0);
        let has_it = |sent: &Shipment| sent.view == view && sent.objects == object;
        let found = snapshots.rfind(|snapshot| snapshot.shipments.iter().any(has_it));
        found.map_or(0, |snapshot| snapshot.tick)
    }

    /// The next snapshot that the client has whole, with all before it.
    pub fn pop_delivered(&mut self) -> Option<Snapshot> {
        let delivered = self.snapshots.pop_front_if(|(_, end)| *end <= self.first);
        delivered.map(|(snapshot, _)| snapshot)
    }
}
