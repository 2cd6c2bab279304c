//! An update that one connection gets outside its tick's packets, from values of the caller's.

use crate::base::id::ObjectId;
use crate::model::array::Items;
use crate::model::row::RowId;
use crate::protocol::wire::{Absolute, ArrayWriter, BitWriter, ObjectHeader, UpdateWriter};
use crate::server::world::{Audience, World};

/// A spawn or a patch that names no baseline.
pub(crate) struct Standalone<'a> {
    pub world: &'a World,
    pub id: ObjectId,
    pub audience: Audience,
    pub is_spawn: bool,
    pub row: RowId,
    /// By number, the arrays that differ from their shadows. It may be short.
    pub arrays: &'a [Option<Items>],
}

impl Standalone<'_> {
    /// Whether a client that has the state of tick `since`, or of none at 0, lacks a property that
    /// it may see. `is_changed` says that the value differs from the shadow's.
    pub fn is_lacking(&self, index: usize, since: u64, is_changed: bool) -> bool {
        let block = self.world.block(self.id.block());
        let (storage, slot) = (self.world.storage(block.object_type()), self.id.slot());
        let (layout, details) = (&*storage.table().layout, block.details(slot));
        let (place, shadow) = (block.place(slot), storage.table().history.row(block.shadow(slot)));
        let is_newly_permitted = layout.properties[index]
            .conditional
            .is_some_and(|conditional| storage.stamps().permitted_at(place, conditional) > since);
        let is_lacking = is_changed
            || is_newly_permitted
            || since < details.initial_only_ended_at.max(1)
            || storage.stamps().written_at(place, shadow, index) > since;
        is_lacking
            && details.access.permits(layout, index, self.audience)
            && !details.access.initial_only.applies_to(self.audience)
    }

    /// Writes the permitted properties that `carries` accepts. In a spawn that must be at least
    /// those without a condition.
    pub fn write(
        &self,
        carries: impl Fn(usize) -> bool,
        out: &mut BitWriter,
        names: &mut Vec<u32>,
    ) {
        let Self { world, id, audience, is_spawn, .. } = *self;
        let block = world.block(id.block());
        let (table, details) = (world.table(block.object_type()), block.details(id.slot()));
        let (layout, access) = (&*table.layout, &details.access);
        let choose = |index| {
            let permitted = access.permits(layout, index, audience);
            if is_spawn {
                let carried =
                    access.permits_at_first_sight(layout, index, audience) && carries(index);
                Absolute { permitted: permitted && carried, carried }
            } else {
                Absolute { permitted, carried: permitted && carries(index) }
            }
        };
        let header = ObjectHeader {
            generation: is_spawn.then_some(id.generation),
            origin: block.relatives(id.slot()).origin,
            owned: audience.owner,
            autonomous: access.is_autonomous(audience),
            marks: access.marks(),
            timing: None,
        };
        let mut writer =
            UpdateWriter { meter: |_, _| {}, layout, out, names, texts: world.names() };
        writer.absolute(id, header, table.history.row(self.row), choose);
        for (number, layout) in layout.arrays.iter().enumerate() {
            if choose(layout.property).carried {
                let shadow = || &table.mirrors.get(block.place(id.slot()), number).items;
                let items = self.arrays.get(number).and_then(Option::as_ref).unwrap_or_else(shadow);
                let mut writer = ArrayWriter { layout, items, out, names, texts: world.names() };
                if is_spawn { writer.all() } else { writer.replace_all(None) }
            }
        }
    }
}
