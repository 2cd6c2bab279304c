//! What a transport needs to let players return.

use crate::base::error::{DisconnectReason, Error};
use crate::base::id::ConnectionId;
use crate::base::ticket::ResumeTicket;
use crate::server::Server;
use crate::server::connection::Connection;

impl Server {
    /// As [`connect`](Self::connect), for a transport that lets its clients
    /// [resume](Self::resume_connection). Without a [grace period](crate::ServerConfig::grace_period), the two
    /// are the same.
    ///
    /// `secret` goes into the client's [ticket](crate::Client::resume_ticket). Take it from the
    /// system's secure random source, afresh for each call, and encrypt the packets.
    pub fn connect_resumable(&mut self, secret: [u8; 16]) -> Result<ConnectionId, Error> {
        let id = self.connect()?;
        if !self.config.grace_period.is_zero() {
            self.connections[id.index()].make_resumable(secret);
        }
        Ok(id)
    }

    /// Gives a connection back to the client that has shown its ticket, and returns the id that it
    /// has always had. [`ServerEvent::Resumed`](crate::ServerEvent::Resumed) follows the handshake.
    ///
    /// The connection may not have been [away](Self::is_away) yet. From now on the transport must
    /// pass its packets only to and from the new peer. `secret` is for the next ticket, as in
    /// [`connect_resumable`](Self::connect_resumable).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidTicket`]. The transport should then treat the client as a new one.
    pub fn resume_connection(
        &mut self,
        ticket: ResumeTicket,
        secret: [u8; 16],
    ) -> Result<ConnectionId, Error> {
        let id = ticket.connection;
        let connection = self.connections.get(id).ok().filter(|it| it.accepts(ticket));
        if connection.ok_or(Error::InvalidTicket)?.is_established() {
            self.suspend(id, DisconnectReason::Replaced);
        }
        // What the last client was still to be told would reach the new one.
        self.closing.abandon(id);
        self.connections[id.index()].start_return(ticket, secret, self.world.tick());
        Ok(id)
    }

    /// Whether a connection has lost its client, and is being kept for it to resume.
    pub fn is_away(&self, connection: ConnectionId) -> bool {
        self.connections.get(connection).is_ok_and(Connection::is_away)
    }

    /// How many times [`resume_connection`](Self::resume_connection) has taken a ticket for an open connection.
    pub(crate) fn resume_attempts(&self, connection: ConnectionId) -> Option<u64> {
        self.connections.get(connection).ok().map(Connection::resume_attempts)
    }
}
