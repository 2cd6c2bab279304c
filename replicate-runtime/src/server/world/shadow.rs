//! Copying live values to the shadow, once for all connections.

use std::collections::HashSet;
use std::mem::Discriminant;
use std::time::Duration;

use super::access::Audience;
use super::batch::Batches;
use super::block::BlockChanges;
use super::sweep::Sweep;
use super::world::World;
use crate::base::id::{BLOCK_SIZE, ObjectId};
use crate::base::mask::{PropertySet, assign, ones};
use crate::base::prefetch::prefetch;
use crate::event::{EventObject, ServerEvent, Warning};
use crate::model::array::{Items, Patch};
use crate::model::declare::CopyMode;
use crate::model::handler::{ItemChanges, Role, Stage, Trigger};
use crate::model::row::RowId;
use crate::model::value::{Bound, Capture};
use crate::protocol::wire::SpawnOrigin;
use crate::schema::Schema;
use crate::store::Comparer;

/// A registered type and its property, the declaring type and its field, and a kind of bound.
type WarningKey = (usize, usize, &'static str, &'static str, Discriminant<Bound>);

pub(super) struct Differ {
    pub capture: Capture,
    pub comparer: Comparer,
    pub patch: Patch,
    /// Of the arrays of the object that is being copied.
    pub item_news: Vec<ItemChanges>,
    warned: HashSet<WarningKey>,
    pub batches: Batches,
    pub sweep: Sweep,
    /// The list of blocks that is being worked through.
    working: Vec<usize>,
}

impl Differ {
    pub fn new(schema: &Schema) -> Self {
        Self {
            capture: Capture::new(schema.vocabulary()),
            comparer: Comparer::default(),
            patch: Patch::default(),
            item_news: Vec::new(),
            warned: HashSet::new(),
            batches: Batches::new(schema),
            sweep: Sweep::default(),
            working: Vec::new(),
        }
    }
}

impl World {
    /// Starts the next tick: copies what is due, and leaves the outcome in `news`.
    pub fn advance(&mut self, now: Duration, history_ticks: u64) {
        let times = [std::mem::replace(&mut self.now, now), now];
        if self.names().needs_sweep() {
            self.forget_unused_names();
        }
        self.positions.clear();
        self.borrowed.rewind();
        let mut working = std::mem::take(&mut self.differ.working);
        self.listed.drain_into(&mut working);
        self.news.clear();
        for (turn, &index) in working.iter().enumerate() {
            working.get(turn + 8).into_iter().for_each(|&later| prefetch(&self.blocks[later]));
            let block = &self.blocks[index];
            let (due, stirred) = (block.due(), block.live & (block.touched | !block.published));
            let waiting = block.waiting(due, self.tick + 1, times);
            let routine = self.batch(index, due & !waiting);
            self.prefetch_with_arrays(index, due & self.blocks[index].published);
            // A copy that was asked for is made now, and held until the object's turn.
            for slot in ones(due & (!waiting | self.blocks[index].copy_requested) & !routine) {
                self.copy(self.blocks[index].id(index, slot), waiting >> slot & 1 == 1);
            }
            if stirred & !routine != 0 {
                self.read_positions(index, stirred & !routine);
            }
        }
        self.copy_batches();
        for &index in &working {
            let block = &mut self.blocks[index];
            block.forced = 0;
            if !block.news.is_empty() {
                self.news.push((
                    index,
                    BlockChanges { in_family: block.in_family, ..std::mem::take(&mut block.news) },
                ));
            }
            // What handlers wrote goes out in the next tick.
            if block.due() != 0 {
                self.listed.insert(index);
            }
        }
        working.clear();
        self.differ.working = working;
        self.tick += 1;
        for storage in &mut self.storages {
            storage.table.history.expire(self.tick.saturating_sub(history_ticks));
        }
    }

    #[cold]
    fn forget_unused_names(&mut self) {
        self.differ.capture.vocabulary.names.sweep(|show| {
            self.storages.iter().for_each(|storage| storage.table.visit_names(show));
            for block in &self.blocks {
                if !self.storages[block.object_type].table.layout.naming.is_empty() {
                    let births = (0..BLOCK_SIZE).flat_map(|slot| &block.details[slot].spawn_state);
                    let items = births.flat_map(|birth| &birth.arrays).flat_map(Items::iter);
                    items.for_each(|(_, words)| show(words));
                }
            }
        });
    }

    /// Relevancy follows the live position, whether or not the object is copied.
    #[inline]
    fn read_positions(&mut self, index: usize, objects: u64) {
        let block = &self.blocks[index];
        let table = &self.storages[block.object_type].table;
        if table.descriptor.placement.position.is_some() {
            let position =
                |slot| Some((block.id(index, slot), table.store.position(block.place(slot))?));
            self.positions.extend(ones(objects).filter_map(position));
        }
    }

    pub fn set_copy_mode(&mut self, root: ObjectId, mode: CopyMode) {
        for id in self.with_descendants(root) {
            assign(&mut self.list(id.block()).manual, id.bit(), mode == CopyMode::Manual);
            self.note_rate(id);
        }
    }

    pub fn request_copy(&mut self, root: ObjectId) {
        for id in self.with_descendants(root) {
            self.notice_shared_writes(id);
            self.list(id.block()).copy_requested |= id.bit();
        }
    }

    pub fn set_paused(&mut self, root: ObjectId, paused: bool) {
        for id in self.with_descendants(root) {
            let block = self.list(id.block());
            let holds_copy = block.details[id.slot()].held_copy.is_some();
            assign(&mut block.paused, id.bit(), paused);
            assign(&mut block.resuming, id.bit(), holds_copy && !paused);
        }
    }

    /// Copies what an object's next tick would, were it not paused.
    pub fn copy_final_state(&mut self, id: ObjectId) {
        self.notice_shared_writes(id);
        let block = self.list(id.block());
        block.paused &= !id.bit();
        assign(&mut block.resuming, id.bit(), block.details[id.slot()].held_copy.is_some());
        if block.due() & id.bit() != 0 {
            self.copy(id, false);
        }
        self.publish_final_motion(id);
    }

    pub(super) fn copy(&mut self, id: ObjectId, waits: bool) {
        let (block, bit) = (&mut self.blocks[id.block()], id.bit());
        let (first, paused) = (block.published & bit == 0, block.paused & bit != 0);
        let reads_live = first || (block.touched & !block.manual | block.copy_requested) & bit != 0;
        let holds = (block.resuming | block.paused) & bit != 0;
        let held = holds.then(|| block.details[id.slot()].held_copy.take()).flatten();
        block.copy_requested &= !bit;
        block.resuming &= !bit;
        let (mut row, mut changed) = (held, PropertySet::default());
        if reads_live {
            block.touched &= !bit;
            row = self.read_live(id, held, &mut changed);
        }
        let block = &self.blocks[id.block()];
        let (object_type, shadow, tick) =
            (block.object_type, block.slots[id.slot()].shadow, self.tick + 1);
        let (table, held_back) =
            (&mut self.storages[object_type].table, (paused || waits) && !first);
        if let (Some(_), Some(draft), false) = (held, row, held_back) {
            // The held copy may have been made ticks ago, and against an earlier one.
            changed = table.history.differences(shadow, draft);
            row = (!changed.is_empty()).then(|| table.history.draft(draft, tick));
            table.history.discard(draft);
        } else if first && row.is_none() {
            row = Some(table.history.draft(shadow, tick));
        }
        if !table.layout.arrays.is_empty() {
            self.copy_arrays(id, reads_live, held_back, &mut changed);
            if row.is_none() && !changed.is_empty() {
                row = Some(self.storages[object_type].table.history.draft(shadow, tick));
            }
        }
        if held_back {
            let block = &mut self.blocks[id.block()];
            block.details[id.slot()].held_copy = row;
            assign(&mut block.resuming, bit, row.is_some() && !paused);
        } else if let Some(row) = row {
            self.publish(id, row, &changed);
        }
    }

    /// Writes the live values that differ into `draft`, or into a new draft of the shadow.
    #[inline]
    fn read_live(
        &mut self,
        id: ObjectId,
        mut draft: Option<RowId>,
        changed: &mut PropertySet,
    ) -> Option<RowId> {
        let (block, differ) = (&self.blocks[id.block()], &mut self.differ);
        let table = &mut self.storages[block.object_type].table;
        table.store.capture(block.place(id.slot()), None, &mut differ.capture);
        let before = draft.unwrap_or(block.slots[id.slot()].shadow);
        let (layout, history, capture) = (&*table.layout, &mut table.history, &mut differ.capture);
        capture.hold_oversized(layout, |index| history.row(before).property(index));
        for (number, group) in layout.groups.iter().enumerate() {
            for span in &group.spans {
                let new = capture.span(span);
                let differing = layout.differing(
                    &span.words,
                    &history.row(before).values()[span.words.start..],
                    new,
                );
                if differing != 0 {
                    let row = *draft.get_or_insert_with(|| history.draft(before, self.tick + 1));
                    history.set_words(row, span.words.start, new);
                    changed.add_group(number, differing);
                }
            }
            for index in ones(group.irregular).map(|position| group.properties.start + position) {
                let property = &layout.properties[index];
                let old = history.row(before).value(property);
                if let Some(new) = differ.comparer.change(property, old, capture.property(index)) {
                    let row = *draft.get_or_insert_with(|| history.draft(before, self.tick + 1));
                    history.set(row, index, new);
                    changed.insert(index);
                }
            }
        }
        self.warn_of_overflows(id);
        draft
    }

    /// Warns of what did not fit in the last capture, unless it has before.
    #[inline]
    pub(super) fn warn_of_overflows(&mut self, id: ObjectId) {
        let differ = &mut self.differ;
        for overflow in differ.capture.overflows() {
            let block = &self.blocks[id.block()];
            let (type_name, field, bound) = (overflow.owner, overflow.field, overflow.bound);
            let kind = std::mem::discriminant(&bound);
            if differ.warned.insert((block.object_type, overflow.property, type_name, field, kind))
            {
                self.events.warn(Warning::OutOfBounds { object: id, type_name, field, bound });
            }
        }
    }

    /// Makes `row` an object's shadow, and tells the game.
    #[inline]
    fn publish(&mut self, id: ObjectId, row: RowId, changed: &PropertySet) {
        let (block, slot, tick) = (&mut self.blocks[id.block()], id.slot(), self.tick + 1);
        let (storage, place) = (&mut self.storages[block.object_type], block.place(slot));
        let (table, old) = (&mut storage.table, block.slots[slot].shadow);
        let first_sight = block.published & id.bit() == 0;
        table.history.set_written(row, if first_sight { 0 } else { changed.group(0) });
        table.history.push(&mut block.slots[slot].shadow, row, tick);

        if self.schema.notifies_on_authority() {
            let at_first_sight = first_sight.then(|| table.layout.always_notifying.union(changed));
            let due = at_first_sight.as_ref().unwrap_or(changed);
            let items = &self.differ.item_news;
            if due.intersects(&table.layout.notifying) || !items.is_empty() {
                let (old, vocabulary) = (table.history.row(old), &self.differ.capture.vocabulary);
                let trigger = Trigger { object: id, role: Role::Authority, tick, first_sight };
                let stage = Stage::Handlers { items, due, old, vocabulary };
                table.store.notify(place, stage, trigger, &mut self.game);
                self.differ.item_news.clear();
                block.touched |= id.bit();
            }
        }

        let details = &block.details[slot];
        let object = || EventObject { id, object_type: table.object_type, tag: details.tag };
        if first_sight {
            block.published |= id.bit();
            block.news.spawned |= id.bit();
            let (object, is_life) = (object(), matches!(details.origin, SpawnOrigin::PoolSlot(_)));
            if block.lives & id.bit() != 0 {
                self.keep_birth(id);
            }
            return self.events.push(match is_life {
                true => ServerEvent::Acquired { object },
                false => ServerEvent::Spawned { object },
            });
        }
        self.events
            .changed(&mut block.slots[slot].ticket, changed, || (object(), table.descriptor));
        let later = changed.iter().filter(|&index| index >= 64);
        storage.stamps.note(place, table.history.row(old), (changed.group(0), later), tick);
        let for_all = changed.intersects(&table.layout.unconditional);
        for (audience, objects) in Audience::all().into_iter().zip(&mut block.news.changed) {
            if for_all
                || changed
                    .iter()
                    .any(|index| details.access.permits(&table.layout, index, audience))
            {
                *objects |= id.bit();
            }
        }
    }
}
