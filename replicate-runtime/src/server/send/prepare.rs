//! Encodes the plain deltas that most connections are about to ask for, before any does.
//!
//! Taken in one list, their rows can be prefetched. A block gets a run of them only if a connection
//! asks for one: a single object's bits are found without.

use std::ops::Range;

use super::encode::{EncodeKey, Start};
use super::plain::PlainDeltas;
use crate::base::id::BLOCK_SIZE;
use crate::base::mask::ones;
use crate::base::prefetch::BURST;
use crate::model::row::RowId;
use crate::protocol::wire::BitWriter;
use crate::server::world::World;

/// How many rows before the shadow are prefetched, at most.
const MAX_DEPTH: u64 = 8;

/// An object that is about to be encoded, and the last of its rows that has been prefetched.
struct Upcoming {
    index: u32,
    object_type: u32,
    row: RowId,
}

/// Some objects of a block, whose updates are plain deltas that lie one after another.
#[derive(Clone, Copy, Default)]
pub(super) struct Stretch {
    pub objects: u64,
    /// Where the offsets of their bits start. One more says where the last one's end.
    pub offsets: u32,
}

#[derive(Default)]
pub(super) struct Prepared {
    pub encode_key: EncodeKey,
    /// By block.
    stretches: Vec<Stretch>,
    /// The blocks that have one.
    blocks: Vec<u32>,
    upcoming: Vec<Upcoming>,
}

impl Prepared {
    pub fn clear(&mut self, blocks: usize) {
        self.stretches.resize(blocks, Stretch::default());
        self.blocks.drain(..).for_each(|block| self.stretches[block as usize].objects = 0);
    }

    #[inline(always)]
    pub fn stretch(&self, block: usize) -> Stretch {
        self.stretches[block]
    }

    /// Where the bits of one object's update lie, if it has been encoded.
    #[inline(always)]
    pub fn find(&self, block: usize, object: u64, offsets: &[usize]) -> Option<Range<usize>> {
        let stretch = self.stretches.get(block).filter(|each| each.objects & object != 0)?;
        let rank = (stretch.objects & (object - 1)).count_ones();
        let &[start, end] = offsets.get((stretch.offsets + rank) as usize..)?.first_chunk()?;
        Some(start..end)
    }

    /// Encodes those objects of `sets` whose deltas are plain. `sets` are in order of block.
    pub fn encode(
        &mut self,
        world: &World,
        encode_key: EncodeKey,
        sets: &[(usize, u64)],
        (bits, offsets): (&mut BitWriter, &mut Vec<usize>),
    ) {
        let Start::Baselines { older, .. } = encode_key.start else {
            return;
        };
        self.encode_key = encode_key;
        self.list(world, sets);
        let depth = (world.tick() - older).min(MAX_DEPTH) as usize;
        (0..depth + 2).for_each(|burst| self.prefetch(world, burst, depth));
        let (mut object_type, mut deltas) = (u32::MAX, None);
        for turn in 0..self.upcoming.len() {
            if turn % BURST == 0 {
                self.prefetch(world, turn / BURST + depth + 2, depth);
            }
            let object = &self.upcoming[turn];
            if std::mem::replace(&mut object_type, object.object_type) != object.object_type {
                deltas = PlainDeltas::new(encode_key, world, object_type as usize);
            }
            let (block, slot) = object.block_and_slot();
            let start = bits.len();
            if deltas.as_ref().and_then(|each| each.write(world.block(block), slot, bits)).is_some()
            {
                let stretch = &mut self.stretches[block];
                let first =
                    if stretch.objects == 0 { offsets.len() as u32 } else { stretch.offsets };
                *stretch = Stretch { objects: stretch.objects | 1 << slot, offsets: first };
                offsets.push(start);
            }
        }
        offsets.push(bits.len());
        // A delta that was given up has left its start in the last byte.
        bits.truncate(bits.len());
    }

    fn list(&mut self, world: &World, sets: &[(usize, u64)]) {
        self.upcoming.clear();
        for (turn, &(block, objects)) in sets.iter().enumerate() {
            if let Some(&(later, _)) = sets.get(turn + 16) {
                world.block(later).prefetch_header();
            }
            let object_type = world.block(block).object_type() as u32;
            for index in ones(objects).map(|slot| (block * BLOCK_SIZE + slot) as u32) {
                self.upcoming.push(Upcoming { index, object_type, row: RowId::DEFAULTS });
            }
            self.blocks.push(block as u32);
        }
    }

    /// Prefetches the slots of the burst `front`, and rows for some bursts before it: the shadows,
    /// and then `depth` ever older ones.
    #[inline(never)]
    fn prefetch(&mut self, world: &World, front: usize, depth: usize) {
        let shadow_of = |object: &Upcoming| {
            let (block, slot) = object.block_and_slot();
            world.block(block).shadow(slot)
        };
        for stage in 0..=front.min(depth + 1) {
            for object in self.upcoming.chunks_mut(BURST).nth(front - stage).unwrap_or_default() {
                if stage == 0 {
                    let (block, slot) = object.block_and_slot();
                    world.block(block).slot_address(slot).prefetch();
                    continue;
                }
                let history = &world.table(object.object_type as usize).history;
                object.row =
                    if stage == 1 { shadow_of(object) } else { history.previous(object.row) };
                history.prefetch(object.row);
            }
        }
    }
}

impl Upcoming {
    #[inline(always)]
    fn block_and_slot(&self) -> (usize, usize) {
        (self.index as usize / BLOCK_SIZE, self.index as usize % BLOCK_SIZE)
    }
}
