//! One connection's packets for one tick.

use std::time::Duration;

use super::runs::{RunId, Runs};
use super::stream::{Load, Stream};
use super::tally::Tally;
use crate::model::value::Names;
use crate::protocol::channel::fragment_bits;
use crate::protocol::wire::{
    BitWriter, Chunks, Fragment, Header, Kind, Numbering, Sections, Session,
};
use crate::server::tracking::{SentItem, SentNames, SentPackets};

/// The connection has no packet left in this tick.
pub(crate) struct Full;

/// The most that a connection may send in one tick.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub packet_size: usize,
    pub packets: usize,
    pub bytes: usize,
}

pub(crate) struct Outbox<'a> {
    pub sent_packets: &'a mut SentPackets,
    pub packet: &'a mut BitWriter,
    pub send: &'a mut dyn FnMut(&[u8]),
    pub session: Session,
    pub tick: u64,
    pub now: Duration,
    pub packet_size: usize,
    /// How many more packets may be started.
    pub packets_left: usize,
    /// How many more bytes may be sent, the open packet's included.
    pub bytes_left: usize,
    /// Whether updates have been left over from an earlier tick. A client that smooths must know,
    /// or it would take their waits for rests.
    pub is_backlogged: bool,
    /// The state packet that is being built.
    pub open: Option<Sections>,
    /// Set while the server is being profiled.
    pub tally: Option<&'a mut Tally>,
}

impl<'a> Outbox<'a> {
    #[inline]
    pub fn new(
        (session, sent_packets): &'a mut (Session, SentPackets),
        (tick, now): (u64, Duration),
        allowance: Allowance,
        packet: &'a mut BitWriter,
        send: &'a mut dyn FnMut(&[u8]),
    ) -> Self {
        Self {
            packet_size: allowance.packet_size,
            packets_left: allowance.packets.min(sent_packets.room()),
            bytes_left: allowance.bytes,
            sent_packets,
            packet,
            send,
            session: *session,
            tick,
            now,
            is_backlogged: false,
            open: None,
            tally: None,
        }
    }

    /// The bits of updates that an empty state packet holds.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.packet_size * 8 - Header::BITS - Sections::MAX_OVERHEAD_BITS
    }

    /// The bits of updates that one more section can have, which are at least `needed`. It goes
    /// on to a new packet if it must.
    #[inline]
    pub fn room(&mut self, needed: usize) -> Result<usize, Full> {
        let room = |outbox: &Self, used: usize| {
            let bits = outbox.packet_size.min(outbox.bytes_left) * 8;
            bits.checked_sub(used + Sections::MAX_OVERHEAD_BITS).filter(|&room| room >= needed)
        };
        if self.open.is_some()
            && let Some(room) = room(self, self.packet.len())
        {
            return Ok(room);
        }
        self.flush();
        let room = room(self, Header::BITS).ok_or(Full)?;
        self.packets_left = self.packets_left.checked_sub(1).ok_or(Full)?;
        self.start(Kind::State);
        self.open = Some(Sections::new(self.tick));
        Ok(room)
    }

    /// Whether a packet is open, and has room for this many bits more.
    #[inline]
    pub fn has_room(&self, bits: usize) -> bool {
        self.open.is_some() && self.packet.len() + bits <= self.packet_size.min(self.bytes_left) * 8
    }

    /// About how many bits of sections this tick still has room for.
    pub fn bits_left(&self) -> usize {
        let bytes = self.bytes_left.min(self.packets_left * self.packet_size);
        let packets = bytes.div_ceil(self.packet_size);
        (bytes * 8).saturating_sub(packets * (Header::BITS + Sections::MAX_OVERHEAD_BITS))
    }

    /// Copies some updates of a run to the open packet, as a section. Returns the bits of the updates.
    #[inline(always)]
    pub(super) fn write_section(&mut self, runs: &Runs, id: RunId, objects: u64) -> usize {
        let (run, sections) = (runs.get(id), self.open.as_mut().expect("`room` opens a packet"));
        sections.write(*run.heading(), run.block(), &run.slots(objects), self.packet);
        let start = self.packet.len();
        runs.copy(id, objects, self.packet);
        if let Some(tally) = &mut self.tally {
            tally.note(run.block(), run.batch(objects));
        }
        self.packet.len() - start
    }

    /// Whether no packet is open, and none may be started.
    pub fn is_full(&self) -> bool {
        self.packets_left == 0 && self.open.is_none()
    }

    pub fn send_name(&mut self, id: u32, sent: &mut SentNames, names: &Names) -> Result<(), Full> {
        let definition = sent.definition(id, names);
        self.room(definition.text.len() * 8)?;
        Sections::write_definition(&definition, self.packet);
        self.sent_packets.load(SentItem::Name(id));
        sent.note_sent(id, names);
        Ok(())
    }

    /// `numbering` is that of the open packet, if it has any fragments.
    pub fn send_fragment(
        &mut self,
        fragment: Fragment,
        bytes: &[u8],
        numbering: &mut Numbering,
    ) -> Result<(), Full> {
        self.room(fragment_bits(bytes).saturating_sub(Sections::MAX_OVERHEAD_BITS - 8))?;
        if self.packet.len() == Header::BITS {
            *numbering = Numbering::default();
        }
        Sections::announce_fragment(self.packet);
        numbering.write(fragment, bytes, self.packet);
        Ok(())
    }

    /// The bytes that are left once the open packet is counted.
    pub fn unspent(&self) -> usize {
        self.bytes_left - self.open.as_ref().map_or(0, |_| self.packet.len().div_ceil(8))
    }

    /// Sends the open packet, if there is one.
    #[inline]
    pub fn flush(&mut self) {
        if self.open.take().is_some() {
            if self.is_backlogged
                && self.packet.len() + Sections::BACKLOG_BITS
                    < self.packet_size.min(self.bytes_left) * 8
            {
                Sections::write_backlog(self.packet);
            }
            Sections::write_end(self.packet);
            self.launch();
        }
    }

    /// Sends one packet of the stream, and returns whether there was one to send.
    pub fn send_chunks(&mut self, stream: &mut Stream) -> bool {
        if stream.has_next() {
            self.flush();
        }
        let per_packet = Chunks::per_packet(self.packet_size.min(self.bytes_left));
        let has_room = self.packets_left > 0 && per_packet > 0;
        let Some((chunks, load)) = has_room.then(|| stream.next(per_packet)).flatten() else {
            return false;
        };
        self.packets_left -= 1;
        self.start(Kind::Chunks);
        match load {
            Load::Bytes => {
                chunks.write(self.packet);
                stream.bytes(chunks).for_each(|chunk| self.packet.bytes(chunk));
            }
            Load::Cancel { end } => chunks.write_cancel(end, self.packet),
        }
        self.sent_packets.load(SentItem::Chunks(chunks));
        self.launch();
        true
    }

    pub fn send_probe_if_due(&mut self) {
        self.flush();
        if self.bytes_left > Header::BITS / 8 && self.sent_packets.needs_probe(self.tick, self.now)
        {
            self.packets_left = self.packets_left.saturating_sub(1);
            self.start(Kind::State);
            Sections::write_end(self.packet);
            self.launch();
        }
    }

    #[inline]
    fn start(&mut self, kind: Kind) {
        let (sequence, tick) = (self.sent_packets.next_sequence(), self.tick);
        self.packet.clear();
        Header { kind, sequence, tick }.write(self.session, self.packet);
    }

    #[inline]
    fn launch(&mut self) {
        let packet = self.packet.finish();
        self.bytes_left -= packet.len();
        (self.send)(packet);
        self.sent_packets.launch(self.tick, self.now, packet.len());
    }
}
