//! The most common copy, made for many objects of a type at once.
//!
//! Most changes are to the numbers of an object that is already published, which every connection
//! may see and no handler waits for. Anything else is handed to `Diff::copy`.

use std::ops::Range;

use super::Diff;
use crate::base::id::BLOCK_SIZE;
use crate::base::mask::{PropertySet, ones};
use crate::base::prefetch::BURST;
use crate::model::layout::Layout;
use crate::model::row::RowId;
use crate::schema::Schema;
use crate::store::{DiffEntry, DirectDiff};

/// Objects are compared this many at a time, between bursts of prefetches for their slots.
const CHUNK: usize = BURST;
/// How many chunks ahead shadows are looked up, so that `diff_directly` can prefetch them.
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

impl Diff<'_> {
    /// Adds the eligible ones of a block's `due` objects to their type's batch, and returns them.
    #[inline]
    pub(super) fn add_to_batch(&mut self, index: usize, due: u64) -> u64 {
        let (block, Batches { batches, filled }) =
            (self.objects.block_mut(index), &mut self.differ.batches);
        let batch = &mut batches[block.object_type()];
        let objects = if batch.is_simple { block.begin_plain_copies(due) } else { 0 };
        if objects != 0 && batch.objects.is_empty() {
            filled.push(block.object_type());
        }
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
                if !self.publish_entries(object_type, chunk) {
                    self.copy_exceptions(chunk);
                }
            }
            objects.clear();
            self.differ.batches.batches[object_type].objects = objects;
        }
    }

    fn prefetch_slots(&self, objects: &[DiffEntry]) {
        for (index, slot) in objects.iter().map(block_and_slot) {
            self.objects.block(index).slot_address(slot).prefetch();
        }
    }

    fn find_shadows(&self, objects: &mut [DiffEntry]) {
        for object in objects {
            let (index, slot) = block_and_slot(object);
            object.old = self.objects.block(index).shadow(slot);
        }
    }

    fn diff_directly(&mut self, object_type: usize, objects: &mut [DiffEntry], count: usize) {
        let table = self.objects.table_mut(object_type);
        let is_handled = self.differ.runs_handlers;
        let diff = DirectDiff {
            history: &mut table.history,
            vocabulary: &mut self.differ.capture.vocabulary,
            positions: &mut self.differ.positions,
            tick: self.tick,
            unconditional: table.layout.unconditional.group(0),
            handled: if is_handled { table.layout.notifying.group(0) } else { 0 },
        };
        table.store.diff_directly(objects, count, diff);
    }

    /// Returns true if no object needs the general copy.
    fn publish_entries(&mut self, object_type: usize, objects: &[DiffEntry]) -> bool {
        let ((blocks, storage), tick) =
            (self.objects.blocks_and_storage_mut(object_type), self.tick);
        let (table, events, mut is_done) = (&storage.table, &mut *self.events, true);
        for object @ &DiffEntry { place, old, new, changed, .. } in objects {
            let Some(changed @ 1..) = changed else {
                is_done &= changed.is_some();
                continue;
            };
            let (index, slot) = block_and_slot(object);
            let (block, old) = (&mut blocks[index], table.history.row(old));
            block.set_shadow(slot, new);
            block.mark_changed_for_all(slot);
            storage.stamps.note(place as usize, old, (changed, std::iter::empty()), tick);
            // An event that still waits already lists the properties of the last change.
            if changed & !old.written() != 0 || !events.holds(block.ticket(slot)) {
                let id = block.id(index, slot);
                block.report_change(id, &PropertySet::of_first(changed), table, events);
            }
        }
        is_done
    }

    fn copy_exceptions(&mut self, objects: &[DiffEntry]) {
        for object in objects.iter().filter(|object| object.changed.is_none()) {
            let (index, slot) = block_and_slot(object);
            self.objects.block_mut(index).touch(1 << slot);
            self.copy(self.objects.block(index).id(index, slot), false);
        }
    }
}

#[inline(always)]
fn block_and_slot(object: &DiffEntry) -> (usize, usize) {
    (object.index as usize / BLOCK_SIZE, object.index as usize % BLOCK_SIZE)
}
