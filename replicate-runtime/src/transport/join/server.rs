//! The server's side: moves packets between a `Server` and the links of its accepted clients.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Close, Ending, Error, Goodbye, Link};
use crate::base::error::DisconnectReason;
use crate::base::id::ConnectionId;
use crate::base::ticket::{ResumeTicket, Secret};
use crate::protocol::wire::Control;
use crate::server::Server;

struct Peer<L, Slot> {
    link: L,
    slot: Option<Slot>,
    /// If the server counts more, the client has resumed through another listener or transport.
    resume_attempts: Option<u64>,
}

/// A listener's accepted clients.
///
/// Each client holds a `Slot`: its share of the listener's connection limit. The slot is dropped as
/// soon as the server closes the connection, though the link stays until its last packets are sent.
/// A client that is away keeps its slot.
pub(crate) struct ServerDriver<L, Slot> {
    peers: BTreeMap<ConnectionId, Peer<L, Slot>>,
    max_pause: Duration,
}

impl<L: Link, Slot> ServerDriver<L, Slot> {
    /// `max_pause` is how long a client's game may stop while its link stays up.
    pub fn new(max_pause: Duration) -> Self {
        Self { peers: BTreeMap::new(), max_pause }
    }

    pub fn len(&self) -> usize {
        self.peers.len()
    }

    pub fn link(&self, connection: ConnectionId) -> Option<&L> {
        Some(&self.peers.get(&connection)?.link)
    }

    /// Starts to carry a connection that the server has just opened.
    pub fn add(
        &mut self,
        server: &mut Server,
        connection: ConnectionId,
        link: L,
        slot: Slot,
    ) -> Result<(), Error> {
        server.allow_pause(connection, self.max_pause)?;
        apply_limits(server, connection, &link)?;
        let resume_attempts = server.resume_attempts(connection);
        self.peers.insert(connection, Peer { link, slot: Some(slot), resume_attempts });
        Ok(())
    }

    /// Has the server resume a connection, and closes its stale link. The caller then adds the new
    /// link, with the slot that is returned: the client's own, or else the `spare` one.
    pub fn resume(
        &mut self,
        server: &mut Server,
        (ticket, secret): (ResumeTicket, Secret),
        spare: &mut Option<Slot>,
    ) -> Option<(ConnectionId, Slot)> {
        let has_slot = self.peers.get(&ticket.connection).is_some_and(|peer| peer.slot.is_some());
        if !has_slot && spare.is_none() {
            return None;
        }
        let connection = server.resume_connection(ticket, secret).ok()?;
        let own = self.peers.remove(&connection).and_then(|mut stale| {
            stale.link.close(Close::Now(Goodbye::Replaced));
            stale.slot
        });
        Some((connection, own.or(spare.take())?))
    }

    /// Gives the server the packets that have arrived and each path's limits. Forgets the
    /// connections that are over, whichever side ended them.
    pub fn receive(&mut self, now: Duration, server: &mut Server) {
        self.peers.retain(|&connection, peer| {
            if server.resume_attempts(connection) > peer.resume_attempts {
                peer.link.close(Close::Now(Goodbye::Replaced));
                return false;
            }
            let ending = peer.link.receive(|packet| server.receive(now, connection, packet));
            if let Some(ending) = ending {
                let reason = match ending {
                    Ending::Goodbye(Goodbye::Replaced) => DisconnectReason::Replaced,
                    // A client that gives up one attempt to return may make another.
                    Ending::Goodbye(_) if server.is_away(connection) => DisconnectReason::Replaced,
                    Ending::Goodbye(_) => DisconnectReason::ClosedByClient,
                    Ending::Failed(error) => error.reason(),
                };
                // This fails if the server has closed the connection first.
                _ = server.end_connection(connection, reason);
                server.stop_closing(connection);
                return server.is_away(connection);
            }
            if server.is_open(connection) && apply_limits(server, connection, &peer.link).is_ok() {
                return true;
            }
            peer.slot = None;
            if !server.is_closing(connection) {
                peer.link.close(Close::Now(Goodbye::LEFT));
            }
            server.is_closing(connection)
        });
    }

    /// Returns false, and sends nothing, if the connection is not one of these.
    pub fn send(&mut self, connection: ConnectionId, packet: &[u8]) -> bool {
        self.peers.get_mut(&connection).map(|peer| forward(&mut peer.link, packet)).is_some()
    }

    /// Disconnects every client. Call `step_shutdown` until it is done or time is up, and then
    /// `finish_shutdown`.
    pub fn start_shutdown(&self, server: &mut Server, message: &str) {
        for &connection in self.peers.keys() {
            _ = server.disconnect(connection, message);
        }
    }

    /// Exchanges packets with the closing clients, without ticking the server. Returns true once
    /// every link has closed.
    pub fn step_shutdown(&mut self, now: Duration, server: &mut Server) -> bool {
        self.receive(now, server);
        for (&connection, Peer { link, .. }) in &mut self.peers {
            server.tick_closing(now, connection, &mut |packet| forward(link, packet));
        }
        self.peers.values().all(|peer| peer.link.is_closed())
    }

    /// Gives up on the clients that are still closing.
    pub fn finish_shutdown(&mut self, server: &mut Server, message: &str) {
        for (&connection, peer) in &mut self.peers {
            server.stop_closing(connection);
            peer.link.close(Close::Now(Goodbye::Left(message.to_owned())));
        }
    }

    /// Closes every link without the server's help, for a listener that is being dropped.
    pub fn abandon(&mut self, message: &str) {
        for peer in self.peers.values_mut() {
            peer.link.close(Close::AfterRepeat(Goodbye::Left(message.to_owned())));
        }
    }
}

/// A close packet travels in the goodbye, where it cannot be lost.
fn forward(link: &mut impl Link, packet: &[u8]) {
    match Control::is_close(packet) {
        true => link.close(Close::Now(Goodbye::Closed(packet.to_vec()))),
        false => link.send(packet),
    }
}

fn apply_limits(
    server: &mut Server,
    connection: ConnectionId,
    link: &impl Link,
) -> Result<(), Error> {
    let limits = link.limits().expect("an accepted link has limits");
    server.set_packet_size(connection, limits.packet_size)?;
    if server.transport_limit(connection) != limits.bytes_per_second {
        server.set_transport_limit(connection, limits.bytes_per_second)?;
    }
    Ok(())
}
