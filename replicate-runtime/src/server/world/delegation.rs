//! The live values of objects that clients write, reached without knowing their type.

use super::world::World;
use crate::base::id::ObjectId;
use crate::store::{Image, Live};

impl World {
    /// A live object's value. Writing through it does not [touch](Self::mark_touched) the object.
    pub fn live(&mut self, id: ObjectId) -> Live<'_> {
        let block = &self.blocks[id.block()];
        self.live_at(block.object_type, block.place(id.slot()))
    }

    pub fn live_at(&mut self, object_type: usize, place: usize) -> Live<'_> {
        let (table, differ) = (&mut self.storages[object_type].table, &mut self.differ);
        Live::new(table, place, &mut differ.capture, &mut differ.comparer)
    }

    pub fn is_touched(&self, id: ObjectId) -> bool {
        self.blocks[id.block()].touched & id.bit() != 0
    }

    pub fn mark_touched(&mut self, id: ObjectId) {
        self.list(id.block()).touched |= id.bit();
    }

    /// A live object's shadow, without its fast arrays.
    pub fn shadow_image(&self, id: ObjectId) -> Image {
        let block = &self.blocks[id.block()];
        Image::new(&self.storages[block.object_type].table, block.slots[id.slot()].shadow)
    }

    /// Says from which tick the owner writes a live object, or with 0 that it does not.
    pub fn delegate(&mut self, id: ObjectId, tick: u64) {
        if self.blocks[id.block()].details[id.slot()].access.delegated_at != tick {
            self.edit_access(id).expect("the object is live").delegated_at = tick;
        }
    }
}
