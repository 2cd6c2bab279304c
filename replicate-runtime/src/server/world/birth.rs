//! The state with which a life began, for the connections that get it late.

use super::access::{Access, Audience};
use super::world::World;
use crate::base::id::ObjectId;
use crate::model::array::Items;
use crate::model::row::RowId;

/// The most ended births that wait to be reused, so that a warm pool does not allocate.
const MAX_SPARE: usize = 4096;

/// All that a spawn of a life's first tick was made from.
pub(crate) struct SpawnState {
    pub row: RowId,
    pub arrays: Vec<Items>,
    pub access: Access,
    /// By connection, the audience of each witness that was the owner or a replay.
    audiences: Vec<(usize, Audience)>,
}

#[derive(Default)]
#[expect(clippy::vec_box, reason = "the boxes are what is reused")]
pub(super) struct SpareBirths(Vec<Box<SpawnState>>);

impl SpawnState {
    /// For a witness that is the owner or a replay.
    pub fn note_witness(&mut self, connection: usize, audience: Audience) {
        self.audiences.push((connection, audience));
    }

    /// What a witness was in that tick.
    pub fn audience_of(&self, connection: usize) -> Audience {
        let witness = self.audiences.iter().find(|witness| witness.0 == connection);
        witness.map(|witness| witness.1).unwrap_or_default()
    }
}

impl SpareBirths {
    pub fn put(&mut self, mut birth: Box<SpawnState>) {
        birth.arrays.clear();
        birth.audiences.clear();
        self.0.extend((self.0.len() < MAX_SPARE).then_some(birth));
    }
}

impl World {
    /// Keeps the first shadow of a life, or of a subobject that it begins with.
    pub(super) fn keep_birth(&mut self, id: ObjectId) {
        let (block, slot) = (&mut self.blocks[id.block()], id.slot());
        let (table, place) = (&mut self.storages[block.object_type].table, block.place(slot));
        let row = table.history.draft(block.slots[slot].shadow, self.tick + 1);
        let mut birth = self.spare_births.0.pop().unwrap_or_else(|| {
            Box::new(SpawnState {
                row,
                arrays: Vec::new(),
                access: Access::NONE,
                audiences: Vec::new(),
            })
        });
        (birth.row, birth.access) = (row, block.details[slot].access.clone());
        let items = |number| table.mirrors.get(place, number).items.clone();
        birth.arrays.extend((0..table.layout.arrays.len()).map(items));
        block.details[slot].spawn_state = Some(birth);
    }
}
