//! The values that the game sees, and the versions that they come from.
//!
//! Every write to a copy goes through [`Storage`], which runs the game's hooks and handlers and
//! queues its events. A *version* is a row of the type's history. A *mirror* holds the items of a
//! fast array as they were last received.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashSet};

use foldhash::HashMap;

use super::Game;
use super::levels::Levels;
use super::references::{Holder, References};
use super::slots::{Slot, Slots};
use super::watchers::Watchers;
use crate::base::id::ObjectId;
use crate::base::mask::{PropertySet, ones};
use crate::base::sort::sort_by;
use crate::event::{ClientEvent, DespawnReason, DespawnedValue, EventObject, EventQueue};
use crate::model::array::{ItemId, ItemMatch, Patch};
use crate::model::callback::{ItemChanges, key_of_id};
use crate::model::declare::{Incoming, Replicated};
use crate::model::handler::{Role, Stage, Trigger};
use crate::model::layout::{Layout, Meaning};
use crate::model::motion::{Body, Sampling, Version};
use crate::model::row::{Flag, Row, RowId};
use crate::model::value::{Bound, Capture, Comparer, Overflow, Vocabulary};
use crate::protocol::wire::{NameReader, SpawnOrigin};
use crate::schema::Schema;
use crate::store::{
    Changes, Delta, History, Image, Live, PreRemoval, Scanner, Store, Table, Value, Values, changed,
};

/// One of the methods that bracket the writes of an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReceiveHook {
    /// The type's `#[rep(pre_receive)]`.
    Pre,
    /// The type's `#[rep(post_receive)]`.
    Post,
}

/// What the game has yet to be told about one copy. It is collected while a packet's values are
/// written, so that handlers run only after the last write.
#[derive(Default)]
pub(super) struct Notification {
    pub slot: usize,
    pub first_sight: bool,
    /// Whether the copy is new, and reuses the value of a parked pooled copy.
    is_reused: bool,
    pub removal: Option<DespawnReason>,
    changed: PropertySet,
    /// The properties whose handlers are to run.
    due: PropertySet,
    /// A draft with the local values that the update overwrote, if a handler could want them.
    old: Option<RowId>,
    items: Vec<ItemChanges>,
}

impl Notification {
    #[inline]
    pub fn new(slot: usize) -> Self {
        Self { slot, ..Self::default() }
    }

    /// Notes that some properties of a group have been received, and which of them `changed`.
    #[inline]
    fn received(&mut self, layout: &Layout, group: usize, received: u64, changed: u64) {
        let always = received & layout.always_notifying.group(group);
        self.changed.add_group(group, changed);
        self.due.add_group(group, changed & layout.notifying.group(group) | always);
    }

    /// Notes that the target of a reference has come or gone. If the reference is in an item of a
    /// fast array, that item's post-change callback is to run too.
    fn reference_changed(&mut self, table: &Table, place: Option<usize>, holder: Holder) {
        let Holder { property, item, .. } = holder;
        self.changed.insert(property);
        self.due.insert(property);
        let (Some(place), Some((number, layout))) = (place, table.layout.array(property)) else {
            return;
        };
        let items = &table.mirrors.get(place, number).items;
        if self.changes_of(property).is_none() {
            self.items.extend(ItemChanges::of(layout, &table.survey, &Patch::default(), items));
        }
        if let Some(changes) = self.changes_of(property) {
            changes.resolved.extend(match layout.is_map() {
                true => items.get(item).map(|words| layout.entry(words).0.into()),
                false => Some(key_of_id(item)),
            });
        }
    }

    /// Likewise for the entries of a map that refer to any of `targets`.
    fn entries_resolved(&mut self, version: Row<'_>, property: usize, targets: &HashSet<ObjectId>) {
        let (node, map) =
            (&version.format.layout.properties[property].node, version.property(property));
        if self.changes_of(property).is_none() {
            self.items.push(ItemChanges::none(property));
        }
        let changes = self.changes_of(property).expect("it has been added");
        for ((key, _), (entry, words)) in node.entries(map).zip(node.parts(map)) {
            let mut refers = false;
            entry.find(Meaning::Object, words, &mut |id| {
                refers |= targets.contains(&ObjectId::from_bits(id))
            });
            changes.resolved.extend(refers.then(|| key.into()));
        }
    }

    fn changes_of(&mut self, property: usize) -> Option<&mut ItemChanges> {
        self.items.iter_mut().find(|changes| changes.property == property)
    }
}

/// Which of a type's properties need more than their new values when they arrive.
struct Observed {
    /// Those that have handlers or callbacks, refer to objects, or come after the first 64 and so
    /// have no [dirty](Slot::dirty) bit.
    properties: PropertySet,
    /// Those that count as dirty in every copy, and so are always compared with the copy's values.
    always_dirty: u64,
}

impl Observed {
    fn new(Table { layout, survey, watched_maps, .. }: &Table) -> Self {
        let mut properties = layout.notifying.union(&layout.referring).union(watched_maps);
        properties.extend(64..layout.properties.len());
        // Equal opaque values can have different bytes, and a swept value needs no mutable borrow.
        let is_unknown =
            |index: usize| layout.properties[index].has_opaque || layout.swept.contains(index);
        let compared =
            ones(layout.notifying.group(0)).filter(|&it| survey.takes_old(it) || is_unknown(it));
        // A hook can edit any property.
        let hooked = if survey.has_hooks { u64::MAX } else { 0 };
        Self { properties, always_dirty: compared.fold(hooked, |set, index| set | 1 << index) }
    }
}

pub(crate) struct Storage {
    schema: Schema,
    /// By type.
    tables: Vec<Table>,
    observed: Vec<Observed>,
    /// The last life of each parked pooled copy, by type and pool slot.
    parked: HashMap<(usize, u32), EventObject>,
    references: References,
    pub watchers: Watchers,
    pub levels: Levels,
    capture: Capture,
    comparer: Comparer,
}

/// Lookups.
impl Storage {
    pub(super) fn new(schema: Schema) -> Self {
        let mut capture = Capture::new(schema.vocabulary());
        let tables: Vec<_> = schema.new_tables(&mut capture).collect();
        let observed = tables.iter().map(Observed::new).collect();
        let (parked, references, watchers, levels, comparer) = Default::default();
        Self { schema, tables, observed, parked, references, watchers, levels, capture, comparer }
    }

    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    #[inline]
    pub fn type_count(&self) -> usize {
        self.tables.len()
    }

    #[inline]
    pub fn table(&self, object_type: usize) -> &Table {
        &self.tables[object_type]
    }

    pub fn has_smoothed_types(&self) -> bool {
        self.tables.iter().any(|table| table.layout.is_smoothed)
    }

    #[inline]
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.capture.vocabulary
    }

    /// The newest version in a slot.
    #[inline]
    pub fn version(&self, slot: &Slot) -> Row<'_> {
        self.tables[slot.object_type()].history.row(slot.head)
    }

    #[inline]
    pub fn event_object(&self, slot: &Slot) -> EventObject {
        event_object(slot, &self.tables[slot.object_type()])
    }

    pub fn role(version: Row<'_>) -> Role {
        if version.has(Flag::Owned) { Role::Owner } else { Role::Remote }
    }

    #[inline]
    fn trigger(&self, slot: &Slot, first_sight: bool) -> Trigger {
        let version = self.version(slot);
        Trigger { object: slot.id(), role: Self::role(version), tick: version.tick(), first_sight }
    }

    /// The values of a type's `Default`.
    pub fn default_image(&self, object_type: usize) -> Image {
        Image::new(&self.tables[object_type], RowId::DEFAULTS)
    }

    /// The values that did not fit their bounds in the last comparison.
    pub fn overflows(&self) -> &[Overflow] {
        self.capture.overflows()
    }

    #[inline]
    pub(super) fn get<T: Replicated>(&self, slot: &Slot) -> Option<&T> {
        self.tables[slot.object_type()].values()?.get(slot.place()?)
    }

    pub(super) fn get_mut<T: Replicated>(&mut self, slot: &mut Slot) -> Option<&mut T> {
        slot.lend(&mut self.watchers);
        self.tables[slot.object_type()].values_mut()?.get_mut(slot.place()?)
    }

    /// A copy's value, whatever its type.
    pub fn value(&self, slot: &Slot) -> &dyn Any {
        self.tables[slot.object_type()].store.value(slot.copy_place())
    }

    pub fn values<T: Replicated>(&self) -> Option<&Values<T>> {
        self.tables[self.schema.index_of(TypeId::of::<T>())?].values()
    }

    pub(super) fn values_mut<T: Replicated>(&mut self) -> Option<&mut Values<T>> {
        let object_type = self.schema.index_of(TypeId::of::<T>())?;
        // Any copy of the type may now be edited without its slot saying so.
        self.observed[object_type].always_dirty = u64::MAX;
        self.tables[object_type].values_mut()
    }

    /// Lends a copy to the handler of a call, as its type's entries and its place among them.
    pub(super) fn lend(&mut self, slot: &mut Slot) -> (&mut dyn Any, usize) {
        slot.lend(&mut self.watchers);
        (self.tables[slot.object_type()].store.entries_mut(), slot.copy_place())
    }

    /// Lends a type's history, to add and drop versions and drafts. No copy changes by that.
    #[inline]
    pub(super) fn versions(&mut self, object_type: usize) -> (&mut History, &Layout) {
        let table = &mut self.tables[object_type];
        (&mut table.history, &table.layout)
    }

    /// Lends what it takes to put a value that is no copy in wire form.
    pub(super) fn table_and_capture(&mut self, object_type: usize) -> (&mut Table, &mut Capture) {
        (&mut self.tables[object_type], &mut self.capture)
    }

    /// Drops the versions of each type from before the tick that `horizon` gives for the type.
    pub(super) fn expire(&mut self, horizon: impl Fn(usize) -> u64) {
        for (object_type, Table { history, .. }) in self.tables.iter_mut().enumerate() {
            history.expire(horizon(object_type).max(history.horizon()));
        }
    }

    /// Frees the interned names that no version holds, if there may be many.
    pub(super) fn sweep_names(&mut self) {
        let names = &mut self.capture.vocabulary.names;
        if names.needs_sweep() {
            names.sweep(|show| self.tables.iter().for_each(|table| table.visit_names(show)));
        }
    }

    /// Lends the table of names to a decoder, which adds to it. A second call takes it back.
    pub(super) fn swap_names(&mut self, reader: &mut NameReader) {
        std::mem::swap(&mut self.capture.vocabulary.names, &mut reader.table);
    }
}

/// The start and the end of a value.
impl Storage {
    /// Gives a new copy its level's values or else its type's default, and returns its first
    /// notification.
    pub(super) fn begin_value(&mut self, slot: &mut Slot) -> Notification {
        let notification = Notification { first_sight: true, ..Notification::new(slot.index()) };
        slot.dirty = u64::MAX;
        let (table, place) = (&mut self.tables[slot.object_type()], slot.copy_place());
        table.mirrors.reset(&table.layout, place);
        let parked = match slot.origin() {
            SpawnOrigin::PoolSlot(at) => {
                self.parked.remove(&(slot.object_type(), at)).zip(Some(at))
            }
            _ => None,
        };
        let Some((last_life, pool_slot)) = parked else {
            match self.levels.value_of(slot.id(), slot.object_type()) {
                Some(placed) => placed.insert(&mut *table.store, place, slot.id()),
                None => table.store.insert_default(place, slot.id()),
            }
            return notification;
        };
        slot.tag = last_life.tag;
        table.store.unpark(pool_slot, place, slot.id());
        // Every property is overwritten, without handlers. The `skip` fields stay.
        let is_array = |&index: &usize| table.layout.array(index).is_some();
        let received = &(0..table.layout.properties.len()).filter(|it| !is_array(it)).collect();
        let (row, vocabulary) = (table.history.row(RowId::DEFAULTS), &self.capture.vocabulary);
        table.store.write(place, &Incoming { received, row, vocabulary });
        if !table.layout.arrays.is_empty() {
            table.store.reset_arrays(place, &table.layout);
        }
        Notification { is_reused: true, ..notification }
    }

    /// Hands the value of an ending copy to the game, or parks it if the object is pooled.
    pub(super) fn end_value(&mut self, slot: &mut Slot, reason: DespawnReason, game: &mut Game) {
        let (object, object_type) = (self.event_object(slot), slot.object_type());
        let (table, place) = (&mut self.tables[object_type], slot.copy_place());
        table.mirrors.reset(&table.layout, place);
        self.references.forget_slot(slot.index());
        if let SpawnOrigin::PoolSlot(pool_slot) = slot.origin() {
            self.run_life_hook(slot, Stage::Released, self.trigger(slot, false), game);
            // Lives of a slot can overlap to keep calls in order, and it has room for one copy.
            self.drop_parked(object_type, pool_slot, DespawnReason::Trimmed, &mut game.events);
            self.tables[object_type].store.park(place, pool_slot);
            self.parked.insert((object_type, pool_slot), object);
            game.events.push(ClientEvent::Released { object, reason });
            if reason == DespawnReason::TornOff {
                self.drop_parked(object_type, pool_slot, reason, &mut game.events);
            }
        } else if let Some(value) = table.store.take(place).map(DespawnedValue) {
            game.events.push(ClientEvent::Despawned { object, reason, value });
        }
    }

    fn run_life_hook(
        &mut self,
        slot: &mut Slot,
        stage: Stage<'_>,
        trigger: Trigger,
        game: &mut Game,
    ) {
        let table = &mut self.tables[slot.object_type()];
        if let (Some(place), true) = (slot.place(), table.survey.has_life_hooks) {
            slot.lend(&mut self.watchers);
            table.store.notify(place, stage, trigger, &mut game.contexts);
        }
    }

    /// Hands the game the value that is parked in a pool slot, if there is one.
    pub(super) fn drop_parked(
        &mut self,
        object_type: usize,
        pool_slot: u32,
        reason: DespawnReason,
        events: &mut EventQueue<ClientEvent>,
    ) {
        if let Some(object) = self.parked.remove(&(object_type, pool_slot))
            && let Some(value) = self.tables[object_type].store.take_parked(pool_slot)
        {
            events.push(ClientEvent::Despawned { object, reason, value: DespawnedValue(value) });
        }
    }

    pub(super) fn drop_all_parked(&mut self, events: &mut EventQueue<ClientEvent>) {
        // Sorted, so that the order of the events does not depend on the hasher.
        let mut parked = Vec::from_iter(self.parked.keys().copied());
        sort_by(&mut parked, Ord::cmp);
        for (object_type, pool_slot) in parked {
            self.drop_parked(object_type, pool_slot, DespawnReason::Disconnected, events);
        }
    }
}

/// Updates from the server.
impl Storage {
    /// The properties that the slot's newest version brings to a copy that showed `previous`.
    /// `rewritten` are those that it brings even if their values are the same.
    #[inline(always)]
    pub(super) fn received(
        &self,
        slot: &mut Slot,
        previous: RowId,
        rewritten: Option<&PropertySet>,
    ) -> PropertySet {
        let Table { history, layout, .. } = &self.tables[slot.object_type()];
        let (new, old) = (history.row(slot.head), history.row(previous));
        let mut received = PropertySet::default();
        for (number, group) in layout.groups.iter().enumerate() {
            let (withheld, was_withheld) = (new.withheld(group), old.withheld(group));
            // The copy may have any value for these, even the one that has now arrived.
            let unknown = rewritten.map_or(0, |set| set.group(number)) | was_withheld & !withheld;
            received.add_group(number, unknown | new.differences(old, group) & !withheld);
            slot.dirty |= if number == 0 { unknown } else { 0 };
        }
        received
    }

    /// Whether any of these properties needs more than its new value: see [`write`](Self::write).
    #[inline]
    pub(super) fn is_observed(&self, slot: &Slot, received: &PropertySet) -> bool {
        let observed = &self.observed[slot.object_type()];
        received.group(0) & (slot.dirty | observed.always_dirty) != 0
            || received.intersects(&observed.properties)
    }

    /// Gives a copy the `received` properties of the slot's newest version.
    #[inline(always)]
    pub(super) fn set_values(&mut self, slot: &mut Slot, received: &PropertySet) {
        let table = &mut self.tables[slot.object_type()];
        let (row, vocabulary) = (table.history.row(slot.head), &self.capture.vocabulary);
        table.store.write(slot.copy_place(), &Incoming { received, row, vocabulary });
        slot.dirty &= !received.group(0);
    }

    /// Queues the event for changed properties, or adds them to the copy's event that is still queued.
    #[inline(always)]
    pub(super) fn queue_change(&self, slot: &mut Slot, changed: &PropertySet, game: &mut Game) {
        let (table, mut ticket) = (&self.tables[slot.object_type()], slot.ticket);
        game.events.changed(&mut ticket, changed, || (event_object(slot, table), table.descriptor));
        slot.ticket = ticket;
    }

    /// Writes the `received` properties from the slot's newest version, between the copy's receive
    /// hooks. What differed from the local values is added to `notification`.
    pub(super) fn write(
        &mut self,
        slot: &mut Slot,
        received: &PropertySet,
        arrays: &[(usize, Patch)],
        notification: &mut Notification,
        game: &mut Game,
    ) {
        let object_type = slot.object_type();
        let has_hooks = self.tables[object_type].survey.has_hooks;
        if has_hooks {
            self.run_receive_hook(slot, ReceiveHook::Pre, notification, game);
        }
        for array in arrays {
            if received.contains(self.tables[object_type].layout.arrays[array.0].property) {
                self.write_array(slot, array, notification, game);
            }
        }
        if received.intersects(&self.tables[object_type].watched_maps) {
            self.compare_maps(slot, received, notification, game);
        }
        for group in 0..self.tables[object_type].layout.groups.len() {
            let (layout, received) = (&self.tables[object_type].layout, received.group(group));
            let mut changed = received & !layout.groups[group].arrays;
            // A property that is not dirty has the previous version's value, and so changes.
            let dirty =
                if group == 0 { slot.dirty | self.observed[object_type].always_dirty } else { !0 };
            // A new copy gets no list of its changes, so they matter only to handlers.
            let wanted = if notification.first_sight { layout.notifying.group(group) } else { !0 };
            let referring = changed & layout.referring.group(group);
            if changed & dirty & wanted != 0 {
                changed &= !self.compare(slot, group, changed & dirty & wanted, notification);
            }
            let table = &self.tables[object_type];
            notification.received(&table.layout, group, received, changed);
            for index in ones(referring).map(|position| 64 * group + position) {
                let holder =
                    Holder { slot: slot.index(), property: index, item: ItemId::default() };
                let value = table.history.row(slot.head).property(index);
                self.references.set(holder, &table.layout.properties[index].node, value);
            }
        }
        self.set_values(slot, received);
        if has_hooks {
            self.run_receive_hook(slot, ReceiveHook::Post, notification, game);
        }
    }

    fn run_receive_hook(
        &mut self,
        slot: &Slot,
        hook: ReceiveHook,
        notification: &Notification,
        game: &mut Game,
    ) {
        if !slot.hooks_off[hook as usize] {
            let stage =
                if hook == ReceiveHook::Pre { Stage::PreReceive } else { Stage::PostReceive };
            let trigger = self.trigger(slot, notification.first_sight);
            let store = &mut self.tables[slot.object_type()].store;
            store.notify(slot.copy_place(), stage, trigger, &mut game.contexts);
        }
    }

    /// Returns those of a group's `properties` for which the copy already has the newest version's
    /// value. Of the others, it keeps the local values that handlers take.
    fn compare(
        &mut self,
        slot: &Slot,
        group: usize,
        properties: u64,
        notification: &mut Notification,
    ) -> u64 {
        let (table, mut only) = (&mut self.tables[slot.object_type()], PropertySet::default());
        only.add_group(group, properties);
        table.store.capture(slot.copy_place(), Some(&only), &mut self.capture);
        let mut equal = 0;
        for index in only.iter() {
            let (property, local) = (&table.layout.properties[index], self.capture.property(index));
            let value = property.node.take(&mut table.history.row(slot.head).value(property));
            // A local value that had to be cut or clamped counts as changed, whatever it became.
            let overflows = || self.capture.overflows_of(index);
            if overflows().next().is_none()
                && self.comparer.change(property, local, value).is_none()
            {
                equal |= 1 << (index % 64);
            } else if table.survey.takes_old(index) {
                let old =
                    *notification.old.get_or_insert_with(|| table.history.draft(slot.head, 0));
                let is_unfit = |bound| match bound {
                    Bound::OpaqueLen(_) => property.inline,
                    _ => matches!(bound, Bound::Size(_)),
                };
                if overflows().any(is_unfit) {
                    // A row cannot hold the local value, so the handler gets the last valid one.
                    let previous = table.history.row(table.history.row(slot.head).previous());
                    let valid = previous.value(property).to_vec();
                    table.history.set(old, index, &valid);
                } else {
                    table.history.set(old, index, local);
                }
            }
        }
        equal
    }

    /// Finds what an update is about to do to a copy's maps, and runs their pre-remove callbacks.
    #[inline(never)]
    fn compare_maps(
        &mut self,
        slot: &mut Slot,
        received: &PropertySet,
        notification: &mut Notification,
        game: &mut Game,
    ) {
        let trigger = self.trigger(slot, notification.first_sight);
        let (table, place) = (&mut self.tables[slot.object_type()], slot.copy_place());
        for property in table.watched_maps.iter().filter(|&index| received.contains(index)) {
            table.store.capture(place, Some(&[property].into_iter().collect()), &mut self.capture);
            let (layout, local) =
                (&table.layout.properties[property], self.capture.property(property));
            let new = table.history.row(slot.head).property(property);
            let merged =
                layout.has_opaque.then(|| self.comparer.merged(&layout.node, Some(new), local));
            let is_new = trigger.first_sight && notification.changes_of(property).is_none();
            let old = (!is_new).then(|| merged.flatten().unwrap_or(local));
            let mut changes = ItemChanges::of_map(property, &layout.node, old, new);
            let keys = &std::mem::take(&mut changes.removed);
            if !keys.is_empty() && !trigger.first_sight {
                slot.lend(&mut self.watchers);
                let stage =
                    Stage::PreRemove { property, keys, vocabulary: &self.capture.vocabulary };
                table.store.notify(place, stage, trigger, &mut game.contexts);
            }
            notification.items.push(changes);
        }
    }

    /// Applies a patch to a copy's mirror, and makes the game's array equal to the mirror. That
    /// undoes any edits that the game has made to the array.
    fn write_array(
        &mut self,
        slot: &mut Slot,
        (number, patch): &(usize, Patch),
        notification: &mut Notification,
        game: &mut Game,
    ) {
        let trigger = self.trigger(slot, notification.first_sight);
        let (table, place) = (&mut self.tables[slot.object_type()], slot.copy_place());
        let layout = &table.layout.arrays[*number];
        let (property, mirror) = (layout.property, table.mirrors.get_mut(place, *number));
        let live = table.store.array(place, property);
        let mut scanner =
            Scanner { layout, capture: &mut self.capture, comparer: &mut self.comparer };
        let mut repair = Patch::default();
        let is_intact = mirror.matches(live, &mut scanner, &mut repair);
        let mut changes =
            is_intact.then(|| ItemChanges::of(layout, &table.survey, patch, &mirror.items));
        mirror.items.apply(patch);
        self.references.patch(slot.index(), layout, patch);

        let mut changed = !patch.is_empty();
        if !is_intact {
            let (local, unfit) = scanner.all(live, &mirror.items);
            // An item that the game added is not the one to which the server gave the same id.
            let added: HashSet<_> = patch.added().map(|(id, _)| id).collect();
            repair.between_matched(layout, [&local, &mirror.items], |id| match id {
                _ if added.contains(&id) => ItemMatch::Unrelated,
                _ if unfit.contains(&id) => ItemMatch::Altered,
                _ => ItemMatch::Same,
            });
            changed = local != mirror.items || !unfit.is_empty() || patch.reset;
            // First sight adds every entry, even one whose key is in the type's default.
            let told = if layout.is_map() && trigger.first_sight { patch } else { &repair };
            changes = Some(ItemChanges::of(layout, &table.survey, told, &local));
        }
        let patch = if is_intact { patch } else { &repair };
        mirror.link_to(live);
        let mut changes = changes.flatten();
        let entries = changes.as_mut().map(|changes| std::mem::take(&mut changes.removed));
        if table.survey.watches_items(property) && !trigger.first_sight {
            slot.lend(&mut self.watchers);
            let ids = || patch.removed.iter().copied().map(key_of_id).collect();
            let keys = &entries.filter(|_| layout.is_map()).unwrap_or_else(ids);
            let stage = Stage::PreRemove { property, keys, vocabulary: &self.capture.vocabulary };
            table.store.notify(place, stage, trigger, &mut game.contexts);
        }
        table.store.array(place, property).apply(patch, &layout.spec, &self.capture.vocabulary);
        notification.items.extend(changes);
        let bit = 1 << (property % 64);
        notification.received(&table.layout, property / 64, bit, if changed { bit } else { 0 });
    }

    /// Adds notifications for the properties that refer to a copy which has come or is going.
    pub(super) fn notify_referrers(
        &self,
        slots: &mut Slots,
        notifications: &mut Vec<Notification>,
    ) {
        // By notification and property. A map is searched once, however many objects have come.
        let mut map_targets = BTreeMap::<_, HashSet<_>>::new();
        for position in 0..notifications.len() {
            let Notification { slot, first_sight, removal, .. } = notifications[position];
            if first_sight == removal.is_some() {
                continue;
            }
            let target = slots[slot].id();
            for holder in self.references.holders(target) {
                let slot = &mut slots[holder.slot];
                let position = *slot.notification.get_or_insert_with(|| {
                    notifications.push(Notification::new(holder.slot));
                    notifications.len() as u32 - 1
                });
                let table = &self.tables[slot.object_type()];
                notifications[position as usize].reference_changed(table, slot.place(), holder);
                if table.watched_maps.contains(holder.property) {
                    map_targets.entry((position, holder.property)).or_default().insert(target);
                }
            }
        }
        for ((position, property), targets) in map_targets {
            let notification = &mut notifications[position as usize];
            notification.entries_resolved(
                self.version(&slots[notification.slot]),
                property,
                &targets,
            );
        }
    }

    /// Runs the handlers and queues the events of a notification.
    #[inline]
    pub(super) fn announce(
        &mut self,
        slot: &mut Slot,
        notification: &Notification,
        game: &mut Game,
    ) {
        let Notification { first_sight, old, ref due, ref items, ref changed, .. } = *notification;
        let trigger = self.trigger(slot, first_sight);
        let table = &mut self.tables[slot.object_type()];
        slot.notification = None;
        if let (Some(place), false) = (slot.place(), due.is_empty() && items.is_empty()) {
            let (old, vocabulary) =
                (table.history.row(old.unwrap_or(slot.head)), &self.capture.vocabulary);
            slot.lend(&mut self.watchers);
            let stage = Stage::Handlers { items, due, old, vocabulary };
            table.store.notify(place, stage, trigger, &mut game.contexts);
        }
        if let Some(old) = old {
            table.history.discard(old);
        }
        if first_sight {
            let object = event_object(slot, table);
            if !notification.is_reused {
                game.events.push(ClientEvent::Spawned { object });
            }
            if matches!(slot.origin(), SpawnOrigin::PoolSlot(_)) {
                self.run_life_hook(slot, Stage::Acquired, trigger, game);
                game.events.push(ClientEvent::Acquired { object });
            }
        } else if !changed.is_empty() {
            self.queue_change(slot, changed, game);
        }
    }
}

/// Copies that this client writes.
impl Storage {
    pub(super) fn live(&mut self, slot: &Slot) -> Live<'_> {
        let table = &mut self.tables[slot.object_type()];
        Live::new(table, slot.copy_place(), &mut self.capture, &mut self.comparer)
    }

    pub(super) fn live_in<'a>(
        &'a mut self,
        object_type: usize,
        store: &'a mut dyn Store,
    ) -> Live<'a> {
        let table = &mut self.tables[object_type];
        Live::new(table, 0, &mut self.capture, &mut self.comparer).in_store(store)
    }

    /// Removes from `received` the properties that this client wrote and that the copy still has.
    /// The server sends those back at a handover, and they must not look like changes.
    pub(super) fn skip_own_values(
        &mut self,
        slot: &Slot,
        received: &mut PropertySet,
        arrays: &[(usize, Patch)],
    ) {
        let table = &self.tables[slot.object_type()];
        if !received.intersects(&table.layout.client_written) {
            return;
        }
        let layout = table.layout.clone();
        let image = Image::with_arrays(table, slot.head, |number| {
            let mut items = table.mirrors.get(slot.copy_place(), number).items.clone();
            let patches = arrays.iter().filter(|patch| patch.0 == number);
            patches.for_each(|(_, patch)| items.apply(patch));
            items
        });
        let is_own = |property| layout.client_written.contains(property);
        let own = received.iter().filter(|&property| is_own(property)).collect();
        let differing = self.differing(slot, &image, &own);
        *received = received.iter().filter(|&it| !is_own(it) || differing.contains(it)).collect();
    }

    /// Returns those of `properties` in which a copy differs from `image`. A fast array that does
    /// not differ will get no update, so its mirror is set to the image here.
    fn differing(&mut self, slot: &Slot, image: &Image, properties: &PropertySet) -> PropertySet {
        let differing = changed(&self.live(slot).changes(image, properties));
        let (table, place) = (&mut self.tables[slot.object_type()], slot.copy_place());
        for (property, value) in image.select(properties).filter(|it| !differing.contains(it.0)) {
            if let (Some((number, layout)), Value::Items(items, _)) =
                (table.layout.array(property), value)
            {
                let (mirror, mut patch) = (table.mirrors.get_mut(place, number), Patch::default());
                patch.between(layout, [&mirror.items, items], false);
                mirror.items.apply(&patch);
                // Edits count from here. Otherwise an edit that undid an earlier one would be missed.
                mirror.link_to(table.store.array(place, property));
                self.references.patch(slot.index(), layout, &patch);
            }
        }
        differing
    }

    /// Gives a copy the values of a grant. No handler runs for a value that the copy already has.
    pub(super) fn take_grant(&mut self, slot: &mut Slot, granted: &Image, game: &mut Game) {
        let written = self.tables[slot.object_type()].layout.client_written.clone();
        let differing = self.differing(slot, granted, &written);
        self.overwrite(slot, granted, &differing, game);
    }

    /// Gives a copy some properties of an image, as an update would, but adds no version.
    pub(super) fn overwrite(
        &mut self,
        slot: &mut Slot,
        image: &Image,
        properties: &PropertySet,
        game: &mut Game,
    ) {
        let (table, place, head) =
            (&mut self.tables[slot.object_type()], slot.copy_place(), slot.head);
        let (row, mut arrays) = (table.history.draft(head, table.history.row(head).tick()), vec![]);
        for (property, value) in image.select(properties) {
            match value {
                Value::Words(words) => table.history.set(row, property, words),
                Value::Items(items, _) => {
                    let (number, layout) = table.layout.array(property).expect("it has items");
                    let mut patch = Patch::default();
                    patch.between(layout, [&table.mirrors.get(place, number).items, items], false);
                    arrays.push((number, patch));
                    // An item that was sent cut or clamped is on no record, so all are compared.
                    table.store.array(place, property).edits_mut().note_reorder();
                }
            }
        }
        if !properties.is_empty() {
            // The draft acts as the newest version while it is written.
            let mut notification = Notification::new(slot.index());
            (slot.head, slot.dirty) = (row, u64::MAX);
            self.write(slot, properties, &arrays, &mut notification, game);
            self.announce(slot, &notification, game);
            (slot.head, slot.dirty) = (head, u64::MAX);
        }
        self.tables[slot.object_type()].history.discard(row);
    }

    /// Tells the game of its own changes to a copy, as the server does of the server game's. `image`
    /// has the new values, and `old` the words that they replaced or the patches that led to them.
    pub(super) fn announce_own(
        &mut self,
        slot: &mut Slot,
        image: &Image,
        old: &Changes,
        game: &mut Game,
    ) {
        let trigger = Trigger { role: Role::Authority, ..self.trigger(slot, false) };
        let (index, place) = (slot.index(), slot.copy_place());
        let notifies = self.schema.notifies_on_authority();
        let (due, mut items) = (changed(old), Vec::new());
        let row = self.tables[slot.object_type()].history.draft(slot.head, 0);
        for &(property, ref delta) in old {
            let table = &mut self.tables[slot.object_type()];
            match (delta, image.get(property)) {
                (Delta::Words(before), Value::Words(now)) => {
                    table.history.set(row, property, before);
                    if notifies && table.watched_maps.contains(property) {
                        let node = &table.layout.properties[property].node;
                        items.push(ItemChanges::of_map(property, node, Some(before), now));
                    }
                    if table.layout.referring.contains(property) {
                        let holder = Holder { slot: index, property, item: ItemId::default() };
                        self.references.set(holder, &table.layout.properties[property].node, now);
                    }
                }
                (Delta::Patch(patch), _) => {
                    let (number, layout) = table.layout.array(property).expect("it has items");
                    let before = &mut table.mirrors.get_mut(place, number).items;
                    if notifies {
                        items.extend(ItemChanges::of(layout, &table.survey, patch, before));
                    }
                    if notifies && table.survey.watches_items(property) && !patch.removed.is_empty()
                    {
                        let (store, vocabulary) = (&mut *table.store, &self.capture.vocabulary);
                        let removal = PreRemoval { store, place, layout, vocabulary };
                        removal.run(patch, before, trigger, &mut game.contexts);
                    }
                    // Otherwise the items would come back at a handover as new ones.
                    before.apply(patch);
                    self.references.patch(index, layout, patch);
                    // The array's record of edits is cleared, unless it has some that are unsent.
                    let mut live = self.live(slot);
                    if live.has_items(image, property) {
                        let array = live.table.store.array(place, property);
                        live.table.mirrors.get_mut(place, number).link_to(array);
                    }
                }
                _ => {}
            }
        }
        let (table, vocabulary) = (&mut self.tables[slot.object_type()], &self.capture.vocabulary);
        if notifies && (due.intersects(&table.layout.notifying) || !items.is_empty()) {
            let old = table.history.row(row);
            let stage = Stage::Handlers { items: &items, due: &due, old, vocabulary };
            table.store.notify(place, stage, trigger, &mut game.contexts);
            slot.lend(&mut self.watchers);
        }
        table.history.discard(row);
        self.queue_change(slot, &due, game);
    }

    /// Sets the `body` fields of a copy. `own` is a draft with the values that this client writes.
    pub(super) fn set_body(&mut self, slot: &Slot, own: RowId, body: Body) {
        let (table, vocabulary) = (&mut self.tables[slot.object_type()], &self.capture.vocabulary);
        let own = Version {
            row: table.history.row(own),
            layout: &table.layout,
            vocabulary,
            is_own: true,
        };
        table.store.write_sample(slot.copy_place(), &Sampling::of(own, Some(body)));
    }
}

#[inline]
fn event_object(slot: &Slot, table: &Table) -> EventObject {
    EventObject { id: slot.id(), object_type: table.object_type, tag: slot.tag }
}
