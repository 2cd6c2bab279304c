//! A player in the server's own process.

use std::time::Duration;

use crate::base::error::{Error, PacketError};
use crate::base::id::ConnectionId;
use crate::base::limits::MAX_PACKET_SIZE;
use crate::client::Client;
use crate::server::Server;

/// The largest packet size, so that a whole world arrives in one tick.
const PACKET_SIZE: usize = MAX_PACKET_SIZE;
/// More than a server can send in one tick.
const MAX_WAITING_BYTES: usize = 64 << 20;
const MAX_WAITING_PACKETS: usize = 4096;

/// Joins a [`Client`] to a [`Server`] in the same process, for a listen server or a single player.
///
/// The client is like any other, except that it has each tick's changes in the same frame, and
/// does not time out when the process pauses. Handlers run on both the server's object and the
/// client's copy: play effects only where [`Context::role`](crate::Context::role) is not
/// [`Authority`](crate::Role::Authority).
#[derive(Debug)]
pub struct LocalPlayer {
    connection: ConnectionId,
    /// The waiting packets, end to end.
    bytes: Vec<u8>,
    lengths: Vec<usize>,
}

impl LocalPlayer {
    /// Opens and admits a connection. Its client must be new, or have been told to
    /// [`reconnect`](Client::reconnect).
    pub fn join(server: &mut Server) -> Result<Self, Error> {
        let connection = server.connect()?;
        server.admit(connection)?;
        server.waive_timeout(connection)?;
        server.set_packet_size(connection, PACKET_SIZE)?;
        Ok(Self { connection, bytes: Vec::new(), lengths: Vec::new() })
    }

    /// The id by which the server knows this player.
    pub fn connection(&self) -> ConnectionId {
        self.connection
    }

    /// Takes a packet from [`Server::tick`] if it is this player's, and returns whether it is.
    pub fn send(&mut self, connection: ConnectionId, packet: &[u8]) -> bool {
        if connection != self.connection {
            return false;
        }
        if self.bytes.len() < MAX_WAITING_BYTES && self.lengths.len() < MAX_WAITING_PACKETS {
            self.bytes.extend_from_slice(packet);
            self.lengths.push(packet.len());
        } else {
            tracing::warn!("dropped a packet for the local player; call `LocalPlayer::update`");
        }
        true
    }

    /// Gives the client its packets, and the server the client's. Call it after each tick, and
    /// also before, if the client has something to say that the tick should see.
    ///
    /// If either side refuses a packet for a fault that is not routine, the first such error is
    /// returned.
    pub fn update(
        &mut self,
        now: Duration,
        server: &mut Server,
        client: &mut Client,
    ) -> Result<(), PacketError> {
        client.set_packet_size(PACKET_SIZE).expect("the size is in range");
        client.waive_timeout();
        let mut refusal = None;
        let mut note = |outcome: Result<(), PacketError>| {
            refusal = refusal.or(outcome.err().filter(|error| !error.is_routine()));
        };
        let mut start = 0;
        for length in self.lengths.drain(..) {
            note(client.receive(now, &self.bytes[start..start + length]));
            start += length;
        }
        self.bytes.clear();
        client.send(now, |packet| note(server.receive(now, self.connection, packet)));
        refusal.map_or(Ok(()), Err)
    }
}
