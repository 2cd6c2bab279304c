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
        while self.stream.wants_more(Chunks::per_packet(self.outbox.packet_size))
            && let Some((index, object)) = self.views.bulky.pop_front()
        {
            self.take_snapshot(index, object);
        }
        self.outbox.send_chunks(self.stream)
    }

    /// A snapshot names no base, since the client may have dropped it by the time it is whole.
    fn take_snapshot(&mut self, index: u32, object: u64) {
        let (world, view) = (self.world, &mut self.views[index]);
        let waiting = view.backlog.as_mut().filter(|b| b.bulky & !b.spawning & object != 0);
        let Some(backlog) = waiting else {
            return;
        };
        backlog.bulky &= !object;
        if view.ready() & object == 0 {
            return;
        }
        let cohort = self.footing.tracked(view, object, false);
        let (mut update, mut names) = (BitWriter::default(), Vec::new());
        let slot = object.trailing_zeros() as usize;
        cohort.recipe.encode(world, view.block, slot, &mut update, &mut names);

        let mut message = BitWriter::default();
        message.bits(world.tick, 64);
        names.retain(|&name| {
            let needed = matches!(self.names.state(name), NameState::Unsent | NameState::InFlight);
            if needed {
                let text = world.names().text(name).map_or("", |text| text);
                Sections::write_name(name, text, &mut message);
                self.names.set(name, NameState::Streamed);
            }
            needed
        });
        let heading = cohort.heading(world.blocks[view.block].object_type);
        Sections::new(world.tick).write(heading, view.block, &Slots::new(object), &mut message);
        message.append(&update, 0, update.len());
        Sections::write_end(&mut message);

        let shipment = cohort.shipment(index, object, 0, true);
        view.sent(world.tick, &shipment, false);
        self.stream.push(Snapshot { shipment, tick: world.tick, names }, message.finish());
    }
}
