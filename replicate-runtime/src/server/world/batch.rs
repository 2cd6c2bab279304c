//! The commonest copy, made for many objects of a type at once.
//!
//! Most changes are to the numbers of an object that is already published, which every connection
//! may see and no handler waits for. Anything else is handed to `World::copy`.

use std::ops::Range;

use super::block::Slot;
use super::world::World;
use crate::base::id::BLOCK_SIZE;
use crate::base::mask::{PropertySet, ones};
use crate::base::prefetch::{Address, BURST};
use crate::event::EventObject;
use crate::model::layout::Layout;
use crate::model::row::RowId;
use crate::schema::Schema;
use crate::store::{DiffEntry, DirectDiff};

/// Objects are redrafted this many at a time, between bursts of prefetches for their slots.
const CHUNK: usize = BURST;
/// How many chunks ahead shadows are looked up, so that `redraft` can prefetch them.
const SHADOWS_AHEAD: usize = 2;

#[derive(Default)]
struct Batch {
    /// Whether the type's properties are one group, without fast arrays.
    is_simple: bool,
    objects: Vec<DiffEntry>,
}

pub(super) struct Batches {
    /// By type.
    batches: Vec<Batch>,
    /// The types whose batches have objects.
    filled: Vec<usize>,
}

impl Batches {
    pub fn new(schema: &Schema) -> Self {
        let batch = |layout: &Layout| Batch {
            is_simple: layout.groups.len() == 1 && layout.arrays.is_empty(),
            ..Batch::default()
        };
        let batches = schema.types().iter().map(|registered| batch(&registered.layout)).collect();
        Self { batches, filled: Vec::new() }
    }
}

impl World {
    /// Adds those of a block's `due` objects that it can to their type's batch, and returns them.
    #[inline]
    pub(super) fn batch(&mut self, index: usize, due: u64) -> u64 {
        let (block, Batches { batches, filled, .. }) =
            (&mut self.blocks[index], &mut self.differ.batches);
        let special = block.manual | block.copy_requested | block.paused | block.resuming;
        let (batch, objects) = (&mut batches[block.object_type], due & block.published & !special);
        if !batch.is_simple || objects == 0 {
            return 0;
        }
        if batch.objects.is_empty() {
            filled.push(block.object_type);
        }
        block.touched &= !objects;
        for slot in ones(objects) {
            let (index, place) = ((index * BLOCK_SIZE + slot) as u32, block.place(slot) as u32);
            let (old, new) = (RowId::DEFAULTS, RowId::DEFAULTS);
            batch.objects.push(DiffEntry { index, place, old, new, changed: None });
        }
        objects
    }

    pub(super) fn copy_batches(&mut self) {
        while let Some(object_type) = self.differ.batches.filled.pop() {
            let mut objects = std::mem::take(&mut self.differ.batches.batches[object_type].objects);
            let len = objects.len();
            let chunks = |numbers: Range<usize>| {
                len.min(numbers.start * CHUNK)..len.min(numbers.end * CHUNK)
            };
            self.find_shadows(&mut objects[chunks(0..SHADOWS_AHEAD)]);
            for number in 0..len.div_ceil(CHUNK) {
                let (own, soon) = (chunks(number..number + 1), number + SHADOWS_AHEAD);
                let (start, count) = (own.start, own.len());
                self.find_shadows(&mut objects[chunks(soon..soon + 1)]);
                self.prefetch_slots(&objects[chunks(soon + 1..soon + 2)]);
                self.diff_directly(object_type, &mut objects[start..], count);
                let chunk = &objects[start..][..count];
                if !self.publish_redrafts(object_type, chunk) {
                    self.copy_exceptions(chunk);
                }
            }
            objects.clear();
            self.differ.batches.batches[object_type].objects = objects;
        }
    }

    fn slot_of(&self, object: &DiffEntry) -> &Slot {
        let index = object.index as usize;
        &self.blocks[index / BLOCK_SIZE].slots[index % BLOCK_SIZE]
    }

    fn prefetch_slots(&self, objects: &[DiffEntry]) {
        objects.iter().for_each(|object| Address::of(self.slot_of(object)).prefetch());
    }

    fn find_shadows(&self, objects: &mut [DiffEntry]) {
        objects.iter_mut().for_each(|object| object.old = self.slot_of(object).shadow);
    }

    fn diff_directly(&mut self, object_type: usize, objects: &mut [DiffEntry], count: usize) {
        let table = &mut self.storages[object_type].table;
        let is_handled = self.schema.notifies_on_authority();
        let diff = DirectDiff {
            history: &mut table.history,
            vocabulary: &mut self.differ.capture.vocabulary,
            positions: &mut self.positions,
            tick: self.tick + 1,
            for_all: table.layout.unconditional.group(0),
            handled: if is_handled { table.layout.notifying.group(0) } else { 0 },
        };
        table.store.diff_directly(objects, count, diff);
    }

    /// Returns whether none needs more.
    fn publish_redrafts(&mut self, object_type: usize, objects: &[DiffEntry]) -> bool {
        let (storage, blocks, tick) =
            (&mut self.storages[object_type], &mut self.blocks[..], self.tick + 1);
        let (table, mut is_done) = (&storage.table, true);
        for &DiffEntry { index, place, old, new, changed } in objects {
            let Some(changed @ 1..) = changed else {
                is_done &= changed.is_some();
                continue;
            };
            let (index, slot) = (index as usize / BLOCK_SIZE, index as usize % BLOCK_SIZE);
            let block = &mut blocks[index];
            let id = block.id(index, slot);
            block.slots[slot].shadow = new;
            block.news.changed.iter_mut().for_each(|objects| *objects |= id.bit());
            let (old, ticket) = (table.history.row(old), &mut block.slots[slot].ticket);
            storage.stamps.note(place as usize, old, (changed, std::iter::empty()), tick);
            // An event that still waits has the last change's properties.
            if changed & !old.written() != 0 || !self.events.holds(*ticket) {
                let tag = || block.details[slot].tag;
                let object = || EventObject { id, object_type: table.object_type, tag: tag() };
                let changed = &PropertySet::of_first(changed);
                self.events.changed(ticket, changed, || (object(), table.descriptor));
            }
        }
        is_done
    }

    fn copy_exceptions(&mut self, objects: &[DiffEntry]) {
        for object in objects.iter().filter(|object| object.changed.is_none()) {
            let (index, slot) =
                (object.index as usize / BLOCK_SIZE, object.index as usize % BLOCK_SIZE);
            self.blocks[index].touched |= 1 << slot;
            self.copy(self.blocks[index].id(index, slot), false);
        }
    }
}
