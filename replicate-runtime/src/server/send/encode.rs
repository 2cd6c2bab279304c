//! One object's update, from its shadow and its history.

use super::plain::PlainDeltas;
use crate::protocol::wire::{
    Absolute, ArrayWriter, BitWriter, Lead, Meter, ObjectHeader, Timing, UpdateWriter,
};
use crate::server::world::{Audience, Block, SpawnState, World};
use crate::store::Mirror;

/// What a client starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Start {
    /// It holds the object's state at both ticks, and the server's history still has them.
    Baselines { baseline: u64, older: u64 },
    /// It held the state at this tick. At 0 it holds a copy of which nothing is known.
    Since(u64),
    /// It has no copy.
    #[default]
    Nothing,
    /// It has no copy, and is to see the state with which this life began, at this tick.
    SpawnState(u64),
    /// It holds the present state, and needs no values.
    Present,
}

/// All that an update's bits depend on, apart from the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct EncodeKey {
    pub start: Start,
    pub audience: Audience,
}

impl EncodeKey {
    /// Writes the update of the object in each slot that it is given.
    #[inline(always)]
    pub fn encoder(
        self,
        world: &World,
        block: usize,
    ) -> impl Fn(usize, &mut BitWriter, &mut Vec<u32>) {
        let objects = world.block(block);
        let plain = PlainDeltas::new(self, world, objects.object_type());
        #[inline(always)]
        move |slot, out, names| {
            if plain.as_ref().and_then(|plain| plain.write(objects, slot, out)).is_none() {
                self.encode(world, block, slot, out, names, |_, _| {});
            }
        }
    }

    /// Writes any update, and shows `meter` what its properties take.
    #[inline(never)]
    pub fn encode(
        self,
        world: &World,
        block: usize,
        slot: usize,
        out: &mut BitWriter,
        names: &mut Vec<u32>,
        meter: impl Meter,
    ) {
        let objects = world.block(block);
        let storage = world.storage(objects.object_type());
        let (layout, history) = (&*storage.table().layout, &storage.table().history);
        if let Start::Baselines { baseline, older } = self.start {
            let new = history.row(objects.shadow(slot));
            let previous = if new.tick() > baseline { history.row(new.previous()) } else { new };
            let baseline_row = history.row_at(previous, baseline);
            let written_ago = |index: usize| {
                let written_at = storage.stamps().written_at(objects.place(slot), new, index);
                (written_at > baseline).then(|| world.tick() - written_at)
            };
            let written_ago = (previous.tick() > baseline).then_some(written_ago);
            let permits =
                |index| objects.details(slot).access.permits(layout, index, self.audience);
            let rows = [new, baseline_row, history.row_at(baseline_row, older)];
            let lead = Lead::new(world.tick() - baseline, baseline - older);
            UpdateWriter { meter, layout, out, names, texts: world.names() }.delta(
                rows,
                lead,
                permits,
                written_ago,
            );
            if history.has_timing() {
                Timing::write(self.timing(world, block, slot), out);
            }
        } else {
            self.encode_without_baselines(world, block, slot, out, names, meter);
        }
        if !layout.arrays.is_empty() {
            self.encode_arrays(world, block, slot, out, names, meter);
        }
    }

    /// The writer is sent none of its values, and so no timing for them.
    fn timing(self, world: &World, block: usize, slot: usize) -> Option<Timing> {
        let tenure = world.block(block).details(slot).access.writer_since(self.audience);
        world.timing(block, slot).filter(|_| tenure == 0)
    }

    /// What the update is made from, if that is not the shadow.
    #[inline]
    fn birth(self, block: &Block, slot: usize) -> Option<&SpawnState> {
        matches!(self.start, Start::SpawnState(_))
            .then(|| block.details(slot).spawn_state.as_deref())?
    }

    #[inline(never)]
    fn encode_without_baselines(
        self,
        world: &World,
        block: usize,
        slot: usize,
        out: &mut BitWriter,
        names: &mut Vec<u32>,
        meter: impl Meter,
    ) {
        let (objects, audience) = (world.block(block), self.audience);
        let storage = world.storage(objects.object_type());
        let (layout, history) = (&*storage.table().layout, &storage.table().history);
        let (shadow, birth) = (objects.shadow(slot), self.birth(objects, slot));
        let access = birth.map_or(&objects.details(slot).access, |birth| &birth.access);
        let (stamps, place) = (storage.stamps(), objects.place(slot));
        let permits = |index| access.permits(layout, index, audience);
        let standing = |generation| ObjectHeader {
            generation,
            origin: objects.relatives(slot).origin,
            owned: audience.owner,
            autonomous: access.is_autonomous(audience),
            marks: access.marks(),
            timing: self.timing(world, block, slot).filter(|_| birth.is_none()),
        };
        let mut writer = UpdateWriter { meter, layout, out, names, texts: world.names() };
        match self.start {
            Start::Since(tick) => writer.absolute(standing(None), history.row(shadow), |index| {
                let conditional = layout.properties[index].conditional;
                let is_new = tick == 0
                    || conditional
                        .is_some_and(|conditional| stamps.permitted_at(place, conditional) > tick);
                let permitted = permits(index);
                let is_written = || stamps.written_at(place, history.row(shadow), index) > tick;
                Absolute { permitted, carried: permitted && (is_new || is_written()) }
            }),
            Start::Nothing | Start::SpawnState(_) => {
                let generation = Some(objects.id(block, slot).generation);
                writer.absolute(
                    standing(generation),
                    history.row(birth.map_or(shadow, |birth| birth.row)),
                    |index| Absolute {
                        permitted: permits(index),
                        carried: access.permits_at_first_sight(layout, index, audience),
                    },
                );
            }
            Start::Present | Start::Baselines { .. } => {}
        }
    }

    /// A delta flags each permitted array. Other updates have said which they carry.
    #[inline(never)]
    fn encode_arrays(
        self,
        world: &World,
        block: usize,
        slot: usize,
        out: &mut BitWriter,
        names: &mut Vec<u32>,
        meter: impl Meter,
    ) {
        let objects = world.block(block);
        let (storage, place) = (world.storage(objects.object_type()), objects.place(slot));
        let (layout, birth) = (&*storage.table().layout, self.birth(objects, slot));
        let access = birth.map_or(&objects.details(slot).access, |birth| &birth.access);
        let shadow = storage.table().history.row(objects.shadow(slot));
        for (number, array) in layout.arrays.iter().enumerate() {
            let (index, Mirror { items, log, .. }) =
                (array.property, storage.table().mirrors.get(place, number));
            let items = birth.map_or(items, |birth| &birth.arrays[number]);
            let conditional = layout.properties[index].conditional;
            let permitted = conditional.is_none() || access.permits(layout, index, self.audience);
            let (start, written_at) =
                (out.len(), storage.stamps().written_at(place, shadow, index));
            let mut writer = ArrayWriter { layout: array, items, out, names, texts: world.names() };
            match self.start {
                Start::Baselines { baseline, .. } if permitted => {
                    writer.out.flag(written_at > baseline);
                    if written_at > baseline {
                        writer.since(log, baseline, world.tick());
                    }
                }
                Start::Since(tick) if permitted => {
                    let permitted_at =
                        conditional.map_or(0, |each| storage.stamps().permitted_at(place, each));
                    if tick == 0 {
                        writer.replace_all(None);
                    } else if permitted_at > tick {
                        // A reset from before then is withheld like any other change.
                        let reset = log.reset_at() > permitted_at;
                        writer.replace_all(reset.then(|| world.tick() - log.reset_at()));
                    } else if written_at > tick {
                        writer.since(log, tick, world.tick());
                    }
                }
                Start::Nothing | Start::SpawnState(_)
                    if access.permits_at_first_sight(layout, index, self.audience) =>
                {
                    writer.all();
                }
                _ => {}
            }
            meter(index, out.len() - start);
        }
    }
}
