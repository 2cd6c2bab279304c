//! Runs: the updates of a block's objects, encoded once a tick for every connection that has the
//! same start and audience.

use super::encode::Recipe;
use crate::diff::World;
use crate::id::BLOCK_SIZE;
use crate::mask::{below, ones};
use crate::wire::{BitWriter, MAX_PACKET_SIZE, Slots};

/// The updates that have been asked for so far, in slot order.
pub(super) struct Run {
    pub block: usize,
    pub object_type: usize,
    recipe: Recipe,
    /// The block's next run.
    next: Option<u32>,
    objects: u64,
    /// The same, as a section names them.
    slots: Slots,
    /// Those that no packet can hold, whose bits are left out.
    giant: u64,
    longest: usize,
    /// Where each slot's bits start, and where the last one's end.
    offsets: [u32; BLOCK_SIZE + 1],
    bits: BitWriter,
    /// The names that each object's update carries.
    pub names: Vec<(u64, u32)>,
}

impl Default for Run {
    fn default() -> Self {
        Self {
            block: 0,
            object_type: 0,
            recipe: Recipe::default(),
            next: None,
            objects: 0,
            slots: Slots::default(),
            giant: 0,
            longest: 0,
            offsets: [0; _],
            bits: BitWriter::default(),
            names: Vec::new(),
        }
    }
}

impl Run {
    /// The bits of the slots `start..end`.
    #[inline]
    fn len(&self, start: usize, end: usize) -> usize {
        (self.offsets[end] - self.offsets[start]) as usize
    }

    /// The bits of the updates of `objects`.
    #[inline]
    pub fn bits_of(&self, objects: u64) -> usize {
        self.stretches(objects).map(|(start, end)| self.len(start, end)).sum()
    }

    /// The bits of the update of the first of `objects`.
    #[inline]
    pub fn bits_of_first(&self, objects: u64) -> usize {
        let slot = objects.trailing_zeros() as usize;
        self.len(slot, slot + 1)
    }

    pub fn names_of(&self, objects: u64) -> impl Iterator<Item = u32> {
        self.names.iter().filter(move |(object, _)| object & objects != 0).map(|&(_, name)| name)
    }

    /// Whether every update fits in `bits` and can be applied on its own.
    #[inline]
    pub fn is_plain(&self, bits: usize) -> bool {
        self.longest <= bits && self.giant == 0 && self.names.is_empty()
    }

    /// Those of `objects` whose updates take more than `bits`, and about how many bits they take.
    #[inline]
    pub fn longer_than(&self, bits: usize, objects: u64) -> (u64, usize) {
        if self.longest <= bits && self.giant == 0 {
            return (0, 0);
        }
        let giant = self.giant & objects;
        let mut found = (giant, giant.count_ones() as usize * MAX_PACKET_SIZE * 8);
        for slot in ones(objects).filter(|&slot| self.len(slot, slot + 1) > bits) {
            found = (found.0 | 1 << slot, found.1 + self.len(slot, slot + 1));
        }
        found
    }

    /// Splits `objects` into ranges of slots whose bits lie together. A connection that takes the
    /// whole run gets one range.
    #[inline]
    fn stretches(&self, mut objects: u64) -> impl Iterator<Item = (usize, usize)> {
        let others = self.objects & !objects;
        std::iter::from_fn(move || {
            let start = (objects != 0).then(|| objects.trailing_zeros())?;
            let end = (others & !below(start)).trailing_zeros();
            objects &= !below(end);
            Some((start as usize, end as usize))
        })
    }

    /// The first of `objects`, as many as fit in `room` bits.
    #[inline]
    pub fn fitting(&self, objects: u64, mut room: usize) -> u64 {
        if self.bits.len() <= room {
            return objects;
        }
        for (start, end) in self.stretches(objects) {
            if self.len(start, end) > room {
                let limit = self.offsets[start] + room as u32;
                let fit = self.offsets[start + 1..=end].partition_point(|&offset| offset <= limit);
                return objects & below((start + fit) as u32);
            }
            room -= self.len(start, end);
        }
        objects
    }

    #[inline]
    pub fn slots(&self, objects: u64) -> Slots {
        if objects == self.objects { self.slots } else { Slots::new(objects) }
    }

    #[inline]
    pub fn copy(&self, objects: u64, out: &mut BitWriter) {
        if objects == self.objects {
            return out.append(&self.bits, 0, self.bits.len());
        }
        for (start, end) in self.stretches(objects) {
            out.append(&self.bits, self.offsets[start] as usize, self.offsets[end] as usize);
        }
    }

    /// Encodes more objects. `spare` takes the old bits, so that the run stays in slot order.
    fn extend(&mut self, world: &World, more: u64, spare: &mut BitWriter, names: &mut Vec<u32>) {
        if self.objects != 0 {
            spare.clear();
            spare.append(&self.bits, 0, self.bits.len());
        }
        self.bits.clear();
        self.objects |= more;
        self.slots = Slots::new(self.objects);
        let mut filled = 0;
        for slot in ones(self.objects) {
            let start = self.bits.len();
            if more >> slot & 1 == 0 {
                self.bits.append(
                    spare,
                    self.offsets[slot] as usize,
                    self.offsets[slot + 1] as usize,
                );
            } else {
                self.recipe.encode(world, self.block, slot, &mut self.bits, names);
                self.names.extend(names.drain(..).map(|name| (1 << slot, name)));
                if self.bits.len() - start > MAX_PACKET_SIZE * 8 {
                    self.bits.truncate(start);
                    self.giant |= 1 << slot;
                }
                self.longest = self.longest.max(self.bits.len() - start);
            }
            self.offsets[filled..=slot].fill(start as u32);
            filled = slot + 1;
        }
        self.offsets[filled..].fill(self.bits.len() as u32);
    }
}

/// This tick's runs. Their buffers serve every tick.
#[derive(Default)]
pub(super) struct Runs {
    runs: Vec<Run>,
    used: usize,
    /// For each block, the tick in which it last had runs, and the first of them.
    first: Vec<(u64, u32)>,
    tick: u64,
    spare: BitWriter,
    names: Vec<u32>,
}

impl Runs {
    /// A run that has the updates of `objects`.
    #[inline]
    pub(super) fn get(
        &mut self,
        world: &World,
        block: usize,
        recipe: Recipe,
        objects: u64,
    ) -> &Run {
        if self.tick != world.tick {
            (self.tick, self.used) = (world.tick, 0);
            self.first.resize(world.blocks.len(), (0, 0));
        }
        let first = (self.first[block].0 == self.tick).then_some(self.first[block].1);
        let mut chain = std::iter::successors(first, |&index| self.runs[index as usize].next);
        let found = chain.find(|&index| self.runs[index as usize].recipe == recipe);
        let index = found.unwrap_or_else(|| self.start(world, block, recipe, first));
        let run = &mut self.runs[index as usize];
        if objects & !run.objects != 0 {
            run.extend(world, objects & !run.objects, &mut self.spare, &mut self.names);
        }
        run
    }

    fn start(&mut self, world: &World, block: usize, recipe: Recipe, next: Option<u32>) -> u32 {
        if self.used == self.runs.len() {
            self.runs.push(Run::default());
        }
        let run = &mut self.runs[self.used];
        (run.block, run.object_type) = (block, world.blocks[block].object_type);
        (run.recipe, run.next) = (recipe, next);
        (run.objects, run.giant, run.longest) = (0, 0, 0);
        run.names.clear();
        self.first[block] = (self.tick, self.used as u32);
        self.used += 1;
        self.first[block].1
    }
}
