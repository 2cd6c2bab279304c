//! The commonest copy, made for many objects of a type at once.
//!
//! Most changes are to the numbers of an object that is already published, which every connection
//! may see and no handler waits for. Anything else is handed to `World::copy`.

use super::World;
use crate::id::BLOCK_SIZE;
use crate::mask::{PropertySet, ones};
use crate::prefetch::prefetch;
use crate::schema::{Group, Layout, Span};
use crate::state::{Comparer, Row};
use crate::value::Captured;
use crate::{EventObject, ObjectId, Schema};

/// Objects are captured this many at a time, so that their words stay in the nearest cache.
const CHUNK: usize = 64;
/// How many objects ahead of its use a row is prefetched.
const LOOKAHEAD: usize = 12;

#[derive(Default)]
struct Batch {
    /// Whether the type's properties are one group, without fast arrays.
    is_simple: bool,
    /// Each object's index, and its place among those of its type.
    objects: Vec<u32>,
    places: Vec<u32>,
}

pub(super) struct Batches {
    /// By type.
    batches: Vec<Batch>,
    /// The types whose batches have objects.
    filled: Vec<usize>,
    /// The objects of a chunk that need more.
    exceptions: Vec<ObjectId>,
}

impl Batches {
    pub fn new(schema: &Schema) -> Self {
        let batch = |layout: &Layout| Batch {
            is_simple: layout.groups.len() == 1 && layout.arrays.is_empty(),
            ..Batch::default()
        };
        let batches = schema.types().iter().map(|registered| batch(&registered.layout)).collect();
        Self { batches, filled: Vec::new(), exceptions: Vec::new() }
    }
}

impl World {
    /// Adds those of a block's `due` objects that it can to their type's batch, and returns them.
    #[inline]
    pub(super) fn batch(&mut self, index: usize, due: u64) -> u64 {
        let (block, Batches { batches, filled, .. }) =
            (&self.blocks[index], &mut self.differ.batches);
        let special = block.manual | block.copy_requested | block.paused | block.resuming;
        let (batch, objects) = (&mut batches[block.object_type], due & block.published & !special);
        if !batch.is_simple || objects == 0 {
            return 0;
        }
        if batch.objects.is_empty() {
            filled.push(block.object_type);
        }
        for slot in ones(objects) {
            prefetch(&block.slots[slot].generation);
            batch.objects.push((index * BLOCK_SIZE + slot) as u32);
            batch.places.push(block.place(slot) as u32);
        }
        objects
    }

    pub(super) fn copy_batches(&mut self) {
        while let Some(object_type) = self.differ.batches.filled.pop() {
            let mut batch = std::mem::take(&mut self.differ.batches.batches[object_type]);
            for start in (0..batch.objects.len()).step_by(CHUNK) {
                let (places, store) =
                    (&batch.places[start..], &self.shelves[object_type].table.store);
                let count = places.len().min(CHUNK);
                store.capture_many(places, count, &mut self.differ.capture, &mut self.positions);
                self.copy_chunk(object_type, &batch.objects[start..], places, count);
                for place in 0..self.differ.batches.exceptions.len() {
                    self.copy(self.differ.batches.exceptions[place], false);
                }
                self.differ.batches.exceptions.clear();
            }
            batch.objects.clear();
            batch.places.clear();
            self.differ.batches.batches[object_type] = batch;
        }
    }

    /// Publishes the first `count` of `objects`, which have just been captured.
    fn copy_chunk(&mut self, object_type: usize, objects: &[u32], places: &[u32], count: usize) {
        let (shelf, differ, tick) =
            (&mut self.shelves[object_type], &mut self.differ, self.tick + 1);
        let (table, stamps, blocks) = (&mut shelf.table, &mut shelf.stamps, &mut self.blocks[..]);
        let (layout, history) = (&*table.layout, &mut table.history);
        let (group, properties) = (&layout.groups[0], layout.properties.len());
        let handled =
            if self.schema.notifies_on_authority() { layout.notifying.group(0) } else { 0 };
        let overflows = differ.capture.overflows.iter();
        let overflowing =
            overflows.fold(0_u64, |set, overflow| set | 1 << (overflow.property / properties));
        for (number, (&index, &place)) in objects[..count].iter().zip(places).enumerate() {
            let slot_of = |index: u32| {
                &blocks[index as usize / BLOCK_SIZE].slots[index as usize % BLOCK_SIZE]
            };
            if let Some(&later) = objects.get(number + LOOKAHEAD) {
                history.prefetch(slot_of(later).shadow);
                prefetch(stamps.of(places[number + LOOKAHEAD] as usize).0);
                self.events.prefetch(slot_of(later).ticket);
                history.prefetch_blobs(slot_of(objects[number + LOOKAHEAD / 2]).shadow);
            }
            let (block, slot) =
                (&mut blocks[index as usize / BLOCK_SIZE], index as usize % BLOCK_SIZE);
            let (entry, captured) =
                (&mut block.slots[slot], differ.capture.nth(number, properties));
            let id = ObjectId { index, generation: entry.generation };
            let changed = changed_numbers(
                layout,
                group,
                history.row(entry.shadow),
                captured,
                &mut differ.comparer,
            );
            let is_routine = |&changed: &u64| {
                let is_for_all = changed == 0 || changed & !group.conditional != 0;
                is_for_all && changed & handled == 0 && overflowing >> number & 1 == 0
            };
            let Some(changed) = changed.filter(is_routine) else {
                differ.batches.exceptions.push(id);
                continue;
            };
            block.touched &= !id.bit();
            if changed == 0 {
                continue;
            }
            let values = history.supersede(&mut entry.shadow, tick);
            for span in &group.spans {
                values[span.words.clone()].copy_from_slice(captured.span(span));
            }
            stamps.set_written(place as usize, ones(changed), tick);
            block.news.changed.iter_mut().for_each(|objects| *objects |= id.bit());
            let object =
                || EventObject { id, object_type: table.object_type, tag: block.details[slot].tag };
            self.events.changed(&mut entry.ticket, &PropertySet::of_first(changed), || {
                (object(), table.descriptor)
            });
        }
    }
}

/// The properties of fixed size that differ from a row's, unless any other does.
#[inline(always)]
fn changed_numbers(
    layout: &Layout,
    group: &Group,
    row: Row<'_>,
    captured: Captured<'_>,
    comparer: &mut Comparer,
) -> Option<u64> {
    for index in ones(group.irregular) {
        let property = &layout.properties[index];
        if comparer.change(property, row.value(property), captured.property(index)).is_some() {
            return None;
        }
    }
    let differing = |span: &Span| {
        layout.differing(&span.words, &row.values()[span.words.start..], captured.span(span))
    };
    Some(group.spans.iter().fold(0, |changed, span| changed | differing(span)))
}
