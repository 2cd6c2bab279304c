//! Applies a decoded batch: first every value, then handlers, calls and removals.

use std::cmp::Reverse;

use super::arrays::after_birth;
use super::copies::{Copies, ReceiveHook};
use super::decode::{Batch, Staged};
use super::references::Holder;
use super::written::is_writers;
use crate::base::mask::PropertySet;
use crate::base::prefetch::Trail;
use crate::event::{DespawnReason, EventObject};
use crate::model::array::{ItemId, Patch};
use crate::model::declare::Incoming;
use crate::model::handler::{ItemChanges, Stage, Trigger};
use crate::model::layout::Layout;
use crate::model::row::{Flag, RowId};
use crate::model::value::Bound;
use crate::protocol::wire::{Coding, Decoded, ObjectHeader, Preamble};
use crate::store::Table;

/// What the game is yet to be told about one copy.
pub(super) struct Notice {
    slot: usize,
    first_sight: bool,
    changed: PropertySet,
    /// The properties whose handlers run.
    due: PropertySet,
    /// A draft with the local values that the update overwrote, if any handler could want them.
    old: Option<RowId>,
    pub items: Vec<ItemChanges>,
    removal: Option<DespawnReason>,
}

impl Copies {
    /// `newest` is the newest tick of any packet, this batch's included.
    pub fn commit(&mut self, batch: &mut Batch, newest: u64) {
        batch.decoded.names.keep(&self.capture.vocabulary.names);
        let (mut start, mut heads) = (0, std::mem::take(&mut batch.heads));
        for &end in batch.barriers.iter().chain([&batch.staged.len()]) {
            let (part, rest) = batch.staged[start..].split_at(end - start);
            if rest.is_empty() || !self.calls_span(part, rest) {
                self.commit_part(part, batch, newest, &mut heads);
                start = end;
            }
        }
        batch.heads = heads;
    }

    fn commit_part(&mut self, part: &[Staged], batch: &Batch, newest: u64, heads: &mut Trail<1>) {
        let has_calls = !self.held.is_empty();
        for staged in part {
            if let Some(head) = self.record_routine(staged, batch, newest) {
                heads.note([head]);
                continue;
            }
            match staged.freezes() {
                true if has_calls => {}
                true => self.freeze(staged, batch.tick),
                false => self.record(staged, batch, newest),
            }
        }
        self.notice_references();
        let mut notices = std::mem::take(&mut self.notices);
        notices.iter().for_each(|notice| self.announce(notice));
        self.announce_thawed();
        if has_calls {
            self.run_calls(part, batch.tick, newest);
            let frozen = part.iter().filter(|staged| staged.freezes());
            frozen.for_each(|staged| self.freeze(staged, batch.tick));
        }
        notices.retain(|notice| notice.removal.is_some());
        let depth = |notice: &Notice| self.slots[notice.slot].kin.depth;
        if notices.iter().any(|notice| depth(notice) > 0) {
            notices.sort_by_key(|notice| Reverse(depth(notice)));
        }
        for notice in notices.drain(..) {
            if let Some(reason) = notice.removal {
                self.end_copy(notice.slot, reason);
            }
        }
        self.notices = notices;
    }

    /// Adds an update to its object's history, and applies it if it is the newest.
    #[inline(never)]
    fn record(&mut self, staged: &Staged, batch: &Batch, newest: u64) {
        let (decoded, tick) = (&batch.decoded, staged.coding.tick(batch.tick));
        let index = staged
            .known
            .unwrap_or_else(|| self.slot_at(staged.block, staged.slot, staged.object_type));
        let (slot, table) = (&mut self.slots[index], &mut self.tables[staged.object_type]);

        let row = staged.draft(table, slot.head, decoded, tick);
        let (history, previous) = (&mut table.history, slot.head);
        if tick <= history.row(previous).tick() {
            return history.insert_behind(previous, row, newest);
        }
        history.push(&mut slot.head, row, newest);
        if let Some(terms) = decoded.preamble(&staged.update) {
            slot.rate = terms.header.marks.rate;
        }

        if slot.frozen_at != 0 && tick > slot.frozen_at && staged.removal.is_none() {
            slot.frozen_at = 0;
            self.thawed.push(index);
        }

        let first_sight = slot.place.is_none();
        if first_sight {
            // A notice can arrive for a copy that never did.
            let Some(&Preamble {
                header: ObjectHeader { generation: Some(generation), origin, .. },
                ..
            }) = decoded.preamble(&staged.update)
            else {
                return;
            };
            if !self.can_descend(origin) {
                return;
            }
            self.begin_copy(index, generation, origin);
        }
        // A member can end while the rest of its family stays frozen or asleep, at an older tick.
        if let (Some(root), None) = (self.slots[index].kin.root, staged.removal) {
            let newest = &mut self.slots[root as usize].kin.subobjects_tick;
            *newest = tick.max(*newest);
        }
        self.apply_newest(index, staged, batch, previous, first_sight);
    }

    /// Writes to a copy what its newest version has that `previous` did not, and leaves a notice if
    /// the game needs more than an event.
    #[inline(always)]
    fn apply_newest(
        &mut self,
        index: usize,
        staged: &Staged,
        batch: &Batch,
        previous: RowId,
        first_sight: bool,
    ) {
        let (slot, table) = (&mut self.slots[index], &mut self.tables[staged.object_type]);
        let (history, row) = (&table.history, slot.head);
        let (decoded, update) = (&batch.decoded, &staged.update);
        let mut received = update.rewritten.clone();
        // Whether the copy is known to differ in exactly the received properties.
        let mut all_differ = !(first_sight || slot.edited) && received.is_empty();
        if first_sight {
            received.extend(decoded.values(update).map(|(property, _)| property));
        } else {
            let (new, old) = (history.row(row), history.row(previous));
            for (number, group) in table.layout.groups.iter().enumerate() {
                let (withheld, was_withheld) = (new.withheld(group), old.withheld(group));
                received
                    .add_group(number, (new.differences(old, group) | was_withheld) & !withheld);
                all_differ &= was_withheld & !withheld == 0;
            }
        }
        let (mut arrays, rebased) = (batch.patches.get(&staged.arrays), &mut Vec::new());
        if batch.patches.are_whole(&staged.arrays)
            && let (false, Some(place)) = (first_sight, slot.place)
        {
            *rebased = after_birth(table, place as usize, history.row(row), arrays);
            arrays = rebased;
        }
        for (number, _) in arrays.iter().filter(|(_, patch)| !patch.is_empty()) {
            received.insert(table.layout.arrays[*number].property);
            all_differ = false;
        }
        let layout = &table.layout;
        if !first_sight && !all_differ && is_writers(history.row(previous), layout) {
            self.leave_out_own(index, &mut received, arrays);
        }
        let (slot, table) = (&mut self.slots[index], &mut self.tables[staged.object_type]);
        let history = &table.history;
        let is_quiet =
            all_differ && staged.removal.is_none() && !received.intersects(&table.needs_full_apply);
        if let (true, Some(place)) = (is_quiet, slot.place) {
            if !received.is_empty() {
                let (row, vocabulary) = (history.row(row), &self.capture.vocabulary);
                table
                    .store
                    .write(place as usize, &Incoming { received: &received, row, vocabulary });
                let object =
                    || EventObject { id: slot.id, object_type: table.object_type, tag: slot.tag };
                self.events.changed(&mut slot.ticket, &received, || (object(), table.descriptor));
            }
            return;
        }
        if first_sight || staged.removal.is_some() || !received.is_empty() {
            slot.notice = Some(self.notices.len() as u32);
            self.notices.push(Notice {
                first_sight,
                removal: staged.removal,
                ..Notice::empty(index)
            });
        }
        if first_sight || !received.is_empty() {
            self.write(index, &received, arrays, first_sight);
        }
    }

    #[inline]
    pub(super) fn trigger(&self, index: usize, first_sight: bool) -> Trigger {
        let slot = &self.slots[index];
        let version = self.tables[slot.object_type].history.row(slot.head);
        Trigger { object: slot.id, role: Self::role(version), tick: version.tick(), first_sight }
    }

    /// Overwrites the received properties of a copy, whose notice is the last, between its hooks.
    #[inline]
    fn write(
        &mut self,
        index: usize,
        received: &PropertySet,
        arrays: &[(usize, Patch)],
        first_sight: bool,
    ) {
        let (trigger, slot) = (self.trigger(index, first_sight), &self.slots[index]);
        let (Some(place), object_type) = (slot.place, slot.object_type) else {
            return;
        };
        let (table, place) = (&mut self.tables[object_type], place as usize);
        if table.survey.has_hooks && !slot.hooks_off[ReceiveHook::Pre as usize] {
            table.store.notify(place, Stage::PreReceive, trigger, &mut self.game);
        }
        for array in arrays {
            if received.contains(self.tables[object_type].layout.arrays[array.0].property) {
                self.write_array(index, array, trigger);
            }
        }

        let (slot, table) = (&self.slots[index], &mut self.tables[object_type]);
        let notice = self.notices.last_mut().expect("the copy has a notice");
        table.store.capture(place, Some(received), &mut self.capture);
        for property_index in received.iter() {
            let (property, local) =
                (&table.layout.properties[property_index], self.capture.property(property_index));
            let value = property.node.take(&mut table.history.row(slot.head).value(property));
            if table.layout.referring.contains(property_index) {
                self.references.set(
                    Holder { slot: index, property: property_index, item: ItemId::default() },
                    &property.node,
                    value,
                );
            }
            // A local value that had to be cut or clamped is not the server's, whatever it became.
            let overflows = || self.capture.overflows_of(property_index);
            let changed = overflows().next().is_some()
                || self.comparer.change(property, local, value).is_some();
            notice.received(&table.layout, property_index, changed);
            if changed && table.layout.notifying.contains(property_index) {
                let old = *notice.old.get_or_insert_with(|| table.history.draft(slot.head, 0));
                let is_unfit = |bound| match bound {
                    Bound::OpaqueLen(_) => property.inline,
                    _ => matches!(bound, Bound::Size(_)),
                };
                if overflows().any(is_unfit) {
                    // The row cannot hold it whole, so the last valid value stands in.
                    let previous = table.history.row(table.history.row(slot.head).previous());
                    let valid = previous.value(property).to_vec();
                    table.history.set(old, property_index, &valid);
                } else {
                    table.history.set(old, property_index, local);
                }
            }
        }
        let (row, vocabulary) = (table.history.row(slot.head), &self.capture.vocabulary);
        table.store.write(place, &Incoming { received, row, vocabulary });

        if table.survey.has_hooks && !slot.hooks_off[ReceiveHook::Post as usize] {
            table.store.notify(place, Stage::PostReceive, trigger, &mut self.game);
        }
    }

    /// Gives a copy the `received` properties of the draft `row`, as an update would, and keeps
    /// no version of them.
    pub(super) fn write_aside(
        &mut self,
        index: usize,
        row: RowId,
        received: &PropertySet,
        arrays: &[(usize, Patch)],
    ) {
        let head = std::mem::replace(&mut self.slots[index].head, row);
        self.notices.push(Notice::empty(index));
        self.write(index, received, arrays, false);
        let notice = self.notices.pop().expect("it has just been pushed");
        self.announce(&notice);
        self.slots[index].head = head;
    }

    /// Adds the properties that refer to the copies which have come or are going.
    fn notice_references(&mut self) {
        for position in 0..self.notices.len() {
            let Notice { slot, first_sight, removal, .. } = self.notices[position];
            if first_sight == removal.is_some() {
                continue;
            }
            for holder in self.references.holders(self.slots[slot].id) {
                let slot = &mut self.slots[holder.slot];
                let position = *slot.notice.get_or_insert_with(|| {
                    self.notices.push(Notice::empty(holder.slot));
                    self.notices.len() as u32 - 1
                });
                let notice = &mut self.notices[position as usize];
                notice.changed.insert(holder.property);
                notice.due.insert(holder.property);
                if let Some(place) = slot.place {
                    notice.item_resolved(&self.tables[slot.object_type], place as usize, holder);
                }
            }
        }
    }

    #[inline]
    fn announce(&mut self, notice: &Notice) {
        let (trigger, object) =
            (self.trigger(notice.slot, notice.first_sight), self.event_object(notice.slot));
        let slot = &mut self.slots[notice.slot];
        let table = &mut self.tables[slot.object_type];
        slot.notice = None;
        if let (Some(place), false) = (slot.place, notice.due.is_empty() && notice.items.is_empty())
        {
            let (old, vocabulary) =
                (table.history.row(notice.old.unwrap_or(slot.head)), &self.capture.vocabulary);
            slot.edited = true;
            let stage = Stage::Handlers { items: &notice.items, due: &notice.due, old, vocabulary };
            table.store.notify(place as usize, stage, trigger, &mut self.game);
        }
        if let Some(old) = notice.old {
            table.history.discard(old);
        }
        if notice.first_sight {
            self.announce_first_sight(notice.slot, trigger);
        } else if !notice.changed.is_empty() {
            self.events.changed(&mut slot.ticket, &notice.changed, || (object, table.descriptor));
        }
    }

    fn end_copy(&mut self, index: usize, reason: DespawnReason) {
        // Only a damaged packet leaves any, and they are bounded in depth.
        while let Some(child) = self.first_child(index) {
            self.end_copy(child, reason);
        }
        if let Some(place) = self.slots[index].place {
            let table = &mut self.tables[self.slots[index].object_type];
            table.mirrors.reset(&table.layout, place as usize);
        }
        self.remove(index, reason);
        let slot = &mut self.slots[index];
        slot.destroyed = reason == DespawnReason::Destroyed;
        self.tables[slot.object_type].history.release_blobs(slot.head);
    }
}

impl Staged {
    /// The version that this update gives an object whose newest is `head`, in no chain yet.
    #[inline(always)]
    fn draft(&self, table: &mut Table, head: RowId, decoded: &Decoded, tick: u64) -> RowId {
        let (history, update) = (&mut table.history, &self.update);
        let basis = match self.coding {
            // A birth in this packet may have come since it was decoded.
            Coding::Notice { .. } => history.at(head, tick).unwrap_or(self.basis),
            _ => self.basis,
        };
        let row = history.draft(basis, tick);
        if let Some(words) = decoded.row(update, &table.layout) {
            history.set_words(row, 0, words);
        }
        decoded.values(update).for_each(|(property, value)| history.set(row, property, value));
        history.set_flag(row, Flag::Alive, self.removal.is_none());
        history.set_timing(row, update.timing);
        if let Some(Preamble { header: standing, permitted }) = decoded.preamble(update) {
            history.set_flag(row, Flag::Owned, standing.owned);
            history.set_flag(row, Flag::Autonomous, standing.autonomous);
            if table.layout.is_smoothed {
                history.set_marks(row, standing.marks.stored());
            }
            for (place, &property) in table.layout.conditional.iter().enumerate() {
                history.set_flag(row, Flag::Permitted(place), permitted.contains(property));
            }
        }
        row
    }
}

impl Notice {
    fn empty(slot: usize) -> Self {
        let (changed, due) = Default::default();
        Self { slot, first_sight: false, changed, due, old: None, items: Vec::new(), removal: None }
    }

    /// Notes that a property has been received, and whether it differed from the local value.
    #[inline]
    pub fn received(&mut self, layout: &Layout, property: usize, changed: bool) {
        if changed {
            self.changed.insert(property);
        }
        let due = if changed { &layout.notifying } else { &layout.always_notifying };
        if due.contains(property) {
            self.due.insert(property);
        }
    }
}
