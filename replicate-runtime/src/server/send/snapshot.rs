//! Feeds the stream with the updates that are larger than a packet.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::encode::Encoder;
use super::packer::Packer;
use super::stream::{Carried, Snapshot};
use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::protocol::wire::{BitWriter, Chunks, Definition, Heading, Sections, Slots};
use crate::server::tracking::{LargeUpdate, View};
use crate::server::world::World;

/// Puts a snapshot's message together, one object at a time.
pub(crate) struct SnapshotWriter {
    /// The next object's update, and the names in it.
    pub update: BitWriter,
    pub names: Vec<u32>,
    /// Whether a barrier goes before that update, unless it is the first.
    pub needs_barrier: bool,
    message: BitWriter,
    sections: Sections,
    defined: BTreeSet<u32>,
}

impl SnapshotWriter {
    pub fn new(tick: u64) -> Self {
        let (update, names, mut message, defined): (_, _, BitWriter, _) = Default::default();
        message.bits(tick, u64::BITS);
        Self {
            update,
            names,
            needs_barrier: false,
            message,
            sections: Sections::new(tick),
            defined,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.message.len() == u64::BITS as usize
    }

    /// Moves `update` into the message, as a section of its own.
    pub fn add(&mut self, id: ObjectId, heading: Heading, world: &World) {
        let needs_barrier = std::mem::take(&mut self.needs_barrier) && !self.is_empty();
        // The client may have forgotten any text by the time that the message is whole.
        for id in self.names.drain(..).filter(|&id| self.defined.insert(id)) {
            let definition = Definition { epoch: None, id, text: world.names().text_to_send(id) };
            Sections::write_definition(&definition, &mut self.message);
        }
        if needs_barrier {
            Sections::write_barrier(&mut self.message);
        }
        self.sections.write(heading, id.block(), &Slots::new(id.bit()), &mut self.message);
        self.message.append(&self.update, 0, self.update.len());
        self.update.clear();
    }

    pub fn finish(&mut self) -> &[u8] {
        Sections::write_end(&mut self.message);
        self.message.finish()
    }
}

/// Whether a connection may still have an object's part of a snapshot.
fn is_permitted(world: &World, view: &View, replay: bool, carried: &Carried) -> bool {
    let Carried { id, is_spawn, ref conditional } = *carried;
    let block = world.block(id.block());
    let (layout, access) =
        (&world.table(block.object_type()).layout, &block.details(id.slot()).access);
    let audience = view.audience(id.slot(), replay);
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
        let mut snapshot = Snapshot { tick: world.tick(), ..Snapshot::default() };
        let mut writer = SnapshotWriter::new(world.tick());
        for piece in &self.workspace.gathering.pieces {
            let (view, batch) = (&mut self.views[piece.view], piece.batch);
            let (block, slot) = (world.block(view.block), batch.objects.trailing_zeros() as usize);
            let (id, written) = (block.id(view.block, slot), RefCell::new(PropertySet::default()));
            let meter = |index, bits| written.borrow_mut().extend((bits > 0).then_some(index));
            let encoder = Encoder::new(batch.encode_key, world, view.block);
            encoder.write(slot, &mut writer.update, &mut writer.names, meter);
            writer.needs_barrier = piece.after_barrier;
            writer.add(id, batch.heading(block.object_type()), world);
            self.outbox.tally.iter_mut().for_each(|tally| tally.note(view.block, batch));
            // A life's starting state is owed whatever has happened since.
            if piece.is_starting_state() {
                continue;
            }
            let (written, sent_update) = (written.into_inner(), batch.sent(piece.view, 0));
            if sent_update.spawn || !written.is_empty() {
                let properties = &world.table(block.object_type()).layout.properties;
                let conditional = written
                    .iter()
                    .filter(|&index| properties[index].conditional.is_some())
                    .collect();
                snapshot.contents.push(Carried { id, is_spawn: sent_update.spawn, conditional });
            }
            view.sent(world.tick(), &sent_update, false);
            snapshot.sent_updates.push(sent_update);
        }
        self.stream.push(snapshot, writer.finish());
    }
}
