//! Opening, admitting and closing connections, and what transports need of them.

use std::time::Duration;

use crate::base::error::{DisconnectReason, Error, PacketError};
use crate::base::id::ConnectionId;
use crate::base::limits::check_packet_size;
use crate::base::progress::SyncProgress;
use crate::base::time::check_pause;
use crate::server::Server;
use crate::server::connection::Connection;
use crate::server::profile::phase;

impl Server {
    /// Opens a connection for a client that the transport has newly heard from.
    ///
    /// The id works at once, as an owner for example. The client gets objects once it has passed
    /// the handshake and been [admitted](Self::admit).
    ///
    /// # Errors
    ///
    /// [`Error::TooManyConnections`].
    pub fn connect(&mut self) -> Result<ConnectionId, Error> {
        let id = self.connections.add(self.config.packet_size, self.world.tick())?;
        self.inbound.add_connection(id);
        self.relevancy.add_connection(id);
        // The event queue grows, so that one client's calls cannot push another's out of it.
        if !self.schema().rpcs().is_empty() {
            self.world.events.fit_calls((id.index() + 1) * self.config.client_call_rate as usize);
        }
        Ok(id)
    }

    /// Lets a connection have objects. Until then only the handshake and keep-alives travel.
    /// It can be called before [`ServerEvent::Connected`](crate::ServerEvent::Connected).
    pub fn admit(&mut self, connection: ConnectionId) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get_mut(connection)?.admitted = true;
        Ok(())
    }

    /// Handles a packet from a connection's client. A refused one affects nothing.
    pub fn receive(
        &mut self,
        now: Duration,
        connection: ConnectionId,
        packet: &[u8],
    ) -> Result<(), PacketError> {
        phase!(self.profiler, Receive, "receive", self.receive_packet(now, connection, packet))
    }

    /// Closes a connection. The objects that it owned live on without an owner, and nothing more
    /// is taken from it.
    ///
    /// Its client first gets the reliable calls and messages that have been made so far, and the
    /// objects as they are now, if that takes no more than 5 seconds. Then it gets `message`, up
    /// to [`DisconnectReason::MAX_MESSAGE_LEN`] bytes of it. So the transport should go on while
    /// the connection [is closing](Self::is_closing).
    pub fn disconnect(&mut self, connection: ConnectionId, message: &str) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get(connection)?;
        self.close_gracefully(connection, DisconnectReason::ClosedByServer(message.to_owned()));
        Ok(())
    }

    /// For a transport that has lost a peer: closes its connection, with the reason that the
    /// game's [`ServerEvent::Disconnected`](crate::ServerEvent::Disconnected) is to give. If the client
    /// can [resume](Self::resume_connection), `TimedOut` and `TransportFailed` only send the connection away.
    pub fn end_connection(
        &mut self,
        connection: ConnectionId,
        reason: DisconnectReason,
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get(connection)?;
        self.close(connection, reason);
        Ok(())
    }

    /// Whether the server still has packets for a connection that has closed. Until it has none,
    /// a transport should pass that connection's packets both ways.
    pub fn is_closing(&self, connection: ConnectionId) -> bool {
        self.closing.contains(connection)
    }

    /// The open connections, with those that are still in their handshake or [away](Self::is_away).
    pub fn connections(&self) -> impl Iterator<Item = ConnectionId> {
        self.connections.iter().map(|connection| connection.id)
    }

    /// Whether a connection is open, has passed the handshake, and is not away.
    pub fn is_connected(&self, connection: ConnectionId) -> bool {
        self.connections.get(connection).is_ok_and(Connection::is_established)
    }

    /// How far a connection's first sync has come, from the first tick in which it is both
    /// connected and admitted. [`ServerEvent::Synced`](crate::ServerEvent::Synced) marks the end.
    pub fn sync_progress(&self, connection: ConnectionId) -> Option<SyncProgress> {
        self.connections.get(connection).ok()?.sync_progress()
    }

    /// The smoothed time from sending a packet to receiving its acknowledgement, once there has
    /// been one.
    pub fn round_trip(&self, connection: ConnectionId) -> Option<Duration> {
        self.connections.get(connection).ok()?.round_trip()
    }

    /// Sets a connection's largest packet, from 256 to 65,507 bytes. It can change at any time.
    pub fn set_packet_size(&mut self, connection: ConnectionId, bytes: usize) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        check_packet_size(bytes)?;
        self.connections.get_mut(connection)?.packet_size = bytes;
        Ok(())
    }

    /// For a transport that notices a lost peer by itself: lets a connection's game stop for this
    /// long, up to 30 minutes, as it does to load a level. It replaces a shorter time-out, and
    /// adds to the time that the client has to acknowledge a despawn.
    pub fn allow_pause(&mut self, connection: ConnectionId, pause: Duration) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        check_pause(pause)?;
        self.connections.get_mut(connection)?.liveness.allowed_pause = pause;
        Ok(())
    }

    /// For a transport that cannot lose its peer: keeps a connection open however much time
    /// passes between ticks. It can still end if the server ticks on for over 30 minutes without
    /// an acknowledgement.
    pub fn waive_timeout(&mut self, connection: ConnectionId) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get_mut(connection)?.liveness.waive_timeout();
        Ok(())
    }
}

/// For the QUIC transport.
#[cfg(feature = "quic")]
impl Server {
    /// Whether a connection is open, even if its handshake is not done.
    pub(crate) fn is_open(&self, connection: ConnectionId) -> bool {
        self.connections.contains(connection)
    }

    /// Does the next tick's work for one connection that is closing, and nothing else.
    pub(crate) fn tick_closing(
        &mut self,
        now: Duration,
        id: ConnectionId,
        send: &mut dyn FnMut(&[u8]),
    ) {
        let tick = self.world.tick() + 1;
        self.closing.send(id..=id, now, (tick, &self.config), &mut |_, packet| send(packet));
    }

    /// Gives up on a connection that is closing, whose packets can no longer be carried.
    pub(crate) fn stop_closing(&mut self, id: ConnectionId) {
        self.closing.abandon(id);
    }
}

/// For the simulator, which moves a new server's counters on to test how they wrap.
impl Server {
    pub(crate) fn is_unused(&self) -> bool {
        self.world.tick() == 0
            && self.world.blocks().is_empty()
            && self.connections().next().is_none()
    }

    /// As if it had run until `tick`, and each slot and each pool had had `uses` objects.
    pub(crate) fn skip_to(&mut self, tick: u64, uses: u32) {
        self.world.skip_to(tick, uses);
        self.pools.skip_to_pool_slot(uses);
    }

    /// As if a new connection had been sent this many chunks.
    pub(crate) fn skip_to_chunk(&mut self, connection: ConnectionId, first: u64) {
        self.connections[connection.index()].skip_to_chunk(first);
    }
}
