//! Runs: the updates of a block's objects, encoded once a tick for every connection that has the
//! same start and audience.

use std::ops::Range;

use super::encode::EncodeKey;
use super::prepare::{Prepared, Stretch};
use crate::base::limits::MAX_PACKET_SIZE;
use crate::base::mask::{below, ones};
use crate::protocol::wire::{BitWriter, Slots};
use crate::server::world::World;

const NONE: u32 = u32::MAX;
const SHORT_BITS: usize = 1 << 15;
const MANY_OBJECTS: u32 = 6;
const SMALL_UPDATE_BITS: usize = 1024;

/// The updates that have been asked for so far. Its parts lie in the buffers of [`Runs`].
#[derive(Clone)]
struct Record {
    encode_key: EncodeKey,
    objects: u64,
    /// The same, as a section names them, if they are many.
    slots: Option<Slots>,
    /// Those that no packet can hold, whose bits are left out.
    giant: u64,
    /// Where the offsets of its objects start. One more says where the last one's bits end.
    offsets: u32,
    count: u32,
    names: Range<u32>,
    /// The bits of the longest update, or more than any packet's if it has a name.
    longest_plain: u32,
    /// Whether it is cheaper to extend it than to start another.
    is_short: bool,
    extensions: u8,
    object_type: u32,
    /// The block's next run.
    next: u32,
}

/// Some updates of one block, in slot order.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub block: usize,
    record: &'a Record,
    runs: &'a Runs,
}

impl<'a> Run<'a> {
    #[inline]
    pub fn object_type(self) -> usize {
        self.record.object_type as usize
    }

    #[inline]
    fn offsets(self) -> &'a [usize] {
        &self.runs.offsets[self.record.offsets as usize..][..=self.record.count as usize]
    }

    /// The names that each object's update carries.
    #[inline]
    pub fn names(self) -> &'a [(u64, u32)] {
        &self.runs.names[self.record.names.start as usize..self.record.names.end as usize]
    }

    pub fn names_of(self, objects: u64) -> impl Iterator<Item = u32> {
        self.names().iter().filter(move |(object, _)| object & objects != 0).map(|&(_, name)| name)
    }

    /// How many of the run's objects come before `slot`.
    #[inline]
    fn rank(self, slot: u32) -> usize {
        (self.record.objects & below(slot)).count_ones() as usize
    }

    /// Splits `objects` into sets whose bits lie together, each with their offsets. A connection
    /// that takes the whole run gets one.
    #[inline]
    fn stretches(self, mut objects: u64) -> impl Iterator<Item = (u64, &'a [usize])> {
        let others = self.record.objects & !objects;
        std::iter::from_fn(move || {
            let start = (objects != 0).then(|| objects.trailing_zeros())?;
            if others == 0 {
                return Some((std::mem::take(&mut objects), self.offsets()));
            }
            let stretch = objects & below((others & !below(start)).trailing_zeros());
            objects &= !stretch;
            Some((stretch, &self.offsets()[self.rank(start)..][..=stretch.count_ones() as usize]))
        })
    }

    /// The bits of the updates of `objects`.
    #[inline]
    pub fn bits_of(self, objects: u64) -> usize {
        self.stretches(objects).map(|(_, offsets)| offsets[offsets.len() - 1] - offsets[0]).sum()
    }

    /// The bits of the update of the first of `objects`.
    #[inline]
    pub fn bits_of_first(self, objects: u64) -> usize {
        let offsets = &self.offsets()[self.rank(objects.trailing_zeros())..];
        offsets[1] - offsets[0]
    }

    /// The bits of some objects, if they lie together.
    #[inline(always)]
    pub fn stretch(self, objects: u64) -> Option<Range<usize>> {
        let (all, first) = (self.record.objects, self.record.offsets as usize);
        let (start, end) = if objects == all {
            (first, first + self.record.count as usize)
        } else if objects.is_power_of_two() {
            let start = first + (all & (objects - 1)).count_ones() as usize;
            (start, start + 1)
        } else {
            return None;
        };
        Some(self.runs.offsets[start]..self.runs.offsets[end])
    }

    #[inline(always)]
    pub fn copy_stretch(self, bits: Range<usize>, out: &mut BitWriter) {
        out.append(&self.runs.bits, bits.start, bits.end);
    }

    /// Whether the update of each of `objects` fits in `bits` and can be applied on its own. The
    /// run's other objects have no say, since which they are depends on other connections.
    #[inline]
    pub fn are_plain(self, bits: usize, objects: u64) -> bool {
        self.record.longest_plain as usize <= bits
            || self.names_of(objects).next().is_none() && self.longer_than(bits, objects).0 == 0
    }

    /// Those of `objects` whose updates take more than `bits`, and about how many bits they take.
    #[inline]
    pub fn longer_than(self, bits: usize, objects: u64) -> (u64, usize) {
        if self.record.longest_plain as usize <= bits {
            return (0, 0);
        }
        let giant = self.record.giant & objects;
        let found = (giant, giant.count_ones() as usize * MAX_PACKET_SIZE * 8);
        let lengths = ones(objects).map(|slot| (1 << slot, self.bits_of_first(1 << slot)));
        lengths
            .filter(|&(_, len)| len > bits)
            .fold(found, |found, (object, len)| (found.0 | object, found.1 + len))
    }

    /// The first of `objects`, as many as fit in `room` bits.
    #[inline]
    pub fn fitting(self, objects: u64, mut room: usize) -> u64 {
        for (stretch, offsets) in self.stretches(objects) {
            let len = offsets[offsets.len() - 1] - offsets[0];
            if len > room {
                let fit = offsets[1..].partition_point(|&offset| offset - offsets[0] <= room);
                return objects & ones(stretch).nth(fit).map_or(0, |slot| below(slot as u32));
            }
            room -= len;
        }
        objects
    }

    #[inline]
    pub fn slots(self, objects: u64) -> Slots {
        let whole = self.record.slots.filter(|_| objects == self.record.objects);
        whole.unwrap_or_else(|| Slots::new(objects))
    }

    #[inline]
    pub fn copy(self, objects: u64, out: &mut BitWriter) {
        for (_, offsets) in self.stretches(objects) {
            out.append(&self.runs.bits, offsets[0], offsets[offsets.len() - 1]);
        }
    }
}

/// This tick's runs, one after another in buffers that serve every tick.
#[derive(Default)]
pub(super) struct Runs {
    tick: u64,
    prepared: Prepared,
    records: Vec<Record>,
    /// Each block's first run, and the blocks that have one.
    first: Vec<u32>,
    blocks: Vec<u32>,
    bits: BitWriter,
    offsets: Vec<usize>,
    names: Vec<(u64, u32)>,
    /// The bits of the run that is being extended, and the names of the object being encoded.
    old_bits: BitWriter,
    new_names: Vec<u32>,
}

impl Runs {
    /// A run that has the updates of `objects`.
    #[inline(always)]
    pub fn get(
        &mut self,
        world: &World,
        block: usize,
        encode_key: EncodeKey,
        objects: u64,
    ) -> Run<'_> {
        if self.tick != world.tick() {
            self.start_tick(world);
        }
        let mut index = self.first[block];
        let suits = |record: &Record| {
            record.encode_key == encode_key && (objects & !record.objects == 0 || record.is_short)
        };
        while index != NONE && !suits(&self.records[index as usize]) {
            index = self.records[index as usize].next;
        }
        if index == NONE {
            index = self.add(world, block, encode_key);
        }
        if objects & !self.records[index as usize].objects != 0 {
            self.extend(world, block, index as usize, objects);
        }
        Run { block, record: &self.records[index as usize], runs: self }
    }

    /// Encodes sets of objects before any connection asks for them. Once the tick has runs it does
    /// nothing.
    pub fn prepare(&mut self, world: &World, encode_key: EncodeKey, sets: &[(usize, u64)]) {
        if self.tick == world.tick() {
            return;
        }
        self.start_tick(world);
        self.prepared.encode(world, encode_key, sets, (&mut self.bits, &mut self.offsets));
        for &(block, objects) in sets {
            if self.prepared.stretch(block).objects != objects {
                self.get(world, block, encode_key, objects);
            }
        }
    }

    /// What has been prepared with its offsets and bits, if it is of this tick and encode key.
    #[inline]
    pub fn prepared(
        &self,
        tick: u64,
        encode_key: EncodeKey,
    ) -> Option<(&Prepared, &[usize], &BitWriter)> {
        let suits = self.tick == tick && self.prepared.encode_key == encode_key;
        suits.then_some((&self.prepared, &self.offsets, &self.bits))
    }

    #[cold]
    fn start_tick(&mut self, world: &World) {
        self.tick = world.tick();
        self.first.resize(world.blocks().len(), NONE);
        self.blocks.drain(..).for_each(|block| self.first[block as usize] = NONE);
        self.prepared.clear(world.blocks().len());
        self.records.clear();
        self.bits.clear();
        self.offsets.clear();
        self.names.clear();
    }

    /// A block's first run of the encode key that was prepared starts with what was.
    fn add(&mut self, world: &World, block: usize, encode_key: EncodeKey) -> u32 {
        let index = self.records.len() as u32;
        let mut earlier =
            std::iter::successors(self.records.get(self.first[block] as usize), |record| {
                self.records.get(record.next as usize)
            });
        let is_prepared = encode_key == self.prepared.encode_key
            && earlier.all(|each| each.encode_key != encode_key);
        let Stretch { objects, offsets } = Some(self.prepared.stretch(block))
            .filter(|stretch| is_prepared && stretch.objects != 0)
            .unwrap_or_default();
        let count = objects.count_ones();
        let ends =
            if count == 0 { &[0] } else { &self.offsets[offsets as usize..][..=count as usize] };
        let longest = ends.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
        let is_short = ends[count as usize] - ends[0] <= SHORT_BITS;
        // The first stays first: it is likely the most wanted.
        let next = match self.first[block] {
            NONE => {
                self.blocks.push(block as u32);
                std::mem::replace(&mut self.first[block], index)
            }
            first => std::mem::replace(&mut self.records[first as usize].next, index),
        };
        self.records.push(Record {
            encode_key,
            objects,
            slots: (count >= MANY_OBJECTS).then(|| Slots::new(objects)),
            giant: 0,
            offsets,
            count,
            names: 0..0,
            longest_plain: longest as u32,
            is_short,
            extensions: 0,
            object_type: world.block(block).object_type() as u32,
            next,
        });
        index
    }

    /// Writes a run anew at the end of the buffers, with `objects` in their places.
    #[inline(never)]
    fn extend(&mut self, world: &World, block: usize, index: usize, objects: u64) {
        let record = &mut self.records[index];
        let (had, mut old_offset) = (record.objects, record.offsets as usize);
        let old_start = if had == 0 { 0 } else { self.offsets[old_offset] };
        let first_name = self.names.len() as u32;
        if had != 0 {
            self.old_bits.clear();
            self.old_bits.append(
                &self.bits,
                old_start,
                self.offsets[old_offset + record.count as usize],
            );
            self.names.extend_from_within(record.names.start as usize..record.names.end as usize);
        }
        record.extensions += 1;
        // Connections that each want a few would have it copied again and again.
        let is_popular = record.extensions > 3
            && self.old_bits.len() <= record.count as usize * SMALL_UPDATE_BITS;
        let takes_all =
            is_popular && world.table(record.object_type as usize).layout.arrays.is_empty();
        record.objects |= objects | if takes_all { world.block(block).published() } else { 0 };

        record.offsets = self.offsets.len() as u32;
        let encode = record.encode_key.encoder(world, block);
        for slot in ones(record.objects) {
            let start = self.bits.len();
            self.offsets.push(start);
            if had >> slot & 1 == 1 {
                let [from, to] =
                    [old_offset, old_offset + 1].map(|at| self.offsets[at] - old_start);
                self.bits.append(&self.old_bits, from, to);
                old_offset += 1;
                continue;
            }
            encode(slot, &mut self.bits, &mut self.new_names);
            let len = self.bits.len() - start;
            if len > MAX_PACKET_SIZE * 8 {
                self.bits.truncate(start);
                record.giant |= 1 << slot;
            }
            record.longest_plain = record.longest_plain.max(len.min(u32::MAX as usize) as u32);
            if !self.new_names.is_empty() {
                record.longest_plain = u32::MAX;
                self.names.extend(self.new_names.drain(..).map(|name| (1 << slot, name)));
            }
        }
        record.count = self.offsets.len() as u32 - record.offsets;
        record.slots = (record.count >= MANY_OBJECTS).then(|| Slots::new(record.objects));
        self.offsets.push(self.bits.len());
        record.is_short = self.bits.len() - self.offsets[record.offsets as usize] <= SHORT_BITS;
        record.names = first_name..self.names.len() as u32;
        // Names are sent in this order, which must not depend on who asked for what first.
        self.names[first_name as usize..].sort_unstable();
    }
}
