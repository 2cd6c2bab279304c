//! Which of an object's properties are too large to send.

use super::world::World;
use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::model::array::Items;
use crate::model::value::{Bound, Capture};
use crate::store::{Comparer, Scanner};

impl World {
    /// The properties of a live object in which copies keep an earlier value, because the present
    /// one is too large. It looks afresh, so that a tick has nothing to record.
    pub fn oversized(&self, id: ObjectId) -> PropertySet {
        let block = &self.blocks[id.block()];
        let (table, place) = (&self.storages[block.object_type].table, block.place(id.slot()));
        let capture = &mut Capture::new(self.schema.vocabulary());
        table.store.capture(place, None, capture);
        capture.note_oversized(&table.layout);
        for layout in &table.layout.arrays {
            let mut scanner = Scanner { layout, capture, comparer: &mut Comparer::default() };
            scanner.sendable(table.store.array_ref(place, layout.property), &Items::new(layout));
        }
        let overflows = capture.overflows().iter();
        let held =
            overflows.filter(|each| matches!(each.bound, Bound::Size(_) | Bound::OpaqueLen(_)));
        held.map(|each| each.property).collect()
    }
}
