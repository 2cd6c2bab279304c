//! Applies a decoded packet: first every value, then handlers, then calls, and last removals.

use std::cmp::Reverse;

use super::Game;
use super::arrays::rebase_on_mirrors;
use super::calls::HeldCalls;
use super::decode::{Contents, DecodedPacket, FastUpdate, Staged};
use super::drawing::Drawing;
use super::slots::Slots;
use super::storage::{Notification, Storage, is_sent_to_writer};
use crate::base::prefetch::Address;
use crate::base::prefetch::Trail;
use crate::event::{ClientEvent, DespawnReason};
use crate::model::layout::Layout;
use crate::model::row::{Flag, RowId};
use crate::protocol::wire::{Coding, Decoded, ObjectHeader, Preamble};
use crate::store::History;

/// Both lists are empty between packets, and only keep their capacity.
#[derive(Default)]
pub(super) struct CommitBuffers {
    notifications: Vec<Notification>,
    /// The slots whose frozen copies this packet has updated.
    thawed: Vec<usize>,
}

/// Leads the parts of [`Copies`](super::Copies) through one packet. It has no state of its own.
pub(super) struct Commit<'a> {
    pub game: &'a mut Game,
    pub slots: &'a mut Slots,
    pub storage: &'a mut Storage,
    pub calls: &'a mut HeldCalls,
    pub drawing: &'a mut Drawing,
    pub buffers: &'a mut CommitBuffers,
}

/// How an update relates to the copy that its slot had before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sight {
    /// The copy existed.
    Again,
    /// The update starts the copy, perhaps in the value of a parked one.
    First { is_reused: bool },
}

impl Commit<'_> {
    /// Applies the packet in parts, which end at its barriers.
    pub fn apply(&mut self, packet: &mut DecodedPacket, newest: u64) {
        let ((packet, heads), mut start) = (packet.accept(self.storage), 0);
        for &end in packet.barriers.iter().chain([&packet.staged.len()]) {
            let (part, rest) = packet.staged[start..].split_at(end - start);
            if rest.is_empty() || !self.calls.must_cross_barrier(part, rest) {
                self.apply_part(part, &packet, newest, heads);
                start = end;
            }
        }
        debug_assert!(self.buffers.notifications.is_empty() && self.buffers.thawed.is_empty());
    }

    fn apply_part(
        &mut self,
        part: &[Staged],
        packet: &Contents<'_>,
        newest: u64,
        heads: &mut Trail<1>,
    ) {
        let has_calls = !self.calls.is_empty();
        for staged in part {
            if let Some(head) = self.record_fast(staged, packet, newest) {
                heads.note([head]);
                continue;
            }
            match staged.freezes() {
                // The copy's calls run first.
                true if has_calls => {}
                true => self.freeze(staged, packet.tick),
                false => self.record(staged, packet, newest),
            }
        }
        let mut notifications = std::mem::take(&mut self.buffers.notifications);
        self.storage.notify_referrers(self.slots, &mut notifications);
        for notification in &notifications {
            self.storage.announce(&mut self.slots[notification.slot], notification, self.game);
        }
        for index in self.buffers.thawed.drain(..) {
            let slot = &self.slots[index];
            self.drawing.note_freeze_or_thaw(slot, self.storage);
            let object = self.storage.event_object(slot);
            self.game.events.push(ClientEvent::InterestEnter { object });
        }
        if has_calls {
            self.calls.run_ready(part, (packet.tick, newest), self.slots, self.storage, self.game);
            let frozen = part.iter().filter(|staged| staged.freezes());
            frozen.for_each(|staged| self.freeze(staged, packet.tick));
        }
        // Subobjects end before their parents.
        notifications.retain(|notification| notification.removal.is_some());
        let depth = |notification: &Notification| self.slots[notification.slot].depth();
        if notifications.iter().any(|notification| depth(notification) > 0) {
            notifications.sort_by_key(|notification| Reverse(depth(notification)));
        }
        for notification in notifications.drain(..) {
            if let Some(reason) = notification.removal {
                self.end_with_subobjects(notification.slot, reason);
            }
        }
        self.buffers.notifications = notifications;
    }

    /// Does what [`record`](Self::record) would for a [`FastUpdate`], and returns the address of
    /// the new version. Returns `None`, and changes nothing, if the update needs the full path.
    #[inline(always)]
    fn record_fast(
        &mut self,
        staged: &Staged,
        packet: &Contents<'_>,
        newest: u64,
    ) -> Option<Address> {
        let FastUpdate { head, flags, received } = staged.fast?;
        let slot = &mut self.slots[staged.index?];
        let table = self.storage.table(slot.object_type());
        let is_plain = !slot.edited && !slot.is_watched && !slot.is_frozen() && slot.is_root();
        let needs_more = u64::from(received) & table.needs_full_apply.group(0) != 0;
        slot.place().filter(|_| slot.head == head && is_plain && !needs_more)?;
        let version = (packet.tick, flags, packet.decoded.row(&staged.update, &table.layout)?);
        Some(self.storage.append_unobserved(slot, version, received, newest, self.game))
    }

    /// Adds an update to its object's history, and applies it if it is the newest.
    #[inline(never)]
    fn record(&mut self, staged: &Staged, packet: &Contents<'_>, newest: u64) {
        let (decoded, tick) = (packet.decoded, staged.coding.tick(packet.tick));
        let index = staged.index.unwrap_or_else(|| {
            let index = self.slots.find_or_add(staged.block, staged.slot, staged.object_type);
            self.game.events.fit(self.slots.len());
            index
        });
        let slot = &mut self.slots[index];
        let ((history, layout), previous) = (self.storage.versions(staged.object_type), slot.head);

        let row = staged.draft((history, layout), previous, decoded, tick);
        if tick <= history.row(previous).tick() {
            return history.insert_behind(previous, row, newest);
        }
        history.push(&mut slot.head, row, newest);
        self.storage.watchers.disturb(slot);
        let header = decoded.preamble(&staged.update).map(|preamble| &preamble.header);
        if let Some(header) = header {
            slot.rate = header.marks.rate;
        }
        if staged.removal.is_none() && slot.thaw(tick) {
            self.buffers.thawed.push(index);
        }

        let mut sight = Sight::Again;
        if slot.place().is_none() {
            // A removal can arrive for an object whose spawn never did.
            let Some(&ObjectHeader { generation: Some(generation), origin, .. }) = header else {
                return;
            };
            if !self.slots.begin_copy(index, generation, origin) {
                return;
            }
            let slot = &mut self.slots[index];
            self.drawing.begin_copy(slot.id(), self.storage);
            sight = Sight::First { is_reused: self.storage.begin_value(slot) };
        }
        // A member can end while the rest of its family stays frozen or dormant, at an older tick.
        if staged.removal.is_none() {
            self.slots.advance_family(index, tick);
        }
        self.apply_newest(index, staged, packet, previous, sight);
    }

    /// Writes to a copy the properties in which its newest version differs from `previous`. Adds a
    /// notification if the game needs more than an event.
    #[inline(always)]
    fn apply_newest(
        &mut self,
        index: usize,
        staged: &Staged,
        packet: &Contents<'_>,
        previous: RowId,
        sight: Sight,
    ) {
        let (slot, table) = (&mut self.slots[index], self.storage.table(staged.object_type));
        let (history, row, first_sight) = (&table.history, slot.head, sight != Sight::Again);
        let (decoded, update) = (packet.decoded, &staged.update);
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
        let (mut arrays, rebased) = (packet.patches.get(&staged.arrays), &mut Vec::new());
        if packet.patches.are_whole(&staged.arrays) && !first_sight {
            *rebased = rebase_on_mirrors(table, slot.copy_place(), history.row(row), arrays);
            arrays = rebased;
        }
        for (number, _) in arrays.iter().filter(|(_, patch)| !patch.is_empty()) {
            received.insert(table.layout.arrays[*number].property);
            all_differ = false;
        }

        if all_differ && staged.removal.is_none() && !received.intersects(&table.needs_full_apply) {
            if !received.is_empty() {
                self.storage.write_unobserved(slot, &received, self.game);
            }
            return;
        }
        if !first_sight && !all_differ && is_sent_to_writer(history.row(previous), &table.layout) {
            self.storage.skip_own_values(slot, &mut received, arrays);
        }
        let writes = first_sight || !received.is_empty();
        if writes || staged.removal.is_some() {
            let notifications = &mut self.buffers.notifications;
            slot.notification = Some(notifications.len() as u32);
            notifications.push(Notification::new(index));
            let notification = notifications.last_mut().expect("one has just been pushed");
            (notification.first_sight, notification.removal) = (first_sight, staged.removal);
            notification.is_reused = sight == Sight::First { is_reused: true };
            if writes {
                self.storage.write(slot, &received, arrays, notification, self.game);
            }
        }
    }

    /// Keeps a copy whose object is no longer relevant. This adds no version, since the copy's
    /// values are still those of its last update.
    fn freeze(&mut self, staged: &Staged, tick: u64) {
        let Some(slot) = staged.index.map(|index| &mut self.slots[index]) else {
            return;
        };
        if slot.place().is_some() && tick > self.storage.version(slot).tick() && slot.freeze(tick) {
            self.storage.watchers.disturb(slot);
            self.drawing.note_freeze_or_thaw(slot, self.storage);
            let object = self.storage.event_object(slot);
            self.game.events.push(ClientEvent::InterestExit { object });
        }
    }

    fn end_with_subobjects(&mut self, index: usize, reason: DespawnReason) {
        // Only a damaged packet leaves subobjects behind. `MAX_DEPTH` bounds the recursion.
        while let Some(child) = self.slots.first_child(index) {
            self.end_with_subobjects(child, reason);
        }
        self.end_copy(index, reason);
        let slot = &mut self.slots[index];
        slot.set_destroyed(reason == DespawnReason::Destroyed);
        self.storage.versions(slot.object_type()).0.release_blobs(slot.head);
    }

    /// Ends a slot's copy, if it has one.
    fn end_copy(&mut self, index: usize, reason: DespawnReason) {
        if self.slots[index].place().is_some() {
            self.storage.watchers.disturb(&mut self.slots[index]);
            self.drawing.end_copy(&self.slots[index], reason, self.slots, self.storage);
            self.storage.end_value(&mut self.slots[index], reason, self.game);
            self.slots.end_copy(index);
        }
    }

    /// Ends every copy at the end of a connection, subobjects before their parents.
    pub fn end_all_copies(&mut self) {
        let mut indices: Vec<_> = (0..self.slots.len()).collect();
        indices.sort_by_key(|&index| Reverse(self.slots[index].depth()));
        indices.into_iter().for_each(|index| self.end_copy(index, DespawnReason::Disconnected));
        self.storage.drop_all_parked(&mut self.game.events);
    }
}

impl Staged {
    /// Builds the version that this update describes, as a draft. `head` is the slot's newest.
    #[inline(always)]
    fn draft(
        &self,
        (history, layout): (&mut History, &Layout),
        head: RowId,
        decoded: &Decoded,
        tick: u64,
    ) -> RowId {
        let update = &self.update;
        let basis = match self.coding {
            // An initial state in this packet may have been recorded since the decoding.
            Coding::Notice { .. } => history.at(head, tick).unwrap_or(self.basis),
            _ => self.basis,
        };
        let row = history.draft(basis, tick);
        if let Some(words) = decoded.row(update, layout) {
            history.set_words(row, 0, words);
        }
        decoded.values(update).for_each(|(property, value)| history.set(row, property, value));
        history.set_flag(row, Flag::Alive, self.removal.is_none());
        history.set_timing(row, update.timing);
        if let Some(Preamble { header, permitted }) = decoded.preamble(update) {
            history.set_flag(row, Flag::Owned, header.owned);
            history.set_flag(row, Flag::Autonomous, header.autonomous);
            if layout.is_smoothed {
                history.set_marks(row, header.marks.stored());
            }
            for (place, &property) in layout.conditional.iter().enumerate() {
                history.set_flag(row, Flag::Permitted(place), permitted.contains(property));
            }
        }
        row
    }
}
