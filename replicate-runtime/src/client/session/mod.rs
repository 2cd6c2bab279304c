//! The life of a connection: handshake, packets in both directions, time-out and closing.
//!
//! [`Session`] is the state machine, and [`Connection`] is its state while connected. The session
//! promises that a refused packet changes nothing, and that the game gets exactly one
//! `Disconnected` event for each attempt to connect that ends. `api` calls it, and it drives the
//! client's other [`Parts`].

mod connection;
mod reassembly;

use std::time::Duration;

pub(super) use self::connection::Connection;
use self::reassembly::BrokenStream;
use super::authority::Writer;
use super::channel::{ClientChannel, finish_packet};
use super::predict::Predictor;
use super::replica::Copies;
use super::smooth::{Frame, Smoothing};
use crate::base::error::{DisconnectReason, PacketError};
use crate::base::hash::stable_hash;
use crate::base::ticket::ResumeTicket;
use crate::base::time::{
    CLOSE_REPEATS, CLOSE_TIME, DEFAULT_TIMEOUT, HANDSHAKE_RETRY, PauseDetector,
};
use crate::event::ClientEvent;
use crate::protocol::wire::{BitWriter, Control, ControlMessage, Kind, Totals, VERSION, Welcome};

/// The parts of the client that a session drives.
pub(super) struct Parts<'a> {
    pub channel: &'a mut ClientChannel,
    pub writer: &'a mut Writer,
    pub copies: &'a mut Copies,
    pub predictor: Option<&'a mut Predictor>,
}

enum Phase {
    Connecting {
        /// The line of the manifest that a server with another schema has asked to see.
        asked: Option<usize>,
    },
    Connected(Box<Connection>),
    Closed {
        reason: DisconnectReason,
        /// Set while this client's last reliable calls and writes are on their way.
        flush: Option<Flush>,
        /// How many more times to send `Close`, after the flush. Nothing acknowledges that message.
        closes_left: u32,
    },
}

struct Flush {
    connection: Box<Connection>,
    /// The time of the first `send` after the game disconnected.
    since: Option<Duration>,
}

/// One attempt to connect, and the connection that comes of it.
pub(super) struct Session {
    phase: Phase,
    /// Tells this attempt's control messages from those of others. It is chosen at the first hello.
    nonce: Option<u64>,
    /// The last attempt's nonce, from which the next is derived.
    seed: u64,
    /// The position at which the snapshot stream starts. It is 0 outside the simulator.
    first_chunk: u64,
    last_heard: Option<Duration>,
    last_sent: Option<Duration>,
    /// Notices when this client's own game has stopped. That time does not count as silence.
    pauses: PauseDetector,
    pub timeout: Duration,
    /// How long the transport lets the server's game stop.
    pub allowed_pause: Duration,
    /// From the last welcome, until the game leaves.
    pub ticket: Option<ResumeTicket>,
    packet: BitWriter,
}

impl Session {
    pub fn new() -> Self {
        Self {
            phase: Phase::Connecting { asked: None },
            nonce: None,
            seed: 0,
            first_chunk: 0,
            last_heard: None,
            last_sent: None,
            pauses: PauseDetector::default(),
            timeout: DEFAULT_TIMEOUT,
            allowed_pause: Duration::ZERO,
            ticket: None,
            packet: BitWriter::default(),
        }
    }

    /// Starts a new attempt, after the last has closed. Only the time-out and the ticket are kept.
    pub fn restart(&mut self) {
        debug_assert!(matches!(self.phase, Phase::Closed { flush: None, .. }));
        let Self { nonce, seed, timeout, ticket, .. } = *self;
        *self = Self { seed: nonce.unwrap_or(seed), timeout, ticket, ..Self::new() };
    }

    pub fn preset(&mut self, nonce: u64, first_chunk: u64) {
        (self.nonce, self.first_chunk) = (Some(nonce), first_chunk);
    }

    pub fn connection(&self) -> Option<&Connection> {
        match &self.phase {
            Phase::Connected(connection) => Some(connection),
            Phase::Connecting { .. } | Phase::Closed { .. } => None,
        }
    }

    pub fn disconnect_reason(&self) -> Option<&DisconnectReason> {
        match &self.phase {
            Phase::Closed { reason, .. } => Some(reason),
            Phase::Connecting { .. } | Phase::Connected(_) => None,
        }
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.phase, Phase::Closed { closes_left: 1.., .. })
    }

    /// Moves the estimate of the server's clock on to `now`, if the client is connected.
    pub fn begin_frame<'a>(
        &'a mut self,
        now: Duration,
        round_trip: Option<Duration>,
        settings: &'a Smoothing,
    ) -> Option<Frame<'a>> {
        let Phase::Connected(connection) = &mut self.phase else { return None };
        Some(connection.begin_frame(now, round_trip, settings))
    }

    // Receiving.

    pub fn receive(
        &mut self,
        now: Duration,
        packet: &[u8],
        parts: &mut Parts<'_>,
    ) -> Result<(), PacketError> {
        match (Kind::of(packet)?, &mut self.phase) {
            (_, Phase::Closed { flush: None, .. }) => return Err(PacketError::NotConnected),
            (Kind::Ack, _) => return Err(PacketError::UnexpectedKind),
            (Kind::Control, _) => self.receive_control(now, Control::read(packet)?, parts)?,
            (_, Phase::Closed { flush: Some(flush), .. }) => {
                flush.connection.receive_receipts(now, packet, parts.channel)?
            }
            (_, Phase::Connecting { .. }) => return Err(PacketError::Stale),
            (_, Phase::Connected(connection)) => {
                if let Some(failure) =
                    connection.receive(now, packet, parts.copies, parts.channel)?
                {
                    self.close(failure, CLOSE_REPEATS, parts);
                    return Ok(());
                }
                if let Some(predictor) = &mut parts.predictor {
                    predictor.receive(connection.tick(), parts.channel);
                }
                if let Err(broken) = connection.apply_snapshots(parts.copies) {
                    return self.close_for_stream(broken, parts);
                }
                if let Err(reason) = parts.writer.follow_orders(parts.copies, parts.channel) {
                    self.close(reason, CLOSE_REPEATS, parts);
                }
            }
        }
        if let Some(reason) = self.connection().and_then(|it| it.finished_close(parts.channel)) {
            self.close_by_server(reason.clone(), CLOSE_REPEATS, parts);
        }
        self.last_heard = Some(now);
        Ok(())
    }

    fn receive_control(
        &mut self,
        now: Duration,
        control: Control,
        parts: &mut Parts<'_>,
    ) -> Result<(), PacketError> {
        let connecting = matches!(self.phase, Phase::Connecting { .. });
        let message = match control {
            Control::Message { nonce, message } if Some(nonce) == self.nonce => message,
            Control::OtherVersion(server) if connecting => {
                ControlMessage::Close(DisconnectReason::VersionMismatch { server, client: VERSION })
            }
            _ => return Err(PacketError::Stale),
        };
        match message {
            ControlMessage::Close(reason) | ControlMessage::Closing { reason, .. }
                if self.disconnect_reason().is_some() =>
            {
                // The server answers with this client's own reason once it has every message.
                self.stop_flush(reason == DisconnectReason::ClosedByClient, parts.channel);
            }
            ControlMessage::Close(reason) => self.close_by_server(reason, 0, parts),
            ControlMessage::Closing { reason, owed } => {
                self.connected()?.server_close = Some((reason, owed))
            }
            ControlMessage::Hello { .. } | ControlMessage::Answer { .. } => {
                return Err(PacketError::UnexpectedKind);
            }
            ControlMessage::Resync { tick } => self.connected()?.resync(tick, parts.copies)?,
            ControlMessage::History(length) => self.connected()?.set_history(length)?,
            _ if !connecting => return Err(PacketError::Duplicate),
            ControlMessage::Ask { index } => {
                (self.phase, self.last_sent) = (Phase::Connecting { asked: Some(index) }, None);
            }
            ControlMessage::Welcome(welcome) => self.accept(now, welcome, parts.copies)?,
        }
        Ok(())
    }

    /// The connection, for a message that is stale without one.
    fn connected(&mut self) -> Result<&mut Connection, PacketError> {
        let Phase::Connected(connection) = &mut self.phase else { return Err(PacketError::Stale) };
        Ok(connection)
    }

    fn accept(
        &mut self,
        now: Duration,
        welcome: Welcome,
        copies: &mut Copies,
    ) -> Result<(), PacketError> {
        let mut types = copies.schema().types().iter();
        if let Some(context) =
            types.find_map(|it| it.factory.missing_context(&copies.game.contexts))
        {
            return Err(PacketError::MissingContext(context));
        }
        // `last_heard` is still the time of the first hello, so this is a first round trip.
        let trip = self.pauses.running_until(now).saturating_sub(self.last_heard.unwrap_or(now));
        let connection = Connection::new(welcome, now, trip, copies, self.first_chunk);
        (self.phase, self.last_sent) = (Phase::Connected(connection.into()), None);
        self.ticket = welcome.ticket;
        let (connection, resumed) = (welcome.connection, welcome.is_resumed);
        copies.game.events.push(ClientEvent::Connected { connection, resumed });
        Ok(())
    }

    // Sending.

    pub fn send(&mut self, now: Duration, parts: &mut Parts<'_>, send: &mut dyn FnMut(&[u8])) {
        self.check_timeout(now, parts);
        parts.writer.send(now, parts.copies, parts.channel);
        if let Phase::Closed { flush: Some(Flush { since, .. }), .. } = &mut self.phase
            && (parts.channel.state().queued(true) == 0
                || now.saturating_sub(*since.get_or_insert(now)) >= CLOSE_TIME)
        {
            self.stop_flush(false, parts.channel);
        }

        let Self { phase, nonce, seed, last_sent, packet, .. } = self;
        let seed = [u128::from(*seed).to_le_bytes(), now.as_nanos().to_le_bytes()];
        let nonce = *nonce.get_or_insert_with(|| stable_hash(seed.as_flattened()));
        let is_due = |interval| last_sent.is_none_or(|sent| now.saturating_sub(sent) >= interval);
        let manifest = parts.copies.schema().manifest();
        let hello = || ControlMessage::Hello { fingerprint: manifest.fingerprint() };
        match phase {
            Phase::Connected(connection) => {
                // A client may send messages once it is admitted. Any object proves that it is.
                if let Some(probe) =
                    connection.clock.probe(now).filter(|_| !parts.copies.slots().is_empty())
                {
                    parts.channel.push(probe.message());
                }
                if let Some(predictor) = &mut parts.predictor {
                    predictor.send(now, parts.channel);
                }
                let acknowledges = is_due(connection.ack_interval());
                // A late hello of an earlier attempt may have displaced this one's at the server.
                if acknowledges && connection.is_unconfirmed() && last_sent.is_some() {
                    send(hello().write(nonce, packet));
                }
                if let Some(length) = connection.history_answer() {
                    send(ControlMessage::History(length).write(nonce, packet));
                }
                packet.clear();
                if acknowledges {
                    connection.write_ack(packet);
                    *last_sent = Some(now);
                }
                if !parts.channel.state().is_idle() {
                    parts.channel.pack(now, connection.welcome.session, packet, send);
                }
                if packet.len() > 0 {
                    send(finish_packet(packet));
                }
                return;
            }
            Phase::Connecting { asked } if is_due(HANDSHAKE_RETRY) => {
                let message = match asked.take() {
                    Some(index) => ControlMessage::Answer { index, line: manifest.line(index) },
                    None => hello(),
                };
                send(message.write(nonce, packet));
            }
            Phase::Closed { flush: Some(Flush { connection, .. }), .. } => {
                packet.clear();
                connection.write_ack(packet);
                parts.channel.pack(now, connection.welcome.session, packet, send);
                send(finish_packet(packet));
                // `Closing` counts the messages, so that the server can close once it has them all.
                let owed = Totals { messages: parts.channel.state().pushed(), chunks: 0 };
                let reason = DisconnectReason::ClosedByClient;
                send(ControlMessage::Closing { reason, owed }.write(nonce, packet));
            }
            Phase::Closed { reason, closes_left: left @ 1.., .. } => {
                *left -= 1;
                let reason = match reason {
                    DisconnectReason::ClosedByServer(_) => DisconnectReason::ClosedByClient,
                    reason => reason.clone(),
                };
                send(ControlMessage::Close(reason).write(nonce, packet));
            }
            _ => return,
        }
        *last_sent = Some(now);
    }

    fn check_timeout(&mut self, now: Duration, parts: &mut Parts<'_>) {
        let last_heard = self.last_heard.get_or_insert(now);
        if let Some(pause) = self.pauses.frame(now) {
            pause.exclude_from(last_heard);
            if let Phase::Closed { flush: Some(Flush { since: Some(since), .. }), .. } =
                &mut self.phase
            {
                pause.exclude_from(since);
            }
        }
        if now.saturating_sub(*last_heard) >= self.timeout.max(self.allowed_pause) {
            self.close(DisconnectReason::TimedOut, CLOSE_REPEATS, parts);
        }
    }

    // Closing.

    /// Closes for the game. The server still gets the last reliable calls and writes.
    pub fn disconnect(&mut self, parts: &mut Parts<'_>) {
        self.ticket = None;
        if self.connection().is_none() {
            return self.close(DisconnectReason::ClosedByClient, CLOSE_REPEATS, parts);
        }
        parts.writer.queue_last_writes(parts.copies, parts.channel);
        let before = self.enter_closed(DisconnectReason::ClosedByClient, CLOSE_REPEATS, parts);
        if let (Phase::Connected(connection), Phase::Closed { flush, .. }) =
            (before, &mut self.phase)
        {
            *flush = Some(Flush { connection, since: None });
        }
    }

    /// Closes without telling the server. A closed session keeps its first reason.
    pub fn abort(&mut self, reason: DisconnectReason, parts: &mut Parts<'_>) {
        self.stop_flush(false, parts.channel);
        self.close(reason, 0, parts);
    }

    /// Moves what a closed session still has to send into a session of its own.
    #[cfg(feature = "quic")]
    pub fn split_off_closing(&mut self) -> Option<Self> {
        let reason = self.disconnect_reason().filter(|_| self.is_closing())?.clone();
        let done = Phase::Closed { reason, flush: None, closes_left: 0 };
        let phase = std::mem::replace(&mut self.phase, done);
        Some(Self { phase, nonce: self.nonce, ..Self::new() })
    }

    /// Closes, unless the session is closed already, and drops the unsent messages.
    fn close(&mut self, reason: DisconnectReason, closes_left: u32, parts: &mut Parts<'_>) {
        if self.disconnect_reason().is_none() {
            self.enter_closed(reason, closes_left, parts);
            parts.channel.reset();
        }
    }

    /// Closes for a reason that the server gave.
    fn close_by_server(
        &mut self,
        reason: DisconnectReason,
        closes_left: u32,
        parts: &mut Parts<'_>,
    ) {
        if matches!(reason, DisconnectReason::ClosedByServer(_)) {
            // No more state is coming for the calls that wait.
            parts.copies.run_last_calls();
        }
        self.close(reason, closes_left, parts);
    }

    /// Closes because of a bad snapshot, and returns what `receive` is to report.
    fn close_for_stream(
        &mut self,
        broken: BrokenStream,
        parts: &mut Parts<'_>,
    ) -> Result<(), PacketError> {
        let (reason, outcome) = match broken {
            BrokenStream::Corrupt(PacketError::OpaqueMismatch(field)) => {
                (DisconnectReason::opaque_mismatch(field), Ok(()))
            }
            BrokenStream::Corrupt(error) => (DisconnectReason::CorruptUpdate, Err(error)),
            BrokenStream::TooLarge => {
                (DisconnectReason::UpdateTooLarge, Err(PacketError::OutOfBounds))
            }
        };
        self.close(reason, CLOSE_REPEATS, parts);
        outcome
    }

    /// Ends every copy and tells the game. Returns the phase that the session was in.
    fn enter_closed(
        &mut self,
        reason: DisconnectReason,
        closes_left: u32,
        parts: &mut Parts<'_>,
    ) -> Phase {
        debug_assert!(self.disconnect_reason().is_none(), "a session closes once");
        parts.writer.clear(parts.copies);
        parts.predictor.iter_mut().for_each(|predictor| predictor.clear());
        parts.copies.clear();
        parts.copies.game.requests.close(&mut parts.copies.game.events);
        parts.copies.game.events.push(ClientEvent::Disconnected { reason: reason.clone() });
        std::mem::replace(&mut self.phase, Phase::Closed { reason, flush: None, closes_left })
    }

    /// Stops sending the last messages. Unless the server `has_all` of them, the calls that it may
    /// lack are counted as dropped.
    fn stop_flush(&mut self, has_all: bool, channel: &mut ClientChannel) {
        if let Phase::Closed { flush: flush @ Some(_), closes_left, .. } = &mut self.phase {
            *flush = None;
            if has_all {
                *closes_left = 0;
            } else if channel.state().queued(true) > 0 {
                tracing::warn!(
                    "the connection has closed before the server had the last calls and writes"
                );
                channel.dropped.no_room += channel.state().untaken_calls();
            }
            channel.reset();
        }
    }
}
