//! An update that one connection gets outside its tick's packets, from values of the caller's.

use crate::ObjectId;
use crate::array::Items;
use crate::diff::{Audience, World};
use crate::state::RowId;
use crate::wire::{Absolute, ArrayWriter, BitWriter, Standing, UpdateWriter};

/// A spawn or a patch that names no base.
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
    /// Writes the permitted properties that `carries` accepts. In a spawn that must be at least
    /// those without a condition.
    pub fn write(
        &self,
        carries: impl Fn(usize) -> bool,
        out: &mut BitWriter,
        names: &mut Vec<u32>,
    ) {
        let Self { world, id, audience, is_spawn, .. } = *self;
        let block = &world.blocks[id.block()];
        let (table, details) = (&world.shelves[block.object_type].table, &block.details[id.slot()]);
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
        let standing = Standing {
            generation: is_spawn.then_some(id.generation),
            descent: details.descent,
            owned: audience.owner,
            autonomous: access.is_autonomous(audience),
            marks: access.marks(),
        };
        let mut writer = UpdateWriter { meter: |_, _| {}, layout, out, names };
        writer.absolute(standing, table.history.row(self.row), choose);
        for (number, layout) in layout.arrays.iter().enumerate() {
            if choose(layout.property).carried {
                let shadow = || &table.mirrors.get(block.place(id.slot()), number).items;
                let items = self.arrays.get(number).and_then(Option::as_ref).unwrap_or_else(shadow);
                let mut writer = ArrayWriter { layout, items, out, names };
                if is_spawn { writer.all() } else { writer.afresh(None) }
            }
        }
    }
}
