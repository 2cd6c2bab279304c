//! Connecting, exchanging packets and disconnecting.

use std::time::Duration;

use crate::base::error::{DisconnectReason, Error, PacketError};
use crate::base::id::ConnectionId;
use crate::base::progress::SyncProgress;
use crate::base::ticket::ResumeTicket;
use crate::base::time::{check_pause, check_timeout};
use crate::client::Client;
#[cfg(doc)]
use crate::event::ClientEvent;

impl Client {
    /// Handles a packet from the server: writes its values, runs handlers and queues events.
    ///
    /// A refused packet changes nothing, and the connection goes on. Bad data that the server
    /// will not resend ends the connection, with
    /// [`DisconnectReason::CorruptUpdate`], [`DisconnectReason::UpdateTooLarge`]
    /// or [`DisconnectReason::CorruptCall`]. So does an opaque value that keeps failing to decode,
    /// with [`DisconnectReason::OpaqueMismatch`].
    pub fn receive(&mut self, now: Duration, packet: &[u8]) -> Result<(), PacketError> {
        let (session, mut parts) = self.split();
        let outcome = session.receive(now, packet, &mut parts);
        self.post_answers();
        outcome
    }

    /// Passes what the client has for the server to `send`, and notices a time-out. Call it
    /// every frame, after the frame's packets have been received.
    pub fn send(&mut self, now: Duration, mut send: impl FnMut(&[u8])) {
        let (session, mut parts) = self.split();
        session.send(now, &mut parts, &mut send);
        let game = &mut self.copies.game;
        game.requests.expire(now, &mut game.events);
    }

    /// Closes the connection, and ends every copy. Nothing more is taken from the server.
    ///
    /// The server first gets this client's reliable calls and last [writes](Self::has_authority),
    /// if that takes no more than 5 seconds. So go on with [`receive`](Self::receive) and
    /// [`send`](Self::send) while the client [is closing](Self::is_closing).
    pub fn disconnect(&mut self) {
        let (session, mut parts) = self.split();
        session.disconnect(&mut parts);
    }

    /// Whether the connection has ended, and this client still has packets for the server.
    pub fn is_closing(&self) -> bool {
        self.session.is_closing()
    }

    /// Moves what is left to do for a closed connection into a client of its own, which can go on
    /// without the game.
    #[cfg(feature = "quic")]
    pub(crate) fn split_off_closing(&mut self) -> Option<Self> {
        let session = self.session.split_off_closing()?;
        let mut rest = Self { session, ..Self::new(self.schema().clone()) };
        self.channel.move_to(&mut rest.channel);
        Some(rest)
    }

    /// For a transport that has lost the server: closes the connection, with the reason that the
    /// game's [`ClientEvent::Disconnected`] is to give. A closed client keeps its first reason.
    pub fn end_connection(&mut self, reason: DisconnectReason) {
        let (session, mut parts) = self.split();
        session.abort(reason, &mut parts);
    }

    /// Starts a new handshake, for which the server must open or [resume](crate::Server::resume_connection) a
    /// connection. It first closes the present one if it is open, without telling the server. Events
    /// and contexts are kept, and packets of earlier connections are refused.
    pub fn reconnect(&mut self) {
        self.end_connection(match self.session.ticket {
            Some(_) => DisconnectReason::Replaced,
            None => DisconnectReason::ClosedByClient,
        });
        self.session.restart();
    }

    /// The ticket with which this client can return as the same player, if the server has a
    /// [grace period](crate::ServerConfig::grace_period). Each [`ClientEvent::Connected`] brings a
    /// new one, and [`disconnect`](Self::disconnect) drops it.
    pub fn resume_ticket(&self) -> Option<ResumeTicket> {
        self.session.ticket
    }

    /// Lets the simulator choose where the counters of the next handshake's connection start.
    pub(crate) fn preset(&mut self, nonce: u64, first_chunk: u64) {
        self.session.preset(nonce, first_chunk);
    }

    /// Whether the server has accepted the handshake, and the connection is still open.
    pub fn is_connected(&self) -> bool {
        self.session.connection().is_some()
    }

    /// How far the first sync has come, while the client is connected and
    /// [admitted](ClientEvent::Admitted). The server counts, so it is about a round trip old.
    pub fn sync_progress(&self) -> Option<SyncProgress> {
        self.channel.progress.filter(|_| self.is_connected())
    }

    /// The id by which the server knows this client, while it is connected.
    pub fn connection_id(&self) -> Option<ConnectionId> {
        Some(self.session.connection()?.id())
    }

    /// The newest server tick that the client has heard of, while it is connected.
    pub fn server_tick(&self) -> Option<u64> {
        Some(self.session.connection()?.tick())
    }

    /// Why the connection ended, or the handshake failed.
    pub fn disconnect_reason(&self) -> Option<&DisconnectReason> {
        self.session.disconnect_reason()
    }

    /// For a transport that notices a lost server by itself: lets the server's game stop for this
    /// long, up to 30 minutes, as it does to load a level. It replaces a shorter time-out, until
    /// the client [reconnects](Self::reconnect).
    pub fn allow_pause(&mut self, pause: Duration) -> Result<(), Error> {
        check_pause(pause).map(|()| self.session.allowed_pause = pause)
    }

    /// Switches the time-out off until the client reconnects, for a transport that cannot lose the
    /// server.
    pub(crate) fn waive_timeout(&mut self) {
        self.session.allowed_pause = Duration::MAX;
    }

    /// How long the server may stay silent while this client runs: from 3 to 600 seconds, and 20
    /// unless set.
    pub fn set_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        check_timeout(timeout).map(|()| self.session.timeout = timeout)
    }
}
