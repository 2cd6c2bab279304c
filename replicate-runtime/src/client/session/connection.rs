//! An established connection: which packets have arrived, and what each one does.

use std::time::Duration;

use super::reassembly::{BrokenStream, Reassembly};
use crate::base::error::{DisconnectReason, PacketError};
use crate::base::id::ConnectionId;
use crate::base::limits::MAX_HISTORY_TICKS;
use crate::base::time::{HANDSHAKE_RETRY, KEEP_ALIVE};
use crate::client::channel::ClientChannel;
use crate::client::replica::{Copies, DecodedPacket};
use crate::client::smooth::{Clock, Frame, Losses, ServerClock, Smoothing};
use crate::protocol::wire::{
    BitReader, BitWriter, Chunks, Fragments, Header, HistoryLength, Kind, MAX_SILENT_TICKS,
    ReceivedPackets, Sections, Totals, Welcome,
};

pub(crate) struct Connection {
    pub(super) welcome: Welcome,
    history: HistoryLength,
    /// Whether the server is yet to be told that this client keeps `history`.
    owes_history: bool,
    /// The newest tick of any packet.
    tick: u64,
    pub(super) clock: Clock,
    /// Recorded only if `smooths`.
    losses: Losses,
    /// Whether any type is smoothed.
    smooths: bool,
    /// Set once the server has disconnected this client, while it sends what it still owes.
    pub(super) server_close: Option<(DisconnectReason, Totals)>,
    received: ReceivedPackets,
    reassembly: Reassembly,
    packet: DecodedPacket,
    /// The sequence number of the first packet in which an opaque value did not decode.
    undecodable: Option<u64>,
}

impl Connection {
    /// For a welcome that arrives at `now`, `trip` after the first hello.
    pub(super) fn new(
        welcome: Welcome,
        now: Duration,
        trip: Duration,
        copies: &Copies,
        first_chunk: u64,
    ) -> Self {
        let smooths = copies.storage().has_smoothed_types();
        Self {
            welcome,
            history: HistoryLength::default(),
            owes_history: false,
            tick: welcome.tick,
            clock: Clock::new((welcome.tick, welcome.reading), now, trip, smooths),
            losses: Losses::default(),
            smooths,
            server_close: None,
            received: ReceivedPackets::new(welcome.session),
            reassembly: Reassembly::new(copies.schema(), first_chunk),
            packet: DecodedPacket::default(),
            undecodable: None,
        }
    }

    pub fn id(&self) -> ConnectionId {
        self.welcome.connection
    }

    /// The newest tick of any packet.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    pub fn server_clock(&self) -> Option<ServerClock> {
        self.clock.estimate()
    }

    pub(super) fn begin_frame<'a>(
        &'a mut self,
        now: Duration,
        round_trip: Option<Duration>,
        settings: &'a Smoothing,
    ) -> Frame<'a> {
        let (clock, elapsed) = self.clock.advance(now, round_trip);
        self.losses.advance(clock, elapsed);
        let (newest, history_ticks) = (self.tick, self.history_ticks());
        Frame { clock, elapsed, newest, history_ticks, losses: &self.losses, settings }
    }

    /// Takes a packet of state or of snapshot chunks. Returns a reason if the connection must end.
    pub(super) fn receive(
        &mut self,
        now: Duration,
        packet: &[u8],
        copies: &mut Copies,
        channel: &mut ClientChannel,
    ) -> Result<Option<DisconnectReason>, PacketError> {
        let input = &mut BitReader::new(packet);
        let header = Header::read(self.welcome.session, self.received.newest, self.tick, input)?;
        if header.tick < self.welcome.tick {
            // The packet is from an earlier connection, whose session has the same low bits.
            return Err(PacketError::Stale);
        }
        self.received.check(header.sequence)?;
        let newest = self.tick.max(header.tick);
        let is_next = header.sequence == self.received.newest + 1;
        let mut failure = None;
        if header.kind == Kind::Chunks {
            self.reassembly.insert(Chunks::read(self.reassembly.next, input)?);
            self.received.insert(header.sequence, false);
            channel.note_admitted(&mut copies.game.events);
        } else if header.tick + self.welcome.history_ticks <= newest {
            return Err(PacketError::Stale);
        } else {
            match copies.decode(&mut self.packet, header.tick, input) {
                // One packet may be damaged. A second shows that every resend will fail too, and
                // take the other objects in its packet with it.
                Err(PacketError::OpaqueMismatch(field))
                    if *self.undecodable.get_or_insert(header.sequence) != header.sequence =>
                {
                    return Ok(Some(DisconnectReason::opaque_mismatch(field)));
                }
                outcome => outcome?,
            }
            if !self.packet.fragments.is_empty() {
                failure = channel.receive(now, newest, &self.packet.fragments, copies)?;
                if let Some(probe) = channel.echo.take() {
                    self.clock.take_echo(probe, header.tick, now);
                }
            }
            if self.packet.has_updates() {
                channel.note_admitted(&mut copies.game.events);
            }
            copies.commit(&mut self.packet, newest);
            self.received.insert(header.sequence, self.packet.has_skipped);
        }
        // A snapshot takes several ticks to arrive, as a backlogged update does.
        let is_backlogged = header.kind == Kind::Chunks || self.packet.is_backlogged;
        if !is_next || is_backlogged || self.packet.has_skipped {
            copies.note_loss(header.tick);
        }
        if self.smooths {
            self.losses.record(header.tick, header.sequence, is_backlogged);
        }
        self.clock.record(header.tick, now);
        self.advance(newest, copies);
        Ok(failure)
    }

    /// Takes a packet for a client that has disconnected. Only the leading fragments are read,
    /// which hold the receipts. The rest of the packet builds on copies that have ended.
    pub(super) fn receive_receipts(
        &mut self,
        now: Duration,
        packet: &[u8],
        channel: &mut ClientChannel,
    ) -> Result<(), PacketError> {
        let input = &mut BitReader::new(packet);
        let header = Header::read(self.welcome.session, self.received.newest, self.tick, input)?;
        self.received.check(header.sequence)?;
        let fragments = &mut Fragments::default();
        while header.kind == Kind::State && Sections::is_fragment_next(input) {
            fragments.read_one(input)?;
        }
        channel.receive_receipts(now, fragments)?;
        self.received.insert(header.sequence, false);
        self.tick = self.tick.max(header.tick);
        Ok(())
    }

    /// The server's reason for disconnecting this client, once all that it still owed has come.
    pub(super) fn finished_close(&self, channel: &ClientChannel) -> Option<&DisconnectReason> {
        let (reason, owed) = self.server_close.as_ref()?;
        (channel.state().received() >= owed.messages && self.reassembly.next >= owed.chunks)
            .then_some(reason)
    }

    /// How many ticks of versions are kept, as baselines.
    fn history_ticks(&self) -> u64 {
        (self.welcome.history_ticks + self.history.extra_ticks).min(MAX_HISTORY_TICKS)
    }

    pub(super) fn set_history(&mut self, length: HistoryLength) -> Result<(), PacketError> {
        if length.since < self.history.since {
            return Err(PacketError::Stale);
        }
        (self.history, self.owes_history) = (length, true);
        Ok(())
    }

    /// The answer to the server's last message about the history, unless it has been sent.
    pub(super) fn history_answer(&mut self) -> Option<HistoryLength> {
        std::mem::take(&mut self.owes_history).then_some(self.history)
    }

    /// Takes the server's full tick after a long silence. Headers carry only a tick's low bits.
    pub(super) fn resync(&mut self, tick: u64, copies: &mut Copies) -> Result<(), PacketError> {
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
            copies.expire(newest.saturating_sub(self.history_ticks()));
        }
    }

    /// Applies the snapshots that have fully arrived. After an error the stream is broken.
    pub(super) fn apply_snapshots(&mut self, copies: &mut Copies) -> Result<(), BrokenStream> {
        while let Some(message) = self.reassembly.pop()? {
            let input = &mut BitReader::new(&message);
            let tick = input.bits(64)?;
            if !(1..=self.tick).contains(&tick) {
                return Err(PacketError::OutOfBounds.into());
            }
            copies.decode(&mut self.packet, tick, input)?;
            copies.commit(&mut self.packet, self.tick);
        }
        Ok(())
    }

    /// Whether the server has yet to show that it counts the handshake as done.
    pub(super) fn is_unconfirmed(&self) -> bool {
        self.received.is_empty()
    }

    /// How long after its last packet the client sends another.
    pub(super) fn ack_interval(&self) -> Duration {
        match (self.received.has_news, self.received.is_empty()) {
            (true, _) => Duration::ZERO,
            // The server counts the handshake as done at the first acknowledgement.
            (false, true) => HANDSHAKE_RETRY,
            (false, false) => KEEP_ALIVE,
        }
    }

    pub(super) fn write_ack(&mut self, out: &mut BitWriter) {
        self.received.write_ack(self.welcome.session, out);
    }
}
