//! Opening, admitting and closing connections.

use std::time::Duration;

use crate::base::error::{DisconnectReason, Error, PacketError};
use crate::base::id::ConnectionId;
use crate::base::limits::check_packet_size;
use crate::event::ServerEvent;
use crate::server::Server;
use crate::server::connection::{Connection, Received};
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
        let id = self.connections.add(self.config.packet_size)?;
        self.connections[id.index()].heard_tick = self.world.tick();
        self.relevancy.add_connection(id);
        // So that one client's calls cannot push another's out of the queue.
        if !self.schema().rpcs().is_empty() {
            self.world
                .events_mut()
                .fit_calls((id.index() + 1) * self.config.client_call_rate as usize);
        }
        Ok(id)
    }

    /// Lets a connection have objects. Until then only the handshake and keep-alives travel.
    /// It can be called before [`ServerEvent::Connected`].
    pub fn admit(&mut self, connection: ConnectionId) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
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
        phase!(self.profiler, Receive, "receive", self.take_packet(now, connection, packet))
    }

    #[inline]
    fn take_packet(
        &mut self,
        now: Duration,
        connection: ConnectionId,
        packet: &[u8],
    ) -> Result<(), PacketError> {
        self.connections.expect_acks(connection, self.world.tick());
        // An acknowledgement that has waited for the server says nothing of the round trip.
        let arrival = self.pauses.running_until(now);
        let Ok(from) = self.connections.get_mut(connection) else {
            return self.receive_while_closing(arrival, connection, packet);
        };
        let is_leaving = from.leaving.is_some();
        match from.receive(packet, arrival, &self.world, &mut self.scratch)? {
            Received::Nothing => {}
            Received::Established => self.world.push_event(ServerEvent::Connected { connection }),
            Received::Close(reason) => self.close(connection, reason),
            Received::Leaving => self.see_off(connection),
        }
        if !self.scratch.ack.fragments.is_empty() {
            self.receive_fragments(now, connection);
            if is_leaving {
                self.see_off(connection);
            }
        }
        Ok(())
    }

    /// Closes a connection. The objects that it owned live on without an owner, and nothing more
    /// is taken from it.
    ///
    /// Its client first gets the reliable calls and messages that have been made so far, and the
    /// objects as they are now, if that takes no more than 5 seconds. Then it gets `message`, up
    /// to [`DisconnectReason::MAX_MESSAGE_LEN`] bytes of it. So the transport should go on while
    /// the connection [is closing](Self::is_closing).
    pub fn disconnect(&mut self, connection: ConnectionId, message: &str) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        self.connections.get(connection)?;
        self.close_gracefully(connection, DisconnectReason::ClosedByServer(message.to_owned()));
        Ok(())
    }

    /// For a transport that has lost a peer: closes its connection, with the reason that the
    /// game's [`ServerEvent::Disconnected`] is to give.
    pub fn end_connection(
        &mut self,
        connection: ConnectionId,
        reason: DisconnectReason,
    ) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        self.connections.get(connection)?;
        self.close(connection, reason);
        Ok(())
    }

    pub(crate) fn close(&mut self, id: ConnectionId, reason: DisconnectReason) {
        self.take_out(id, reason);
    }

    /// Closes a connection if it is open, and returns it.
    pub(crate) fn take_out(
        &mut self,
        id: ConnectionId,
        reason: DisconnectReason,
    ) -> Option<Connection> {
        let connection = self.connections.remove(id).ok()?;
        self.profiler.iter_mut().for_each(|profiler| profiler.note_closed(&connection));
        self.fan_out.subscriptions.leave(id.index(), &connection.views);
        self.fan_out.pool_slots.remove_connection(id.index());
        self.relevancy.remove_connection(id);
        connection.post.iter().for_each(|post| self.exchange.dropped += post.dropped);
        // A client that is leaving waits to hear that it can stop.
        if reason != DisconnectReason::ClosedByClient || connection.leaving.is_some() {
            self.say_farewell(&connection, reason.clone());
        }
        let by_game = matches!(reason, DisconnectReason::ClosedByServer(_));
        self.world.push_event(ServerEvent::Disconnected { connection: id, reason });
        self.ended.note_closed(id, self.world.remove_connection(id), by_game);
        self.replace_writer(id);
        Some(connection)
    }

    /// The open connections, those still in their handshake included.
    pub fn connections(&self) -> impl Iterator<Item = ConnectionId> {
        self.connections.iter().map(|connection| connection.id)
    }

    /// Whether a connection is open, even if its handshake is not done.
    #[cfg(feature = "quic")]
    pub(crate) fn is_open(&self, connection: ConnectionId) -> bool {
        self.connections.get(connection).is_ok()
    }

    /// Whether a connection is open and has passed the handshake.
    pub fn is_connected(&self, connection: ConnectionId) -> bool {
        self.connections.get(connection).is_ok_and(|connection| connection.established.is_some())
    }

    /// The smoothed time from sending a packet to receiving its acknowledgement, once there has
    /// been one.
    pub fn round_trip(&self, connection: ConnectionId) -> Option<Duration> {
        self.connections.get(connection).ok()?.established.as_ref()?.1.round_trip()
    }

    /// Sets a connection's largest packet, from 256 to 65,507 bytes. It can change at any time.
    pub fn set_packet_size(&mut self, connection: ConnectionId, bytes: usize) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        check_packet_size(bytes)?;
        self.connections.get_mut(connection)?.packet_size = bytes;
        Ok(())
    }
}
