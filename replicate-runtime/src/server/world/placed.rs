//! Spawns the objects that are placed in a level, and keeps the values that they were placed with.
//!
//! Each block of a level takes a block that is empty, so that its objects' ids follow from one
//! [`Home`]. Later objects may use the slots that are left, or that become free.

use std::collections::BTreeMap;

use super::World;
use crate::base::error::Error;
use crate::base::id::MAX_BLOCKS;
use crate::base::mask::PropertySet;
use crate::protocol::level::{LevelBlock, PlacedState, shared_properties};
use crate::protocol::wire::{Fingerprint, Home};

/// What a block keeps of its level, for as long as that is open.
pub(crate) struct Placement {
    /// The properties that clients take from the level.
    pub shared: PropertySet,
    /// By slot.
    pub states: Box<[PlacedState]>,
}

impl World {
    /// For each type among `blocks`, the blocks that a level can take, with the lowest last.
    fn vacant_homes(&self, blocks: &[LevelBlock]) -> BTreeMap<usize, Vec<usize>> {
        let mut vacant = BTreeMap::new();
        for block in blocks {
            vacant.entry(block.object_type).or_insert_with(|| {
                let all = self.storage(block.object_type).blocks().iter().rev().copied();
                all.filter(|&index| self.block(index).is_vacant()).collect()
            });
        }
        vacant
    }

    /// Checks that [`Self::place`] can spawn these objects.
    pub fn check_placeable(&self, blocks: &[LevelBlock]) -> Result<(), Error> {
        let mut vacant = self.vacant_homes(blocks);
        vacant.keys().try_for_each(|&object_type| self.check_context(object_type))?;
        let reused = blocks.iter().filter_map(|block| vacant.get_mut(&block.object_type)?.pop());
        let new = blocks.len() - reused.count();
        (self.blocks().len() + new <= MAX_BLOCKS).then_some(()).ok_or(Error::TooManyObjects)
    }

    /// Spawns a level's objects, all as roots.
    pub fn place(&mut self, blocks: &[LevelBlock]) -> (Vec<Home>, Fingerprint) {
        let (mut vacant, mut fingerprint) = (self.vacant_homes(blocks), Fingerprint::default());
        let homes = blocks.iter().map(|block| {
            let index = vacant.get_mut(&block.object_type).and_then(Vec::pop);
            let index = index.unwrap_or_else(|| self.add_block(block.object_type));
            self.fill(index, block, &mut fingerprint)
        });
        let homes = homes.collect();
        vacant.keys().for_each(|&object_type| self.objects.sort_room(object_type));
        (homes, fingerprint)
    }

    fn fill(&mut self, index: usize, from: &LevelBlock, fingerprint: &mut Fingerprint) -> Home {
        let table = self.objects.table_mut(from.object_type);
        let (descriptor, shared) = (table.descriptor, shared_properties(&table.layout));
        let states = from.capture(&self.schema, (table, self.differ.capture()), fingerprint);
        let placement = Placement { shared, states };
        let generation = self.objects.schedule(index).settle(placement, descriptor.copy_mode());
        let home = Home { block: index, generation };
        for (slot, (_, placed)) in from.objects.iter().enumerate() {
            let place = self.block(index).place(slot);
            placed.value.insert(self.store_mut(from.object_type), place, home.id(slot));
            if let Some(hertz) = descriptor.update_hz() {
                self.edit_update_rate(home.id(slot), |rate| rate.update_hz = Some(hertz));
            }
        }
        home
    }

    /// Drops what a block keeps of a level that has closed.
    pub fn unplace(&mut self, index: usize) {
        let (block, storage) = self.objects.block_and_storage_mut(index);
        let placement = block.take_placement().expect("the block is a level's");
        placement.states.iter().for_each(|state| storage.table.history.discard(state.row));
    }
}
