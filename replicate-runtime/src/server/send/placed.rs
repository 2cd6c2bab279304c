//! Spawns that start from a level.
//!
//! An object that is placed in a level is only sent to connections that have loaded that level. So
//! its spawn needs only what differs, and if nothing does, naming it in a section is enough.

use super::batch::Batch;
use super::encode::{EncodeKey, Start};
use crate::base::mask::select;
use crate::protocol::level::onlooker;
use crate::protocol::wire::Marks;
use crate::server::world::{Block, World};

impl Batch {
    /// Narrows a batch of spawns to some that can start from their level, if any can.
    #[inline]
    pub(super) fn or_from_level(self, world: &World, index: usize) -> Self {
        match self.encode_key.start {
            Start::Nothing if self.objects & world.block(index).placed != 0 => {
                self.cheapest_placed(world, index)
            }
            _ => self,
        }
    }

    fn cheapest_placed(self, world: &World, index: usize) -> Self {
        let placed = self.objects & world.block(index).placed;
        for start in [Start::Untouched, Start::Level] {
            let encode_key = EncodeKey { start, ..self.encode_key };
            let objects = select(placed, |slot| suffices(encode_key, world, index, slot));
            if objects != 0 {
                return Self { objects, encode_key, ..self };
            }
        }
        self
    }
}

/// Whether an update with this key gives a client all that a whole spawn would. It reads only the
/// values that the audience may see, so the choice leaks no others.
fn suffices(key: EncodeKey, world: &World, index: usize, slot: usize) -> bool {
    let (block, audience) = (world.block(index), key.audience);
    let (layout, access) = (&*world.table(block.object_type()).layout, &block.details(slot).access);
    let is_untouched = key.start == Start::Untouched;
    let has_plain_header = || {
        let has_marks = layout.is_smoothed && access.marks() != Marks::default();
        !audience.is_owner() && !has_marks && world.timing(index, slot).is_none()
    };
    let is_served = |property: usize| {
        let permitted = access.permits(layout, property, audience);
        let is_as_usual = permitted == layout.properties[property].condition.holds(onlooker(false));
        // A patch cannot carry what is permitted only at first sight.
        let can_carry = permitted && !is_untouched;
        let is_needed = || {
            access.permits_at_first_sight(layout, property, audience)
                && differs_from_level(world, block, slot, property)
        };
        (is_as_usual || !is_untouched) && (can_carry || !is_needed())
    };
    (!is_untouched || has_plain_header()) && (0..layout.properties.len()).all(is_served)
}

/// Whether a client cannot take the value of a placed object's property from its level.
pub(super) fn differs_from_level(world: &World, block: &Block, slot: usize, index: usize) -> bool {
    let (table, placement) = (world.table(block.object_type()), block.placement());
    let state = &placement.states[slot];
    let value = |row| table.history.row(row).property(index);
    !placement.shared.contains(index)
        || match table.layout.array(index) {
            Some((number, _)) => {
                table.mirrors.get(block.place(slot), number).items != state.arrays[number]
            }
            None => value(block.shadow(slot)) != value(state.row),
        }
}
