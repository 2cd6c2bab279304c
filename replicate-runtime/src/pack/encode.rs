//! One object's update, from its shadow and its history.

use crate::diff::{Audience, World};
use crate::wire::{Absolute, BitWriter, Lead, Standing, UpdateWriter};

/// What a client starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Start {
    /// It holds the object's state at both ticks, and the server's history still has them.
    Bases { base: u64, older: u64 },
    /// It held the state at this tick. At 0 it holds a copy of which nothing is known.
    Since(u64),
    /// It has no copy.
    #[default]
    Nothing,
    /// It holds the present state, and needs no values.
    Present,
}

/// All that an update's bits depend on, apart from the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Recipe {
    pub start: Start,
    pub audience: Audience,
}

impl Recipe {
    #[inline]
    pub fn encode(
        self,
        world: &World,
        block: usize,
        slot: usize,
        out: &mut BitWriter,
        names: &mut Vec<u32>,
    ) {
        let (objects, audience) = (&world.blocks[block], self.audience);
        let shelf = &world.shelves[objects.object_type];
        let (layout, history) = (&*shelf.table.layout, &shelf.table.history);
        let (shadow, access) = (objects.shadows[slot], &objects.details[slot].access);
        let stamps = || shelf.stamps.of(objects.place(slot));
        let permits = |index| access.permits(layout, index, audience);
        let standing = |generation| Standing {
            generation,
            owned: audience.owner,
            autonomous: access.is_autonomous(audience),
        };
        let mut writer = UpdateWriter { layout, out, names };
        match self.start {
            Start::Bases { base, older } => {
                let at = |from, tick| history.at(from, tick).expect("bases are within the history");
                let (base_row, lead) =
                    (at(shadow, base), Lead::new(world.tick - base, base - older));
                let rows =
                    [history.row(shadow), history.row(base_row), history.row(at(base_row, older))];
                let written_ago = |index: usize| {
                    let written_at = stamps().0[index];
                    (written_at > base).then(|| world.tick - written_at)
                };
                let written_ago = (rows[0].previous() != base_row).then_some(written_ago);
                writer.delta(rows, lead, permits, written_ago);
            }
            Start::Since(tick) => writer.absolute(standing(None), history.row(shadow), |index| {
                let (written_at, permitted_at) = stamps();
                let conditional = layout.properties[index].conditional;
                let is_new =
                    tick == 0 || conditional.is_some_and(|place| permitted_at[place] > tick);
                let permitted = permits(index);
                Absolute { permitted, carried: permitted && (written_at[index] > tick || is_new) }
            }),
            Start::Nothing => {
                let generation = Some(objects.id(block, slot).generation);
                writer.absolute(standing(generation), history.row(shadow), |index| Absolute {
                    permitted: permits(index),
                    carried: access.permits_at_first_sight(layout, index, audience),
                });
            }
            Start::Present => {}
        }
    }
}
