//! Feeds the stream with the updates that are larger than a packet.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Packer;
use crate::ObjectId;
use crate::choose::{Bulky, View, Views, Watchers};
use crate::deliver::{NameState, Snapshot};
use crate::wire::{BitWriter, Chunks, Sections, Slots};

/// Whether a connection may have an object's values: it is relevant, and has been all along.
fn is_served(watchers: &Watchers, connection: usize, views: &Views, id: ObjectId) -> bool {
    let view = watchers.view(id.block(), connection);
    view.is_some_and(|view| views[view].served() & id.bit() != 0)
}

impl Packer<'_> {
    /// Stops the snapshots of the objects that have left. A condition that turns false stops none:
    /// their values were permitted, and one that kept turning would let no snapshot finish.
    #[inline]
    pub fn withdraw_snapshots(&mut self) {
        if !self.stream.is_empty() {
            self.stream
                .withdraw(|root| !is_served(self.watchers, self.connection, self.views, root));
        }
    }

    /// Puts the updates that wait for the stream in order of `score`, highest first.
    pub(super) fn rank_bulky(&mut self, score: impl Fn(&View, usize, u64) -> u64) {
        if self.views.bulky.len() < 2 {
            return;
        }
        let mut waiting = std::mem::take(&mut self.views.bulky);
        waiting.retain(|&bulky| self.views.is_waiting(bulky));
        waiting.make_contiguous().sort_by_cached_key(|bulky| {
            Reverse(score(&self.views[bulky.view], bulky.slot, bulky.since))
        });
        self.views.bulky = waiting;
    }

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
            if let Some(bulky) = self.views.bulky.pop_front() {
                self.take_snapshot(bulky);
            }
        }
        self.outbox.send_chunks(self.stream)
    }

    fn take_snapshot(&mut self, bulky: Bulky) {
        if !self.views.is_waiting(bulky) {
            return;
        }
        let (view, object) = (&mut self.views[bulky.view], 1 << bulky.slot);
        view.backlog_mut().bulky &= !object;
        if view.ready() & object == 0 {
            return;
        }
        if self.plan_snapshot(bulky.view, bulky.slot).is_none() {
            self.views[bulky.view].backlog_mut().bulky |= object;
            self.views.bulky.push_back(bulky);
        } else if !self.workspace.gathering.pieces.is_empty() {
            self.write_snapshot();
        }
    }

    /// A snapshot names no base, since the client may have dropped it by the time it is whole.
    fn write_snapshot(&mut self) {
        let world = self.world;
        let first = self.workspace.gathering.pieces[0];
        let (block, slot) = (self.views[first.view].block, first.cohort.objects.trailing_zeros());
        let root = Some(world.root_of(world.blocks[block].id(block, slot as usize)))
            .filter(|&root| is_served(self.watchers, self.connection, self.views, root));
        let mut snapshot =
            Snapshot { shipments: Vec::new(), tick: world.tick, names: BTreeSet::new(), root };
        let (mut message, mut sections) = (BitWriter::default(), Sections::new(world.tick));
        let (mut update, mut names) = (BitWriter::default(), Vec::new());
        message.bits(world.tick, 64);
        for piece in &self.workspace.gathering.pieces {
            let (view, cohort) = (&mut self.views[piece.view], piece.cohort);
            let slot = cohort.objects.trailing_zeros() as usize;
            update.clear();
            cohort.recipe.encoder(world, view.block)(slot, &mut update, &mut names);
            for name in names.drain(..) {
                // An earlier snapshot that has its text may yet be withdrawn.
                if self.names.state(name) != NameState::Known && snapshot.names.insert(name) {
                    Sections::write_name(name, world.names().text_to_send(name), &mut message);
                    self.names.set(name, NameState::InFlight);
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
