//! One object's update, from its shadow and its history.

use super::placed::differs_from_level;
use crate::base::mask::ones;
use crate::model::array::Items;
use crate::model::layout::{Group, Layout};
use crate::model::row::RowId;
use crate::protocol::wire::{
    Absolute, ArrayWriter, BitWriter, Lead, Meter, ObjectHeader, Timing, UpdateWriter,
};
use crate::server::tracking::Baselines;
use crate::server::world::{Access, Audience, Block, SpawnState, TypeStorage, World};
use crate::store::Mirror;

/// What a client starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Start {
    /// It holds the object's state at both ticks, and the server's history still has them.
    Baselines { baseline: u64, older: u64 },
    /// It held the state at this tick. At 0 it holds a copy of which nothing is known.
    Since(u64),
    /// It has no copy.
    #[default]
    Nothing,
    /// It has no copy, and is to see the state with which this life began, at this tick.
    SpawnState(u64),
    /// It has no copy, and has the values with which the object is placed in its level.
    Level,
    /// The same, and it needs nothing else.
    Untouched,
    /// It holds the present state, and needs no values.
    Present,
}

impl Start {
    /// Whether the update starts a copy with the present state.
    #[inline]
    pub fn begins_copy(self) -> bool {
        matches!(self, Self::Nothing | Self::Level | Self::Untouched)
    }
}

/// All that an update's bits depend on, apart from the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct EncodeKey {
    pub start: Start,
    pub audience: Audience,
}

/// Prefetches for an object's delta, in three stages that each read what the last has asked for.
#[inline]
pub(super) fn prefetch_update(
    stage: usize,
    world: &World,
    block: &Block,
    slot: usize,
    baselines: Baselines,
) {
    let (storage, place) = (world.storage(block.object_type()), block.place(slot));
    let (history, stamps) = (&storage.table().history, storage.stamps());
    let ticks = [baselines.baseline, baselines.older];
    match stage {
        0 => {
            block.prefetch_slot(slot);
            stamps.prefetch_entry(place);
        }
        1 => {
            history.prefetch(block.shadow(slot));
            ticks.into_iter().for_each(|tick| stamps.prefetch_recent(place, tick));
        }
        _ => ticks.into_iter().for_each(|tick| history.prefetch(stamps.recent_row(place, tick))),
    }
}

/// Writes the updates of one block under one key.
pub(crate) struct Encoder<'a> {
    start: Start,
    audience: Audience,
    /// Only a delta uses it.
    lead: Lead,
    world: &'a World,
    index: usize,
    block: &'a Block,
    storage: &'a TypeStorage,
    layout: &'a Layout,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub fn new(EncodeKey { start, audience }: EncodeKey, world: &'a World, index: usize) -> Self {
        let lead = match start {
            Start::Baselines { baseline, older } => {
                Lead::new(world.tick() - baseline, baseline - older)
            }
            _ => Lead::default(),
        };
        let block = world.block(index);
        let storage = world.storage(block.object_type());
        let layout = &storage.table().layout;
        Self { start, audience, lead, world, index, block, storage, layout }
    }

    /// The diff has just read `objects`, but not their old rows.
    #[inline]
    pub fn prefetch_baselines(&self, objects: u64) {
        if let Start::Baselines { baseline, older } = self.start {
            let (world, baselines) = (self.world, Baselines { baseline, older });
            ones(objects).for_each(|slot| prefetch_update(2, world, self.block, slot, baselines));
        }
    }

    /// Writes an update, collects its names, and shows `meter` what its properties take.
    pub fn write(&self, slot: usize, out: &mut BitWriter, names: &mut Vec<u32>, meter: impl Meter) {
        let (layout, texts) = (self.layout, self.world.names());
        match self.start {
            Start::Baselines { baseline, older } => {
                self.delta(
                    slot,
                    [baseline, older],
                    UpdateWriter { meter, layout, out, names, texts },
                );
            }
            Start::Present | Start::Untouched => {}
            _ => self.absolute(slot, UpdateWriter { meter, layout, out, names, texts }),
        }
        if !layout.arrays.is_empty() {
            self.arrays(slot, out, names, meter);
        }
    }

    /// Writes a patch or a spawn outside a tick's packets, from the caller's values. `arrays` has, by
    /// number, those that differ from their mirrors, and may be short. Only the permitted properties
    /// that `carries` accepts are written. In a spawn that must be at least those without a condition.
    pub fn write_standalone(
        &self,
        slot: usize,
        (row, arrays): (RowId, &[Option<Items>]),
        carries: impl Fn(usize) -> bool,
        out: &mut BitWriter,
        names: &mut Vec<u32>,
    ) {
        let (layout, texts) = (self.layout, self.world.names());
        let access = &self.block.details(slot).access;
        let writer = UpdateWriter { meter: |_, _| {}, layout, out, names, texts };
        self.values(slot, (row, access, None), &carries, writer);
        for (number, layout) in layout.arrays.iter().enumerate() {
            if self.choose(access, layout.property, &carries).carried {
                let mirror =
                    || &self.storage.table().mirrors.get(self.block.place(slot), number).items;
                let items = arrays.get(number).and_then(Option::as_ref).unwrap_or_else(mirror);
                let mut writer = ArrayWriter { layout, items, out, names, texts };
                if self.is_spawn() { writer.all() } else { writer.replace_all(None) }
            }
        }
    }

    /// Whether the values are coded as a spawn's. Those that start from a level are a patch.
    fn is_spawn(&self) -> bool {
        !matches!(self.start, Start::Since(_) | Start::Level)
    }

    /// Whether the client of a patch or a spawn may lack the value that a property has in the shadow.
    #[inline]
    pub fn lacks(&self, slot: usize, index: usize) -> bool {
        if self.start == Start::Level {
            return differs_from_level(self.world, self.block, slot, index);
        }
        let Start::Since(tick @ 1..) = self.start else { return true };
        let (stamps, place) = (self.storage.stamps(), self.block.place(slot));
        let shadow = self.storage.table().history.row(self.block.shadow(slot));
        let conditional = self.layout.properties[index].conditional;
        conditional.is_some_and(|each| stamps.permitted_at(place, each) > tick)
            || stamps.written_at(place, shadow, index) > tick
    }

    #[inline(always)]
    fn delta(
        &self,
        slot: usize,
        [baseline, older]: [u64; 2],
        mut writer: UpdateWriter<'_, impl Meter>,
    ) {
        let (history, stamps) = (&self.storage.table().history, self.storage.stamps());
        let (place, shadow) = (self.block.place(slot), self.block.shadow(slot));
        let new = history.row(shadow);
        let rows = stamps.rows_at(place, history, (shadow, new.tick()), [baseline, older]);
        let words = [history.values(shadow), history.values(rows[0]), history.values(rows[1])];
        let candidates = |group: &Group| {
            let written = stamps.written_since(place, new, group, older);
            match written & group.conditional {
                0 => written,
                conditional => written & !self.withheld(slot, group, conditional),
            }
        };
        let written_ago = |index| {
            let written_at = stamps.written_at(place, new, index);
            (written_at > baseline).then(|| self.world.tick() - written_at)
        };
        writer.delta(new.format, words, self.lead, candidates, written_ago);
        if history.has_timing() {
            Timing::write(self.timing(slot), writer.out);
        }
    }

    /// Those of a group's `properties` that the audience may not see.
    #[inline(never)]
    fn withheld(&self, slot: usize, group: &Group, properties: u64) -> u64 {
        let access = &self.block.details(slot).access;
        group.select(properties, |index| !access.permits(self.layout, index, self.audience))
    }

    /// The writer is sent none of its values, and so no timing for them.
    fn timing(&self, slot: usize) -> Option<Timing> {
        let is_writer = self.block.details(slot).access.writer_since(self.audience) != 0;
        self.world.timing(self.index, slot).filter(|_| !is_writer)
    }

    /// What the update is made from, if that is not the shadow.
    fn spawn_state(&self, slot: usize) -> Option<&SpawnState> {
        matches!(self.start, Start::SpawnState(_))
            .then(|| self.block.details(slot).spawn_state.as_deref())?
    }

    /// Writes a patch or a spawn.
    #[inline(never)]
    fn absolute(&self, slot: usize, writer: UpdateWriter<'_, impl Meter>) {
        let source = match self.spawn_state(slot) {
            Some(state) => (state.row, &state.access, None),
            None => (self.block.shadow(slot), &self.block.details(slot).access, self.timing(slot)),
        };
        self.values(slot, source, |index| self.lacks(slot, index), writer);
    }

    #[inline]
    fn values(
        &self,
        slot: usize,
        (row, access, timing): (RowId, &Access, Option<Timing>),
        carries: impl Fn(usize) -> bool,
        mut writer: UpdateWriter<'_, impl Meter>,
    ) {
        let (id, row) = (self.block.id(self.index, slot), self.storage.table().history.row(row));
        let header = ObjectHeader {
            generation: self.is_spawn().then_some(id.generation),
            origin: self.block.relatives(slot).origin,
            owned: self.audience.is_owner(),
            autonomous: access.is_autonomous(self.audience),
            marks: access.marks(),
            timing,
        };
        writer.absolute(id, header, row, |index| self.choose(access, index, &carries));
    }

    #[inline]
    fn choose(&self, access: &Access, index: usize, carries: impl Fn(usize) -> bool) -> Absolute {
        let permitted = access.permits(self.layout, index, self.audience);
        if !self.is_spawn() {
            return Absolute { permitted, carried: permitted && carries(index) };
        }
        let carried =
            access.permits_at_first_sight(self.layout, index, self.audience) && carries(index);
        Absolute { permitted: permitted && carried, carried }
    }

    /// A delta flags each permitted array. Other updates have said which they carry.
    #[inline(never)]
    fn arrays(&self, slot: usize, out: &mut BitWriter, names: &mut Vec<u32>, meter: impl Meter) {
        let Self { world, block, storage, layout, .. } = *self;
        let (place, spawn_state) = (block.place(slot), self.spawn_state(slot));
        let access = spawn_state.map_or(&block.details(slot).access, |state| &state.access);
        let shadow = storage.table().history.row(block.shadow(slot));
        for (number, array) in layout.arrays.iter().enumerate() {
            let (index, Mirror { items, log, .. }) =
                (array.property, storage.table().mirrors.get(place, number));
            let items = spawn_state.map_or(items, |state| &state.arrays[number]);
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
                Start::Level if permitted && self.lacks(slot, index) => writer.all(),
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
