//! What the next tick would publish, for a connection that closes before it. Nothing is copied, so
//! the other connections and the game's handlers see no difference.

use super::world::World;
use crate::base::id::ObjectId;
use crate::base::mask::{PropertySet, ones};
use crate::model::array::Items;
use crate::model::row::RowId;
use crate::store::{Image, Value};

/// An object's values as they are now.
pub(crate) struct Preview {
    /// A draft, until [`World::discard_preview`].
    pub row: RowId,
    /// By number, the arrays that the shadow does not have.
    pub arrays: Vec<Option<Items>>,
    /// The properties that differ from the shadow.
    pub changed: PropertySet,
}

impl World {
    /// The objects of a block of which the next tick may have news.
    pub fn pending(&self, block: usize) -> u64 {
        let block = &self.blocks[block];
        block.due() | block.access_edited | block.news.despawned | block.news.changed_for_any()
    }

    pub fn is_access_edited(&self, id: ObjectId) -> bool {
        self.blocks[id.block()].access_edited & id.bit() != 0
    }

    /// The live objects that have been spawned since the last tick.
    pub fn unpublished(&self) -> impl Iterator<Item = ObjectId> {
        self.listed.iter().flat_map(|index| {
            let block = &self.blocks[index];
            ones(block.live & !block.published).map(move |slot| block.id(index, slot))
        })
    }

    /// It follows the copy mode and a pause, but does not wait for an update rate.
    pub fn preview(&mut self, id: ObjectId) -> Preview {
        let block = &self.blocks[id.block()];
        let (object_type, place) = (block.object_type, block.place(id.slot()));
        let (shadow, is_new) =
            (block.slots[id.slot()].shadow, block.live & !block.published & id.bit() != 0);
        let is_due = is_new || block.due() & !block.paused & id.bit() != 0;
        let reads_live =
            is_new || (block.touched & !block.manual | block.copy_requested) & id.bit() != 0;
        let held = block.details[id.slot()].held_copy.filter(|_| is_due && !reads_live);
        let table = &mut self.storages[object_type].table;
        let (layout, row) =
            (table.layout.clone(), table.history.draft(held.unwrap_or(shadow), self.tick + 1));
        let mut preview = Preview { row, arrays: Vec::new(), changed: PropertySet::default() };
        if held.is_some() {
            // A copy that waits for its turn goes as it was made, whatever has been written since.
            preview.changed = table.history.differences(shadow, row);
            for (number, array) in layout.arrays.iter().enumerate() {
                let mirror = table.mirrors.get(place, number);
                let is_held = !std::ptr::eq(mirror.last_copy(), &mirror.items);
                preview.arrays.push(is_held.then(|| mirror.last_copy().clone()));
                preview.changed.extend(is_held.then_some(array.property));
            }
        }
        if !(is_due && reads_live) {
            return preview;
        }
        let mut image = Image::new(table, shadow);
        for (number, array) in layout.arrays.iter().enumerate() {
            // A new object has no mirrors yet.
            preview.arrays.push(is_new.then(|| table.mirrors.defaults[number].clone()));
            if !is_new {
                let items = table.mirrors.get(place, number).items.clone();
                image.set(vec![(array.property, Value::Items(items.into()))]);
            }
        }
        let all = (0..layout.properties.len()).collect();
        for (property, value) in self.live(id).changes(&image, &all) {
            preview.changed.insert(property);
            match value {
                Value::Words(words) => {
                    self.storages[object_type].table.history.set(row, property, &words)
                }
                Value::Items(items) => {
                    let (number, _) = layout.array(property).expect("only an array has items");
                    preview.arrays[number] = Some(*items);
                }
            }
        }
        preview
    }

    pub fn discard_preview(&mut self, id: ObjectId, preview: Preview) {
        self.storages[self.blocks[id.block()].object_type].table.history.discard(preview.row);
    }
}
