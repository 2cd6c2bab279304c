//! Connecting, exchanging packets and disconnecting.

mod closing;
mod link;

use std::time::Duration;

use self::closing::Closing;
use self::link::Link;
use super::Client;
use super::replica::BrokenStream;
use super::rpc::finish_packet;
use super::smooth::Clock;
use crate::base::error::{DisconnectReason, Error, PacketError};
use crate::base::hash::stable_hash;
use crate::base::id::ConnectionId;
use crate::base::time::{
    CLOSE_REPEATS, HANDSHAKE_RETRY, PauseDetector, check_pause, check_timeout,
};
use crate::event::ClientEvent;
use crate::protocol::wire::{Control, ControlMessage, Kind, VERSION};

pub(super) enum Phase {
    /// `asked` is the line of the manifest that a server with another schema wants to see.
    Connecting {
        asked: Option<usize>,
    },
    Connected(Box<Link>),
    Closed {
        reason: DisconnectReason,
        /// Set while this client's last messages are on their way. Its farewells follow them.
        closing: Option<Closing>,
        farewells_left: u32,
    },
}

/// One attempt to connect, and the connection that comes of it.
pub(super) struct Session {
    pub phase: Phase,
    /// Chosen with the first hello.
    nonce: Option<u64>,
    /// The last attempt's nonce.
    seed: u64,
    /// Where the stream starts, which is 0 outside the simulator.
    first_chunk: u64,
    last_heard: Option<Duration>,
    last_sent: Option<Duration>,
    pauses: PauseDetector,
    /// How long the transport lets the server's game stop.
    allowed_pause: Duration,
}

impl Session {
    pub fn new(seed: u64) -> Self {
        Self {
            phase: Phase::Connecting { asked: None },
            nonce: None,
            seed,
            first_chunk: 0,
            last_heard: None,
            last_sent: None,
            pauses: PauseDetector::default(),
            allowed_pause: Duration::ZERO,
        }
    }
}

impl Client {
    /// Handles a packet from the server: writes its values, runs handlers and queues events.
    ///
    /// A refused packet changes nothing, and the connection goes on. What cannot be resent
    /// ends it instead, with [`DisconnectReason::CorruptUpdate`], [`DisconnectReason::UpdateTooLarge`]
    /// or [`DisconnectReason::CorruptCall`]. So does an opaque value that keeps failing to decode,
    /// with [`DisconnectReason::OpaqueMismatch`].
    pub fn receive(&mut self, now: Duration, packet: &[u8]) -> Result<(), PacketError> {
        match (Kind::of(packet)?, &mut self.session.phase) {
            (_, Phase::Closed { closing: None, .. }) => return Err(PacketError::NotConnected),
            (Kind::Ack, _) => return Err(PacketError::UnexpectedKind),
            (Kind::Control, _) => self.receive_control(now, Control::read(packet)?)?,
            (_, Phase::Closed { closing: Some(closing), .. }) => {
                closing.receive(now, packet, &mut self.mail)?
            }
            (_, Phase::Connecting { .. }) => return Err(PacketError::Stale),
            (_, Phase::Connected(link)) => {
                link.receive(now, packet, &mut self.copies, &mut self.mail)?;
                if let Some(reason) = self.mail.failure.take() {
                    self.close(reason, CLOSE_REPEATS);
                    return Ok(());
                }
                if let Err(broken) = link.apply_snapshots(&mut self.copies) {
                    let (reason, error) = match broken {
                        BrokenStream::Corrupt(PacketError::OpaqueMismatch(field)) => {
                            self.close(DisconnectReason::opaque_mismatch(field), CLOSE_REPEATS);
                            return Ok(());
                        }
                        BrokenStream::Corrupt(error) => (DisconnectReason::CorruptUpdate, error),
                        BrokenStream::TooLarge => {
                            (DisconnectReason::UpdateTooLarge, PacketError::OutOfBounds)
                        }
                    };
                    self.close(reason, CLOSE_REPEATS);
                    return Err(error);
                }
                if let Err(reason) = self.follow_orders() {
                    self.close(reason, CLOSE_REPEATS);
                }
            }
        }
        if let Some(reason) = self.link().and_then(|link| link.has_all(&self.mail.channel)).cloned()
        {
            self.close_as_told(reason, CLOSE_REPEATS);
        }
        self.session.last_heard = Some(now);
        Ok(())
    }

    fn receive_control(&mut self, now: Duration, control: Control) -> Result<(), PacketError> {
        let connecting = matches!(self.session.phase, Phase::Connecting { .. });
        let message = match control {
            Control::Message { nonce, message } if Some(nonce) == self.session.nonce => message,
            Control::OtherVersion(server) if connecting => {
                ControlMessage::Close(DisconnectReason::VersionMismatch { server, client: VERSION })
            }
            _ => return Err(PacketError::Stale),
        };
        match message {
            ControlMessage::Close(reason) | ControlMessage::Closing { reason, .. }
                if self.disconnect_reason().is_some() =>
            {
                // The server answers with this client's own reason once it has all.
                self.stop_closing(reason == DisconnectReason::ClosedByClient);
            }
            ControlMessage::Close(reason) => self.close_as_told(reason, 0),
            ControlMessage::Closing { reason, owed } => match &mut self.session.phase {
                Phase::Connected(link) => link.closing = Some((reason, owed)),
                _ => return Err(PacketError::Stale),
            },
            ControlMessage::Hello { .. } | ControlMessage::Answer { .. } => {
                return Err(PacketError::UnexpectedKind);
            }
            ControlMessage::Resync { tick } => match &mut self.session.phase {
                Phase::Connected(link) => link.resync(tick, &mut self.copies)?,
                _ => return Err(PacketError::Stale),
            },
            _ if !connecting => return Err(PacketError::Duplicate),
            ControlMessage::Ask { index } => {
                (self.session.phase, self.session.last_sent) =
                    (Phase::Connecting { asked: Some(index) }, None);
            }
            ControlMessage::Welcome(welcome) => {
                let mut types = self.copies.schema.types().iter();
                if let Some(context) =
                    types.find_map(|each| each.factory.missing_context(&self.copies.game))
                {
                    return Err(PacketError::MissingContext(context));
                }
                // Until now, the client has only been waiting since its first hello.
                let waited_until = self.session.pauses.running_until(now);
                let trip = waited_until.saturating_sub(self.session.last_heard.unwrap_or(now));
                let clock = Clock::new(
                    (welcome.tick, welcome.reading),
                    now,
                    trip,
                    self.copies.has_smoothed_types(),
                );
                let link = Link::new(welcome, clock, &self.copies, self.session.first_chunk);
                self.session.phase = Phase::Connected(link.into());
                self.session.last_sent = None;
                self.copies.events.push(ClientEvent::Connected { connection: welcome.connection });
            }
        }
        Ok(())
    }

    /// Passes what the client has for the server to `send`, and notices a time-out. Call it
    /// every frame, after the frame's packets have been received.
    pub fn send(&mut self, now: Duration, mut send: impl FnMut(&[u8])) {
        let last_heard = self.session.last_heard.get_or_insert(now);
        if let Some(pause) = self.session.pauses.frame(now) {
            pause.exclude_from(last_heard);
            if let Phase::Closed { closing: Some(closing), .. } = &mut self.session.phase {
                closing.excuse(pause);
            }
        }
        if now.saturating_sub(*last_heard) >= self.timeout.max(self.session.allowed_pause) {
            self.close(DisconnectReason::TimedOut, CLOSE_REPEATS);
        }
        self.send_writes(now);
        if let Phase::Closed { closing: Some(closing), .. } = &mut self.session.phase
            && closing.is_over(now, &self.mail)
        {
            self.stop_closing(false);
        }
        let Session { phase, nonce, seed, last_sent, .. } = &mut self.session;
        let seed = [u128::from(*seed).to_le_bytes(), now.as_nanos().to_le_bytes()];
        let nonce = *nonce.get_or_insert_with(|| stable_hash(seed.as_flattened()));
        let is_due = |interval| last_sent.is_none_or(|sent| now.saturating_sub(sent) >= interval);
        let manifest = self.copies.schema.manifest();
        let hello = || ControlMessage::Hello { fingerprint: manifest.fingerprint() };
        match phase {
            Phase::Connected(link) => {
                // Only a client that has been admitted has heard of an object.
                if let Some(probe) =
                    link.clock.probe(now).filter(|_| self.copies.has_heard_of_any())
                {
                    self.mail.channel.push(probe.message());
                }
                let acknowledges = is_due(link.interval());
                // A late hello of an earlier attempt may have displaced this one's at the server.
                if acknowledges && link.is_unconfirmed() && last_sent.is_some() {
                    send(hello().write(nonce, &mut self.packet));
                }
                self.packet.clear();
                if acknowledges {
                    link.write_ack(&mut self.packet);
                    *last_sent = Some(now);
                }
                if !self.mail.channel.is_idle() {
                    self.mail.pack(now, link.welcome.session, &mut self.packet, &mut send);
                }
                if self.packet.len() > 0 {
                    send(finish_packet(&mut self.packet));
                }
                return;
            }
            Phase::Connecting { asked } if is_due(HANDSHAKE_RETRY) => {
                let message = match asked.take() {
                    Some(index) => ControlMessage::Answer { index, line: manifest.line(index) },
                    None => hello(),
                };
                send(message.write(nonce, &mut self.packet));
            }
            Phase::Closed { closing: Some(closing), .. } => {
                closing.send(now, nonce, &mut self.mail, &mut self.packet, &mut send);
            }
            Phase::Closed { reason, farewells_left: left @ 1.., .. } => {
                *left -= 1;
                let reason = match reason {
                    DisconnectReason::ClosedByServer(_) => DisconnectReason::ClosedByClient,
                    reason => reason.clone(),
                };
                send(ControlMessage::Close(reason).write(nonce, &mut self.packet));
            }
            _ => return,
        }
        *last_sent = Some(now);
    }

    fn close(&mut self, reason: DisconnectReason, farewells_left: u32) {
        if self.disconnect_reason().is_none() {
            self.end_copies(reason, farewells_left);
            self.mail.channel = Default::default();
        }
    }

    /// Ends the connection for the game, and returns the phase that it was in.
    fn end_copies(&mut self, reason: DisconnectReason, farewells_left: u32) -> Phase {
        self.mail.dropped = self.dropped_calls();
        self.end_writing();
        self.copies.clear();
        self.copies.events.push(ClientEvent::Disconnected { reason: reason.clone() });
        std::mem::replace(
            &mut self.session.phase,
            Phase::Closed { reason, closing: None, farewells_left },
        )
    }

    /// Closes for a reason of the server's. If its game has disconnected, no more state is coming
    /// for the calls that wait.
    fn close_as_told(&mut self, reason: DisconnectReason, farewells_left: u32) {
        if matches!(reason, DisconnectReason::ClosedByServer(_)) {
            self.copies.run_last_calls();
        }
        self.close(reason, farewells_left);
    }

    /// Stops sending the last messages. Unless the server `has_all`, it counts the calls among them.
    fn stop_closing(&mut self, has_all: bool) {
        if let Phase::Closed { closing: closing @ Some(_), farewells_left, .. } =
            &mut self.session.phase
        {
            let channel = std::mem::take(&mut self.mail.channel);
            *closing = None;
            if has_all {
                *farewells_left = 0;
            } else if channel.queued(true) > 0 {
                tracing::warn!(
                    "the connection has closed before the server had the last calls and writes"
                );
                self.mail.dropped.no_room += channel.untaken_calls();
            }
        }
    }

    /// Closes the connection, and ends every copy. Nothing more is taken from the server.
    ///
    /// The server first gets this client's reliable calls and last [writes](Self::has_authority),
    /// if that takes no more than 5 seconds. So go on with [`receive`](Self::receive) and
    /// [`send`](Self::send) while the client [is closing](Self::is_closing).
    pub fn disconnect(&mut self) {
        if !self.is_connected() {
            return self.close(DisconnectReason::ClosedByClient, CLOSE_REPEATS);
        }
        self.queue_last_writes();
        let before = self.end_copies(DisconnectReason::ClosedByClient, CLOSE_REPEATS);
        if let (Phase::Connected(link), Phase::Closed { closing, .. }) =
            (before, &mut self.session.phase)
        {
            *closing = Some(Closing::new(link));
        }
    }

    /// Whether the connection has ended, and this client still has packets for the server.
    pub fn is_closing(&self) -> bool {
        matches!(self.session.phase, Phase::Closed { farewells_left: 1.., .. })
    }

    /// Moves what is left to do for a closed connection into a client of its own, which can go on
    /// without the game.
    #[cfg(feature = "quic")]
    pub(crate) fn split_off_closing(&mut self) -> Option<Self> {
        let reason = self.disconnect_reason().filter(|_| self.is_closing())?.clone();
        let mut rest = Self::new(self.schema().clone());
        rest.session.nonce = self.session.nonce;
        rest.session.phase = Phase::Closed { reason, closing: None, farewells_left: 0 };
        std::mem::swap(&mut rest.session.phase, &mut self.session.phase);
        std::mem::swap(&mut rest.mail.channel, &mut self.mail.channel);
        rest.mail.packet_size = self.mail.packet_size;
        Some(rest)
    }

    /// For a transport that has lost the server: closes the connection, with the reason that the
    /// game's [`ClientEvent::Disconnected`] is to give. A closed client keeps its first reason.
    pub fn end_connection(&mut self, reason: DisconnectReason) {
        self.stop_closing(false);
        self.close(reason, 0);
    }

    /// Starts a new handshake, for which the server needs a new connection. It first closes the
    /// present one if it is open, without telling the server. Events and contexts are kept, and
    /// packets of earlier connections are refused.
    pub fn reconnect(&mut self) {
        self.end_connection(DisconnectReason::ClosedByClient);
        self.session = Session::new(self.session.nonce.unwrap_or(self.session.seed));
    }

    /// Lets the simulator choose where the counters of the next handshake's connection start.
    pub(crate) fn preset(&mut self, nonce: u64, first_chunk: u64) {
        (self.session.nonce, self.session.first_chunk) = (Some(nonce), first_chunk);
    }

    /// Whether the server has accepted the handshake, and the connection is still open.
    pub fn is_connected(&self) -> bool {
        self.link().is_some()
    }

    /// The id by which the server knows this client, while it is connected.
    pub fn connection_id(&self) -> Option<ConnectionId> {
        Some(self.link()?.welcome.connection)
    }

    /// The newest server tick that it has heard of, while it is connected.
    pub fn server_tick(&self) -> Option<u64> {
        Some(self.link()?.tick)
    }

    pub(super) fn link(&self) -> Option<&Link> {
        match &self.session.phase {
            Phase::Connected(link) => Some(link),
            Phase::Connecting { .. } | Phase::Closed { .. } => None,
        }
    }

    /// Why the connection ended, or the handshake failed.
    pub fn disconnect_reason(&self) -> Option<&DisconnectReason> {
        match &self.session.phase {
            Phase::Closed { reason, .. } => Some(reason),
            Phase::Connecting { .. } | Phase::Connected(_) => None,
        }
    }

    /// For a transport that notices a lost server by itself: lets the server's game stop for this
    /// long, up to 30 minutes, as it does to load a level. It replaces a shorter time-out, until
    /// the client [reconnects](Self::reconnect).
    pub fn allow_pause(&mut self, pause: Duration) -> Result<(), Error> {
        check_pause(pause).map(|()| self.session.allowed_pause = pause)
    }

    /// For a transport that cannot lose the server, until the client reconnects.
    pub(crate) fn waive_timeout(&mut self) {
        self.session.allowed_pause = Duration::MAX;
    }

    /// How long the server may stay silent while this client runs: from 3 to 600 seconds, and 20
    /// unless set.
    pub fn set_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        check_timeout(timeout).map(|()| self.timeout = timeout)
    }
}
