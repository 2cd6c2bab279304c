//! Applies a decoded packet: first every value, then handlers, then calls, and last removals.

use std::cmp::Reverse;

use super::Game;
use super::arrays::rebase_on_mirrors;
use super::calls::HeldCalls;
use super::decode::{DecodedPacket, Staged};
use super::drawing::Drawing;
use super::slots::Slots;
use super::storage::{Notification, Storage};
use crate::base::mask::PropertySet;
use crate::base::sort::sort_by_key;
use crate::event::{ClientEvent, DespawnReason};
use crate::model::row::{Flag, RowId};
use crate::protocol::wire::{Coding, ObjectHeader};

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

impl Commit<'_> {
    /// Applies the packet in parts, which end at its barriers.
    pub fn apply(&mut self, packet: &mut DecodedPacket, newest: u64) {
        packet.reader.names.keep(&self.storage.vocabulary().names);
        let mut start = 0;
        for number in 0..=packet.barriers.len() {
            let end = packet.barriers.get(number).copied().unwrap_or(packet.staged.len());
            let (part, rest) = packet.staged[start..].split_at(end - start);
            let len = if rest.is_empty() || !self.calls.must_cross_barrier(part, rest) {
                part.len()
            } else {
                // A life's starting state must not merge with its present one, so it goes ahead alone.
                let is_start = |it: &&Staged| matches!(it.coding, Coding::LateSpawn { .. });
                let len = part.iter().rev().take_while(is_start).count();
                packet.staged[start..end].rotate_right(len);
                len
            };
            if len > 0 || end == packet.staged.len() {
                self.apply_part(&packet.staged[start..start + len], packet, newest);
            }
            start += len;
        }
        packet.staged.clear();
        debug_assert!(self.buffers.notifications.is_empty() && self.buffers.thawed.is_empty());
    }

    fn apply_part(&mut self, part: &[Staged], packet: &DecodedPacket, newest: u64) {
        let has_calls = !self.calls.is_empty();
        for staged in part {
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
            sort_by_key(&mut notifications, |notification| Reverse(depth(notification)));
        }
        for notification in notifications.drain(..) {
            if let Some(reason) = notification.removal {
                self.end_with_subobjects(notification.slot, reason);
            }
        }
        self.buffers.notifications = notifications;
    }

    /// Adds an update to its object's history, and applies it if it is the newest.
    #[inline(always)]
    fn record(&mut self, staged: &Staged, packet: &DecodedPacket, newest: u64) {
        let (object_type, tick) = (staged.object_type as usize, staged.coding.tick(packet.tick));
        let index = staged.index.map_or_else(|| self.add_slot(staged), |index| index as usize);
        let (slot, (history, _)) = (&mut self.slots[index], self.storage.versions(object_type));
        let (previous, previous_tick) = (slot.head, history.row(slot.head).tick());
        // A notice takes its values only now, since the packet may have brought an initial state.
        let row = staged.draft.unwrap_or_else(|| {
            history.draft(history.at(previous, tick).unwrap_or(RowId::DEFAULTS), tick)
        });
        if staged.removal.is_some() {
            history.set_flag(row, Flag::Alive, false);
        }
        if staged.draft.is_none() {
            history.set_timing(row, 0);
        }
        if tick <= previous_tick {
            return history.insert_behind(previous, row, newest);
        }
        history.push(&mut slot.head, row, newest);
        self.storage.watchers.disturb(slot);
        let header = packet.header(staged);
        if let Some(header) = header {
            slot.rate = header.marks.rate;
        }
        if staged.removal.is_none() && slot.thaw(tick) {
            self.buffers.thawed.push(index);
        }
        let lags =
            matches!(staged.coding, Coding::Delta { baseline, .. } if baseline < previous_tick);
        self.slots.note_head(index, tick, lags);

        let first_sight = self.slots[index].place().is_none();
        if first_sight && !self.begin_copy(index, header) {
            return;
        }
        // A member can end while the rest of its family stays frozen or dormant, at an older tick.
        if staged.removal.is_none() {
            self.slots.advance_family(index, tick);
        }
        let slot = &mut self.slots[index];
        self.drawing.note_update(slot, self.storage, header.is_none() && !packet.is_backlogged);
        if first_sight {
            let notification = self.storage.begin_value(slot);
            return self.write(notification, staged.named.clone(), previous, staged, packet);
        }

        let rewritten = header.is_none().then_some(&staged.named);
        let received = self.storage.received(slot, previous, rewritten);
        if staged.removal.is_some()
            || !staged.arrays.is_empty()
            || self.storage.is_observed(slot, &received)
        {
            self.write(Notification::new(index), received, previous, staged, packet);
        } else if !received.is_empty() {
            self.storage.set_values(slot, &received);
            self.storage.queue_change(slot, &received, self.game);
        }
    }

    /// Returns false if the update cannot start a copy. A removal can arrive for an object whose
    /// spawn never did.
    fn begin_copy(&mut self, index: usize, header: Option<&ObjectHeader>) -> bool {
        let Some(&ObjectHeader { generation: Some(generation), origin, .. }) = header else {
            return false;
        };
        let begins = self.slots.begin_copy(index, generation, origin);
        if begins {
            self.drawing.begin_copy(&self.slots[index], self.storage);
        }
        begins
    }

    fn add_slot(&mut self, staged: &Staged) -> usize {
        let index = self.slots.find_or_add(staged.block, staged.slot, staged.object_type as usize);
        self.game.events.fit(self.slots.len());
        index
    }

    /// Writes an update of which the game needs more than an event, and keeps the notification for
    /// after the packet's last write.
    #[inline(never)]
    fn write(
        &mut self,
        mut notification: Notification,
        mut received: PropertySet,
        previous: RowId,
        staged: &Staged,
        packet: &DecodedPacket,
    ) {
        let (slot, first_sight) = (&mut self.slots[notification.slot], notification.first_sight);
        let table = self.storage.table(slot.object_type());
        let (mut arrays, rebased) = (packet.patches.get(&staged.arrays), &mut Vec::new());
        if staged.is_new && !first_sight {
            *rebased =
                rebase_on_mirrors(table, slot.copy_place(), table.history.row(slot.head), arrays);
            arrays = rebased;
        }
        for (number, _) in arrays.iter().filter(|(_, patch)| !patch.is_empty()) {
            received.insert(table.layout.arrays[*number].property);
        }
        if !first_sight && table.history.row(previous).is_sent_to_writer() {
            self.storage.skip_own_values(slot, &mut received, arrays);
        }
        if first_sight || !received.is_empty() {
            self.storage.write(slot, &received, arrays, &mut notification, self.game);
        } else if staged.removal.is_none() {
            return;
        }
        notification.removal = staged.removal;
        slot.notification = Some(self.buffers.notifications.len() as u32);
        self.buffers.notifications.push(notification);
    }

    /// Keeps a copy whose object is no longer relevant. This adds no version, since the copy's
    /// values are still those of its last update.
    fn freeze(&mut self, staged: &Staged, tick: u64) {
        let Some(slot) = staged.index.map(|index| &mut self.slots[index as usize]) else {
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
        slot.is_destroyed = matches!(reason, DespawnReason::Destroyed | DespawnReason::TornOff);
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
        sort_by_key(&mut indices, |&index| Reverse(self.slots[index].depth()));
        indices.into_iter().for_each(|index| self.end_copy(index, DespawnReason::Disconnected));
        self.storage.drop_all_parked(&mut self.game.events);
    }
}
