//! Feeds the stream with the updates that are larger than a packet.

use super::Packer;
use crate::deliver::{NameState, Snapshot};
use crate::wire::{BitWriter, Chunks, Sections, Slots};

impl Packer<'_> {
    /// Sends from the stream until only `reserved` packets are left.
    #[inline]
    pub(super) fn pack_stream(&mut self, reserved: usize) {
        while self.outbox.packets_left > reserved && self.send_from_stream() {}
    }

    /// Sends one packet of the stream, if there is one and room for it.
    #[inline]
    pub(super) fn send_from_stream(&mut self) -> bool {
        if self.stream.is_empty() && self.views.bulky.is_empty() {
            return false;
        }
        for _ in 0..self.views.bulky.len() {
            if !self.stream.wants_more(Chunks::per_packet(self.outbox.packet_size)) {
                break;
            }
            if let Some((index, object)) = self.views.bulky.pop_front() {
                self.take_snapshot(index, object);
            }
        }
        self.outbox.send_chunks(self.stream)
    }

    fn take_snapshot(&mut self, index: u32, object: u64) {
        let view = &mut self.views[index];
        let Some(backlog) = view.backlog.as_mut().filter(|backlog| backlog.bulky & object != 0)
        else {
            return;
        };
        backlog.bulky &= !object;
        if view.ready() & object == 0 {
            return;
        }
        if self.plan_snapshot(index, object.trailing_zeros() as usize).is_none() {
            self.views[index].backlog_mut().bulky |= object;
            self.views.bulky.push_back((index, object));
        } else if !self.workspace.gathering.pieces.is_empty() {
            self.write_snapshot();
        }
    }

    /// A snapshot names no base, since the client may have dropped it by the time it is whole.
    fn write_snapshot(&mut self) {
        let world = self.world;
        let mut snapshot = Snapshot { shipments: Vec::new(), tick: world.tick, names: Vec::new() };
        let (mut message, mut sections) = (BitWriter::default(), Sections::new(world.tick));
        let (mut update, mut names) = (BitWriter::default(), Vec::new());
        message.bits(world.tick, 64);
        for piece in &self.workspace.gathering.pieces {
            let (view, cohort) = (&mut self.views[piece.view], piece.cohort);
            let slot = cohort.objects.trailing_zeros() as usize;
            update.clear();
            cohort.recipe.encoder(world, view.block)(slot, &mut update, &mut names);
            for name in names.drain(..) {
                if matches!(self.names.state(name), NameState::Unsent | NameState::InFlight) {
                    Sections::write_name(name, world.names().text_to_send(name), &mut message);
                    self.names.set(name, NameState::Streamed);
                    snapshot.names.push(name);
                }
            }
            if piece.after_barrier {
                Sections::write_barrier(&mut message);
            }
            let heading = cohort.heading(world.blocks[view.block].object_type);
            sections.write(heading, view.block, &Slots::new(cohort.objects), &mut message);
            message.append(&update, 0, update.len());
            self.outbox.note(view.block, cohort);
            if !piece.is_birth() {
                let shipment = cohort.tracked_shipment(piece.view, cohort.objects, 0);
                view.sent(world.tick, &shipment, false);
                snapshot.shipments.push(shipment);
            }
        }
        Sections::write_end(&mut message);
        self.stream.push(snapshot, message.finish());
    }
}
