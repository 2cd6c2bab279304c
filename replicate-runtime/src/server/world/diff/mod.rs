//! The diff: copies live values to their shadows, once for all connections.
//!
//! A *copy* reads an object's live value into a draft row. The draft is then published as the
//! object's shadow, or is held while the object is paused or waits for its turn. `sweep` finds the
//! writes that no borrow has marked, and `preview` compares without publishing.

mod preview;
mod sweep;

use std::collections::HashSet;
use std::mem::Discriminant;
use std::time::Duration;

pub(super) use self::preview::{Preview, oversized};
use self::sweep::Sweep;
use super::Point;
use super::audience::Audience;
use super::block::{BlockChanges, CopyPlan};
use super::objects::{Objects, TypeStorage};
use crate::base::id::ObjectId;
use crate::base::mask::{PropertySet, ones};
use crate::base::prefetch::prefetch;
use crate::event::{EventQueue, ServerEvent, Warning};
use crate::model::array::Patch;
use crate::model::callback::ItemChanges;
use crate::model::handler::{GameValues, Role, Stage, Trigger};
use crate::model::row::RowId;
use crate::model::value::{Bound, Capture, Comparer, Vocabulary};
use crate::schema::Schema;
use crate::store::{Live, PreRemoval, Scanner, Table};

/// How many blocks lie between two stages of prefetching.
const LOOKAHEAD: usize = 3;

/// A registered type and its property, the declaring type and its field, and a kind of bound.
type WarningKey = (usize, usize, &'static str, &'static str, Discriminant<Bound>);

/// What the diff keeps between ticks: its last results, and its buffers.
pub(super) struct Differ {
    pub changes: Vec<(usize, BlockChanges)>,
    pub positions: Vec<(ObjectId, Point)>,
    /// Whether handlers run on the server.
    runs_handlers: bool,
    warned: HashSet<WarningKey>,
    sweep: Sweep,

    capture: Capture,
    comparer: Comparer,
    patch: Patch,
    /// The changes to the collections of the object that is being copied, for its handlers.
    item_changes: Vec<ItemChanges>,
    /// The blocks of the tick that is running.
    blocks: Vec<usize>,
}

impl Differ {
    /// The tables are made here too, since their defaults must use the differ's table of names.
    pub fn with_tables(schema: &Schema) -> (Self, Vec<Table>) {
        let mut capture = Capture::new(schema.vocabulary());
        let tables = schema.new_tables(&mut capture).collect();
        let differ = Self {
            changes: Vec::new(),
            positions: Vec::new(),
            runs_handlers: schema.notifies_on_authority(),
            warned: HashSet::new(),
            sweep: Sweep::default(),
            capture,
            comparer: Comparer::default(),
            patch: Patch::default(),
            item_changes: Vec::new(),
            blocks: Vec::new(),
        };
        (differ, tables)
    }

    pub fn add_block(&mut self, index: usize, table: &Table) {
        if !table.layout.swept.is_empty() {
            self.sweep.blocks.push(index);
        }
    }

    #[inline]
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.capture.vocabulary
    }

    pub fn capture(&mut self) -> &mut Capture {
        &mut self.capture
    }

    pub fn live<'a>(&'a mut self, table: &'a mut Table, place: usize) -> Live<'a> {
        Live::new(table, place, &mut self.capture, &mut self.comparer)
    }

    pub fn withhold_initial_only_changes(&mut self, objects: &Objects) {
        for (block, changes) in &mut self.changes {
            for slot in ones(changes.in_family & changes.changed_for_any()) {
                let state = objects.block(*block).details(slot).access.initial_only;
                for audience in Audience::all().into_iter().filter(|&each| state.applies_to(each)) {
                    changes.changed[audience.index()] &= !(1 << slot);
                }
            }
        }
    }

    /// Notes what the callbacks of maps are due for. At first sight there is no `old` row.
    #[inline(never)]
    fn note_map_changes(
        &mut self,
        table: &Table,
        old: Option<RowId>,
        new: RowId,
        changed: &PropertySet,
    ) {
        for index in table.watched_maps.iter().filter(|&it| old.is_none() || changed.contains(it)) {
            let value = |row| table.history.row(row).property(index);
            let node = &table.layout.properties[index].node;
            self.item_changes.push(ItemChanges::of_map(index, node, old.map(value), value(new)));
        }
    }
}

/// The differ at work, with all that it borrows from the world.
pub(super) struct Diff<'a> {
    pub differ: &'a mut Differ,
    pub objects: &'a mut Objects,
    pub events: &'a mut EventQueue<ServerEvent>,
    pub game: &'a mut GameValues,
    /// The tick that new shadows belong to.
    pub tick: u64,
}

impl Diff<'_> {
    /// Copies every object that is due. `times` are those of the last tick and of this one.
    pub fn run(&mut self, times: [Duration; 2]) {
        if self.differ.vocabulary().names.needs_sweep() {
            self.differ.capture.vocabulary.names.sweep(|show| self.objects.visit_names(show));
        }
        self.differ.positions.clear();
        self.differ.changes.clear();
        let mut blocks = std::mem::take(&mut self.differ.blocks);
        self.objects.start_tick(&mut blocks);
        // In a large world the objects are scattered, and most of a copy is waiting for memory.
        for turn in 0..blocks.len() + 3 * LOOKAHEAD {
            let behind = |stages: usize| blocks.get(turn.wrapping_sub(stages * LOOKAHEAD)).copied();
            behind(0).into_iter().for_each(|index| prefetch(self.objects.block(index)));
            behind(1).into_iter().for_each(|index| self.prefetch_slots(index));
            behind(2).into_iter().for_each(|index| self.prefetch_contents(index));
            behind(3).into_iter().for_each(|index| self.copy_block(index, times));
        }
        for index in blocks.drain(..) {
            let block = self.objects.block_mut(index);
            let changes = block.finish_tick();
            self.differ.changes.extend(changes.map(|changes| (index, changes)));
            // Some objects wait for their turn, and handlers may have written to others. Even if
            // those are manual, their writers are to be corrected.
            if block.due() != 0 || changes.is_some() && block.touched != 0 {
                self.objects.schedule(index);
            }
        }
        self.differ.blocks = blocks;
        debug_assert!(self.differ.changes.is_sorted_by_key(|&(index, _)| index));
    }

    fn prefetch_slots(&self, index: usize) {
        let block = self.objects.block(index);
        let storage = self.objects.storage(block.object_type());
        for slot in ones(block.due() & block.published) {
            block.prefetch_slot(slot);
            storage.stamps.prefetch_entry(block.place(slot));
            for number in 0..storage.table.layout.arrays.len() {
                prefetch(storage.table.mirrors.get(block.place(slot), number));
            }
        }
    }

    /// Follows the pointers that `prefetch_slots` has fetched.
    fn prefetch_contents(&self, index: usize) {
        let block = self.objects.block(index);
        let TypeStorage { table, stamps, .. } = self.objects.storage(block.object_type());
        for slot in ones(block.due() & block.published) {
            let place = block.place(slot);
            table.history.prefetch(block.shadow(slot));
            table.store.prefetch_contents(place);
            stamps.prefetch_recent(place, self.tick - 1);
            for (number, array) in table.layout.arrays.iter().enumerate() {
                table
                    .mirrors
                    .get(place, number)
                    .prefetch(table.store.array_ref(place, array.property));
            }
        }
    }

    fn copy_block(&mut self, index: usize, times: [Duration; 2]) {
        let block = self.objects.block(index);
        let may_have_moved = block.live & block.touched | block.needs_live_read();
        let waiting = block.waiting(block.due(), self.tick, times);
        // A requested copy is made now even if the object is waiting, and is held until its turn.
        for slot in ones(block.due() & (!waiting | block.copy_requested)) {
            self.copy(index, slot, waiting >> slot & 1 == 1);
        }
        self.read_positions(index, may_have_moved);
    }

    /// Relevancy follows the live position, whether or not the object is copied.
    #[inline]
    fn read_positions(&mut self, index: usize, objects: u64) {
        let block = self.objects.block(index);
        let table = self.objects.table(block.object_type());
        if table.descriptor.placement.position.is_some() {
            let position =
                |slot| Some((block.id(index, slot), table.store.position(block.place(slot))?));
            self.differ.positions.extend(ones(objects).filter_map(position));
        }
    }

    /// Ends an object's pause, and publishes now what its next turn would.
    pub fn copy_final_state(&mut self, id: ObjectId) {
        self.sweep_block(id.block(), id.bit());
        let block = self.objects.schedule(id.block());
        block.set_paused(id.slot(), false);
        if block.due() & id.bit() != 0 {
            self.copy(id.block(), id.slot(), false);
        }
    }

    /// Copies one due object. The copy is held if the object is paused or `waits` for its turn,
    /// unless the object is new.
    fn copy(&mut self, index: usize, slot: usize, waits: bool) {
        let (block, storage) = self.objects.block_and_storage_mut(index);
        let CopyPlan { first_sight, paused, reads_live, held } = block.begin_copy(slot);
        let (id, shadow) = (block.id(index, slot), block.shadow(slot));
        let holds = (paused || waits) && !first_sight;

        let Table { layout, history, store, .. } = &mut storage.table;
        let (row, has_arrays) =
            (history.draft(held.unwrap_or(shadow), self.tick), !layout.arrays.is_empty());
        let mut changed = PropertySet::default();
        if reads_live {
            let buffers = (&mut self.differ.capture, &mut self.differ.comparer);
            store.diff(block.place(slot), history, row, buffers, &mut changed);
        }
        if let Some(held) = held {
            history.discard(held);
            // So far `changed` is what differs from the held copy.
            changed = history.differences(shadow, row);
        }
        if reads_live {
            self.warn_of_overflows(id);
        }
        if has_arrays {
            self.copy_arrays(id, reads_live, holds, &mut changed);
        }

        if changed.is_empty() && !first_sight {
            self.objects.table_mut(self.objects.type_of(id)).history.discard(row);
        } else if holds {
            self.objects.block_mut(index).hold_copy(slot, row);
        } else {
            self.publish(id, row, &changed);
        }
    }

    /// Reads the live arrays if `reads_live`, and then `holds` their patches or applies them to
    /// their mirrors. Adds to `changed` each array that has changed or has a held patch.
    #[inline(never)]
    fn copy_arrays(
        &mut self,
        id: ObjectId,
        reads_live: bool,
        holds: bool,
        changed: &mut PropertySet,
    ) {
        let (block, storage) = self.objects.block_and_storage_mut(id.block());
        let (table, place) = (&mut storage.table, block.place(id.slot()));
        let (first_sight, tick) = (block.published & id.bit() == 0, self.tick);
        let Differ { capture, comparer, patch, item_changes, runs_handlers, .. } =
            &mut *self.differ;
        if first_sight {
            table.mirrors.reset(&table.layout, place);
        }
        capture.clear_overflows();
        for (number, layout) in table.layout.arrays.iter().enumerate() {
            let mirror = table.mirrors.get_mut(place, number);
            patch.clear();
            if reads_live {
                let live = table.store.array(place, layout.property);
                mirror.copy(live, &mut Scanner { layout, capture, comparer }, patch);
            }
            if holds {
                changed.extend(mirror.hold(patch).then_some(layout.property));
                continue;
            }
            mirror.resume(layout, patch);
            if patch.is_empty() && !first_sight {
                continue;
            }
            if *runs_handlers {
                let before = match first_sight {
                    true => &table.mirrors.defaults[number],
                    false => &table.mirrors.get(place, number).items,
                };
                item_changes.extend(ItemChanges::of(layout, &table.survey, patch, before));
                if table.survey.watches_items(layout.property) && !patch.removed.is_empty() {
                    let trigger = Trigger { object: id, role: Role::Authority, tick, first_sight };
                    let (store, vocabulary) = (&mut *table.store, &capture.vocabulary);
                    let removal = PreRemoval { store, place, layout, vocabulary };
                    removal.run(patch, before, trigger, self.game);
                    block.touch(id.bit());
                }
            }
            let mirror = table.mirrors.get_mut(place, number);
            mirror.items.apply(patch);
            if !first_sight {
                mirror.log.record(patch, tick, mirror.items.len(), table.history.horizon());
            }
            let is_default =
                || table.mirrors.get(place, number).items == table.mirrors.defaults[number];
            if !(first_sight && is_default()) {
                changed.insert(layout.property);
            }
        }
        self.warn_of_overflows(id);
    }

    /// Warns of the values that did not fit in the last capture, once for each field and bound.
    #[inline]
    fn warn_of_overflows(&mut self, id: ObjectId) {
        for overflow in self.differ.capture.overflows() {
            let (type_name, field, bound) = (overflow.owner, overflow.field, overflow.bound);
            let kind = std::mem::discriminant(&bound);
            let key = (self.objects.type_of(id), overflow.property, type_name, field, kind);
            if self.differ.warned.insert(key) {
                self.events.warn(Warning::OutOfBounds { object: id, type_name, field, bound });
            }
        }
    }

    /// Makes the draft `row` an object's shadow, runs the object's handlers, and queues its event.
    #[inline]
    fn publish(&mut self, id: ObjectId, row: RowId, changed: &PropertySet) {
        let (block, storage) = self.objects.block_and_storage_mut(id.block());
        let (table, slot, tick) = (&mut storage.table, id.slot(), self.tick);
        let (place, old) = (block.place(slot), block.shadow(slot));
        let first_sight = block.published & id.bit() == 0;
        let mut head = old;
        table.history.set_written(row, if first_sight { 0 } else { changed.group(0) });
        table.history.push(&mut head, row, tick);
        block.set_shadow(slot, head);

        if self.differ.runs_handlers {
            let at_first_sight = first_sight.then(|| table.layout.always_notifying.union(changed));
            let due = at_first_sight.as_ref().unwrap_or(changed);
            if !table.watched_maps.is_empty() {
                let old = (!first_sight).then_some(old);
                self.differ.note_map_changes(table, old, head, changed);
            }
            let items = &self.differ.item_changes;
            if due.intersects(&table.layout.notifying) || !items.is_empty() {
                let (old, vocabulary) = (table.history.row(old), &self.differ.capture.vocabulary);
                let trigger = Trigger { object: id, role: Role::Authority, tick, first_sight };
                let stage = Stage::Handlers { items, due, old, vocabulary };
                table.store.notify(place, stage, trigger, self.game);
                self.differ.item_changes.clear();
                // A handler may have written to the object.
                block.touch(id.bit());
            }
        }

        if first_sight {
            block.mark_published(slot);
            if block.lives & id.bit() != 0 {
                self.objects.keep_spawn_state(id, tick);
            }
            let object = self.objects.event_object(id);
            return self.events.push(match self.objects.pool_slot_of(id) {
                Some(_) => ServerEvent::Acquired { object },
                None => ServerEvent::Spawned { object },
            });
        }
        block.report_change(id, changed, table, self.events);
        storage.stamps.note(place, (old, table.history.row(old)), changed, tick);
        if changed.intersects(&table.layout.unconditional) {
            block.mark_changed_for_all(slot);
        } else {
            block.mark_changed(slot, |access, audience| {
                changed.iter().any(|index| access.permits(&table.layout, index, audience))
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::World;
    use super::super::tests::{Counter, spawn, world};
    use super::*;
    use crate::model::declare::CopyMode;

    /// Runs a tick of 10 ms, and returns the objects of the first block that have changed.
    fn tick(world: &mut World) -> u64 {
        world.advance(Duration::from_millis(10 * (world.tick() + 1)), 8);
        world.changes().first().map_or(0, |(_, changes)| changes.changed_for_any())
    }

    fn published_object() -> (World, ObjectId) {
        let mut world = world();
        let id = spawn(&mut world);
        tick(&mut world);
        assert_eq!(world.changes()[0].1.spawned, id.bit());
        (world, id)
    }

    fn write(world: &mut World, id: ObjectId, value: u32) {
        world.get_mut::<Counter>(id).unwrap().value = value;
    }

    fn shadow(world: &World, id: ObjectId) -> u32 {
        world.table(0).history.row(world.block(id.block()).shadow(id.slot())).property(0)[0]
    }

    #[test]
    fn a_write_is_published_once_and_an_equal_value_is_no_change() {
        let (world, id) = &mut published_object();
        write(world, *id, 5);
        assert_eq!((tick(world), shadow(world, *id)), (id.bit(), 5));
        assert!(!world.has_work());
        write(world, *id, 5);
        assert_eq!(tick(world), 0);
    }

    #[test]
    fn a_manual_copy_made_in_a_pause_is_published_as_it_was_made() {
        let (world, id) = &mut published_object();
        world.set_copy_mode(*id, CopyMode::Manual);
        world.set_paused(*id, true);
        write(world, *id, 5);
        world.request_copy(*id);
        assert_eq!(tick(world), 0);
        write(world, *id, 6);
        world.set_paused(*id, false);
        assert_eq!((tick(world), shadow(world, *id)), (id.bit(), 5));
        assert_eq!(world.block(0).awaiting_request(), id.bit());
    }

    #[test]
    fn a_write_that_is_undone_within_a_pause_is_no_change() {
        let (world, id) = &mut published_object();
        world.set_paused(*id, true);
        write(world, *id, 5);
        tick(world);
        write(world, *id, 0);
        world.set_paused(*id, false);
        assert_eq!(tick(world), 0);
    }

    #[test]
    fn a_rate_limited_write_waits_for_its_turn_unless_the_wait_is_skipped() {
        let (world, id) = &mut published_object();
        world.edit_update_rate(*id, |rate| rate.update_hz = Some(25.0));
        write(world, *id, 5);
        assert_eq!([(); 4].map(|()| tick(world)), [0, 0, 0, id.bit()]);
        write(world, *id, 6);
        world.skip_wait(*id);
        assert_eq!(tick(world), id.bit());
        write(world, *id, 7);
        assert_eq!(tick(world), 0);
    }

    #[test]
    fn a_despawn_publishes_the_final_state_of_a_paused_object() {
        let (world, id) = &mut published_object();
        world.set_paused(*id, true);
        write(world, *id, 5);
        tick(world);
        world.despawn(*id);
        assert_eq!((tick(world), shadow(world, *id)), (id.bit(), 5));
    }
}
