//! Looks at live values between ticks. Nothing is published, so connections and the game's
//! handlers see no difference.

use super::super::objects::Objects;
use super::{Diff, Differ};
use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::model::array::Items;
use crate::model::row::RowId;
use crate::model::value::{Bound, Capture, Comparer, Vocabulary};
use crate::store::Scanner;

/// What the next tick would publish of an object, for a connection that closes before that tick.
pub(crate) struct Preview {
    /// A draft, which `World::discard_preview` frees.
    pub row: RowId,
    /// By number, the arrays that differ from their mirrors. It may be empty if none does.
    pub arrays: Vec<Option<Items>>,
    /// The properties that differ from the shadow.
    pub changed: PropertySet,
}

impl Diff<'_> {
    /// Respects the copy mode and a pause, but does not wait for the update rate.
    pub fn preview(&mut self, id: ObjectId) -> Preview {
        let (block, storage) = self.objects.block_and_storage_mut(id.block());
        let (table, place) = (&mut storage.table, block.place(id.slot()));
        let (layout, shadow) = (table.layout.clone(), block.shadow(id.slot()));
        let is_new = block.unpublished() & id.bit() != 0;
        let is_due = is_new || block.due() & !block.paused & id.bit() != 0;
        let reads_live = block.needs_live_read() & id.bit() != 0;
        let held = block.details(id.slot()).held_copy.filter(|_| is_due && !reads_live);

        let row = table.history.draft(held.unwrap_or(shadow), self.tick);
        let mut preview = Preview { row, arrays: Vec::new(), changed: PropertySet::default() };
        if held.is_some() {
            // A held copy goes out as it was made, whatever has been written since.
            preview.changed = table.history.differences(shadow, row);
            for (number, array) in layout.arrays.iter().enumerate() {
                let held_items = table.mirrors.get(place, number).held_items();
                preview.arrays.push(held_items.cloned());
                preview.changed.extend(held_items.map(|_| array.property));
            }
        }
        if !(is_due && reads_live) {
            return preview;
        }

        let Differ { capture, comparer, .. } = &mut *self.differ;
        table.store.diff(place, &mut table.history, row, (capture, comparer), &mut preview.changed);
        for (number, array) in layout.arrays.iter().enumerate() {
            // A new object has no mirrors yet.
            let old = match is_new {
                true => &table.mirrors.defaults[number],
                false => &table.mirrors.get(place, number).items,
            };
            let live = table.store.array_ref(place, array.property);
            let new = Scanner { layout: array, capture, comparer }.sendable(live, old);
            let new = new.filter(|new| new != old);
            preview.changed.extend(new.is_some().then_some(array.property));
            preview.arrays.push(new.or_else(|| is_new.then(|| old.clone())));
        }
        preview
    }
}

/// The properties of a live object that are too large to send, so that clients keep an earlier
/// value. The object is captured afresh, which saves every tick from recording this.
pub(crate) fn oversized(objects: &Objects, vocabulary: Vocabulary, id: ObjectId) -> PropertySet {
    let block = objects.block(id.block());
    let (table, place) = (objects.table(block.object_type()), block.place(id.slot()));
    let capture = &mut Capture::new(vocabulary);
    table.store.capture(place, None, capture);
    capture.note_oversized(&table.layout);
    for layout in &table.layout.arrays {
        let mut scanner = Scanner { layout, capture, comparer: &mut Comparer::default() };
        scanner.sendable(table.store.array_ref(place, layout.property), &Items::new(layout));
    }
    let overflows = capture.overflows().iter();
    let too_large =
        overflows.filter(|each| matches!(each.bound, Bound::Size(_) | Bound::OpaqueLen(_)));
    too_large.map(|each| each.property).collect()
}
