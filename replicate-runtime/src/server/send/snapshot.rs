//! Feeds the stream with the updates that are larger than a packet.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::encode::Start;
use super::packer::Packer;
use super::stream::{Carried, Snapshot};
use crate::base::mask::PropertySet;
use crate::protocol::wire::{BitWriter, Chunks, Sections, Slots};
use crate::server::tracking::{LargeUpdate, View};
use crate::server::world::{Audience, World};

/// Whether a connection may still have an object's part of a snapshot.
fn is_permitted(world: &World, view: &View, replay: bool, carried: &Carried) -> bool {
    let Carried { id, is_spawn, ref conditional } = *carried;
    let block = world.block(id.block());
    let (layout, access) =
        (&world.table(block.object_type()).layout, &block.details(id.slot()).access);
    let audience = Audience { owner: view.owned & id.bit() != 0, replay };
    // A root that has left and returned gets a new copy, so its old snapshot is of no use.
    let relevant = if world.parent_of(id).is_some() { view.wanted } else { view.served() };
    let holds = |index| access.condition(layout, index).holds(access.facts(audience, is_spawn));
    relevant & id.bit() != 0
        && (is_spawn || !access.initial_only.applies_to(audience))
        && conditional.iter().all(holds)
}

impl Packer<'_> {
    /// Stops the snapshots that carry a value which the connection may no longer have. What it
    /// still may have of their objects is then sent again.
    #[inline]
    pub fn withdraw_snapshots(&mut self) {
        if self.stream.is_empty() {
            return;
        }
        let is_permitted = |carried: &Carried| {
            let view = self.subscriptions.view(carried.id.block(), self.connection);
            view.is_some_and(|view| {
                is_permitted(self.world, &self.views[view], self.tick_baselines.replay, carried)
            })
        };
        self.stream.withdraw(|snapshot| !snapshot.contents.iter().all(is_permitted));
    }

    /// Sends from the stream until only `reserved` packets are left.
    #[inline]
    pub(super) fn pack_stream(&mut self, reserved: usize) {
        while self.outbox.packets_left > reserved && self.send_from_stream() {}
    }

    /// Sends one packet of the stream, if there is one and room for it.
    #[inline]
    pub(super) fn send_from_stream(&mut self) -> bool {
        if self.stream.is_empty() && self.views.large.is_empty() {
            return false;
        }
        for _ in 0..self.views.large.len() {
            if !self.stream.wants_more(Chunks::per_packet(self.outbox.packet_size)) {
                break;
            }
            if let Some(large) = self.views.large.pop_front() {
                self.take_snapshot(large);
            }
        }
        self.outbox.send_chunks(self.stream)
    }

    fn take_snapshot(&mut self, large: LargeUpdate) {
        if !self.views.is_waiting(large) {
            return;
        }
        let (view, object) = (&mut self.views[large.view], 1 << large.slot);
        view.backlog_mut().large &= !object;
        if view.ready() & object == 0 {
            return;
        }
        if self.plan_snapshot(large.view, large.slot).is_none() {
            self.views[large.view].backlog_mut().large |= object;
            self.views.large.push_back(large);
        } else if !self.workspace.gathering.pieces.is_empty() {
            self.write_snapshot();
        }
    }

    /// A snapshot names no baseline, since the client may have dropped it by the time it is whole.
    fn write_snapshot(&mut self) {
        let world = self.world;
        let mut snapshot = Snapshot::empty(world.tick());
        let (mut message, mut sections) = (BitWriter::default(), Sections::new(world.tick()));
        let (mut update, mut names) = (BitWriter::default(), Vec::new());
        let mut defined = BTreeSet::new();
        message.bits(world.tick(), 64);
        for piece in &self.workspace.gathering.pieces {
            let (view, batch) = (&mut self.views[piece.view], piece.batch);
            let slot = batch.objects.trailing_zeros() as usize;
            update.clear();
            let written = RefCell::new(PropertySet::default());
            let meter = |index, bits| written.borrow_mut().extend((bits > 0).then_some(index));
            batch.encode_key.encode(world, view.block, slot, &mut update, &mut names, meter);
            // A life's starting state is owed whatever has happened since.
            let (mut conditional, block) = (written.into_inner(), world.block(view.block));
            let is_spawn = batch.encode_key.start == Start::Nothing;
            if !piece.is_starting_state() && (is_spawn || !conditional.is_empty()) {
                let properties = &world.table(block.object_type()).layout.properties;
                conditional = conditional
                    .iter()
                    .filter(|&index| properties[index].conditional.is_some())
                    .collect();
                snapshot.contents.push(Carried {
                    id: block.id(view.block, slot),
                    is_spawn,
                    conditional,
                });
            }
            // The client may have forgotten any text by the time that this is whole.
            for id in names.drain(..).filter(|&id| defined.insert(id)) {
                Sections::write_name(id, world.names().text_to_send(id), &mut message);
            }
            if piece.after_barrier {
                Sections::write_barrier(&mut message);
            }
            let heading = batch.heading(world.block(view.block).object_type());
            sections.write(heading, view.block, &Slots::new(batch.objects), &mut message);
            message.append(&update, 0, update.len());
            self.outbox.note(view.block, || batch);
            if !piece.is_starting_state() {
                let sent_update = batch.sent(piece.view, 0);
                view.sent(world.tick(), &sent_update, false);
                snapshot.sent_updates.push(sent_update);
            }
        }
        Sections::write_end(&mut message);
        self.stream.push(snapshot, message.finish());
    }
}
