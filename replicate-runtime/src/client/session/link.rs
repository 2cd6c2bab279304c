//! A client's established connection.

use std::time::Duration;

use crate::base::error::{DisconnectReason, PacketError};
use crate::base::time::{HANDSHAKE_RETRY, KEEP_ALIVE};
use crate::client::replica::{Batch, BrokenStream, Copies, Reassembly};
use crate::client::rpc::Mail;
use crate::client::smooth::{Clock, Losses};
use crate::protocol::channel::Channel;
use crate::protocol::wire::{
    BitReader, BitWriter, Chunks, Header, Kind, MAX_SILENT_TICKS, Owed, ReceivedPackets, Sections,
    Welcome,
};

pub(crate) struct Link {
    pub welcome: Welcome,
    /// The newest tick of any packet.
    pub tick: u64,
    pub clock: Clock,
    /// Kept only if any type is smoothed.
    pub losses: Losses,
    smooths: bool,
    /// Set once the server has disconnected, while it sends what it still owes.
    pub closing: Option<(DisconnectReason, Owed)>,
    received: ReceivedPackets,
    reassembly: Reassembly,
    batch: Batch,
    /// The first packet in which an opaque value did not decode.
    undecodable: Option<u64>,
}

impl Link {
    pub fn new(welcome: Welcome, clock: Clock, copies: &Copies, first_chunk: u64) -> Self {
        Self {
            welcome,
            tick: welcome.tick,
            clock,
            losses: Losses::default(),
            smooths: copies.has_smoothed_types(),
            closing: None,
            received: ReceivedPackets::new(welcome.session),
            reassembly: Reassembly::new(&copies.schema, first_chunk),
            batch: Batch::default(),
            undecodable: None,
        }
    }

    /// Takes a packet of state or of chunks.
    pub fn receive(
        &mut self,
        now: Duration,
        packet: &[u8],
        copies: &mut Copies,
        mail: &mut Mail,
    ) -> Result<(), PacketError> {
        let input = &mut BitReader::new(packet);
        let header = Header::read(self.welcome.session, self.received.newest(), self.tick, input)?;
        if header.tick < self.welcome.tick {
            // It is an earlier connection's, whose session has the same low bits.
            return Err(PacketError::Stale);
        }
        self.received.check(header.sequence)?;
        let newest = self.tick.max(header.tick);
        let is_next = header.sequence == self.received.newest() + 1;
        if header.kind == Kind::Chunks {
            self.reassembly.insert(Chunks::read(self.reassembly.next(), input)?);
            self.received.insert(header.sequence, false);
        } else if header.tick + self.welcome.history_ticks <= newest {
            return Err(PacketError::Stale);
        } else {
            match self.batch.decode(copies, header.tick, input) {
                // One packet may be damaged. A second shows that every resend will fail too, and
                // take the other objects in its packet with it.
                Err(PacketError::OpaqueMismatch(field))
                    if *self.undecodable.get_or_insert(header.sequence) != header.sequence =>
                {
                    mail.failure = Some(DisconnectReason::opaque_mismatch(field));
                    return Ok(());
                }
                outcome => outcome?,
            }
            if !self.batch.fragments.is_empty() {
                mail.channel.check(&self.batch.fragments)?;
                mail.receive(now, newest, &self.batch.fragments, copies);
                if let Some(probe) = mail.echo.take() {
                    self.clock.take_echo(probe, header.tick, now);
                }
            }
            if self.batch.is_backlogged {
                copies.note_rests(&self.batch);
            }
            copies.commit(&mut self.batch, newest);
            self.received.insert(header.sequence, self.batch.skipped);
        }
        // An update in the stream takes several ticks too.
        let is_backlogged = header.kind == Kind::Chunks || self.batch.is_backlogged;
        if !is_next || is_backlogged || self.batch.skipped {
            copies.note_loss(header.tick);
        }
        if self.smooths {
            self.losses.record(header.tick, header.sequence, is_backlogged);
        }
        self.clock.record(header.tick, now);
        self.advance(newest, copies);
        Ok(())
    }

    /// Takes a packet for a client that has disconnected. It reads only the fragments at its start,
    /// where the receipts are, since it no longer has the copies that the rest builds on.
    pub fn receive_receipts(
        &mut self,
        now: Duration,
        packet: &[u8],
        channel: &mut Channel,
    ) -> Result<(), PacketError> {
        let input = &mut BitReader::new(packet);
        let header = Header::read(self.welcome.session, self.received.newest(), self.tick, input)?;
        self.received.check(header.sequence)?;
        let fragments = &mut self.batch.fragments;
        fragments.clear();
        while header.kind == Kind::State && Sections::is_fragment_next(input) {
            fragments.read_one(input)?;
        }
        channel.check(fragments)?;
        channel.receive_receipts(now, fragments);
        self.received.insert(header.sequence, false);
        self.tick = self.tick.max(header.tick);
        Ok(())
    }

    /// Whether the server is disconnecting this client, and all that it owes has come.
    pub fn has_all(&self, channel: &Channel) -> Option<&DisconnectReason> {
        let (reason, owed) = self.closing.as_ref()?;
        (channel.received() >= owed.messages && self.reassembly.next() >= owed.chunks)
            .then_some(reason)
    }

    /// Takes the server's whole tick, near which the headers that follow are read.
    pub fn resync(&mut self, tick: u64, copies: &mut Copies) -> Result<(), PacketError> {
        match tick.checked_sub(self.tick) {
            None | Some(0) => return Err(PacketError::Stale),
            Some(1..=MAX_SILENT_TICKS) => self.advance(tick, copies),
            Some(_) => return Err(PacketError::OutOfBounds),
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, newest: u64, copies: &mut Copies) {
        if std::mem::replace(&mut self.tick, newest) < newest {
            copies.expire(newest.saturating_sub(self.welcome.history_ticks));
        }
    }

    /// Applies the snapshots that have become whole. After an error the stream is broken.
    pub fn apply_snapshots(&mut self, copies: &mut Copies) -> Result<(), BrokenStream> {
        while let Some(message) = self.reassembly.pop()? {
            let input = &mut BitReader::new(&message);
            let tick = input.bits(64)?;
            if !(1..=self.tick).contains(&tick) {
                return Err(PacketError::OutOfBounds.into());
            }
            self.batch.decode(copies, tick, input)?;
            copies.commit(&mut self.batch, self.tick);
        }
        Ok(())
    }

    /// Whether the server has yet to show that it counts the handshake as done.
    pub fn is_unconfirmed(&self) -> bool {
        self.received.is_empty()
    }

    /// How long after its last packet the client sends another.
    pub fn interval(&self) -> Duration {
        match (self.received.has_news(), self.received.is_empty()) {
            (true, _) => Duration::ZERO,
            // The server counts the handshake as done at the first acknowledgement.
            (false, true) => HANDSHAKE_RETRY,
            (false, false) => KEEP_ALIVE,
        }
    }

    pub fn write_ack(&mut self, out: &mut BitWriter) {
        self.received.write_ack(self.welcome.session, out);
    }
}
