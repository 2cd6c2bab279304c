//! The server's public front.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, bounded};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::accept::{Acceptor, JoinRequest};
use super::config::ListenerConfig;
use super::endpoint;
use super::error::Error;
use super::identity::Identity;
use super::leaving::{CLOSING_FRAME, Parting};
use super::link::{Link, Report, Stats};
use super::protocol::{Ending, Goodbye};
use super::thread::NetworkThread;
use crate::base::error::DisconnectReason;
use crate::base::id::ConnectionId;
use crate::base::time::CLOSE_TIME;
use crate::protocol::wire::Control;
use crate::server::Server;

struct Peer {
    link: Link,
    /// Its share of the connection limit, until the server closes it.
    place: Option<OwnedSemaphorePermit>,
}

/// Listens on a UDP port, and carries the packets of one [`Server`] to and from QUIC clients.
///
/// Each frame: answer [`poll_join`](Self::poll_join), call [`receive`](Self::receive), run the
/// game, and call [`tick`](Self::tick). End with [`shutdown`](Self::shutdown). Dropping it
/// in place of that delivers only what the ticks so far have sent, tells the clients that the server
/// has shut down, and waits for them too.
pub struct Listener {
    peers: BTreeMap<ConnectionId, Peer>,
    requests: Receiver<JoinRequest>,
    address: SocketAddr,
    max_pause: Duration,
    /// The game's time at its last `receive`, and when that was.
    clock: (Duration, Instant),
    shutdown: Option<watch::Sender<String>>,
    /// It comes last, since it waits for what dropping the others sets off.
    _thread: NetworkThread,
}

impl Listener {
    /// Listens on an address such as `"0.0.0.0:4433"`, or `"[::]:4433"` for IPv6 and IPv4 at once.
    /// Port 0 takes any that is free. Of a name's addresses, it takes the first that can be bound.
    pub fn bind(address: impl fmt::Display, identity: &Identity) -> Result<Self, Error> {
        Self::with_config(address, identity, ListenerConfig::default())
    }

    /// As [`bind`](Self::bind), with other settings.
    pub fn with_config(
        address: impl fmt::Display,
        identity: &Identity,
        config: ListenerConfig,
    ) -> Result<Self, Error> {
        config.check()?;
        let text = address.to_string();
        let found = text.to_socket_addrs().map_err(|error| Error::address(&text, error))?;
        let (quic, thread) = (endpoint::server_config(identity)?, NetworkThread::start()?);
        let endpoint = thread.within(|| endpoint::bind_first(&text, found, &quic))?;
        let address = endpoint.local_addr().map_err(|error| Error::io("find the port", &error))?;

        let (sender, requests) = bounded(config.max_connections);
        let (stop, shutdown) = watch::channel(String::new());
        let places = Arc::new(Semaphore::new(config.max_connections));
        let max_pause = config.max_pause;
        thread.spawn(Acceptor { config, quic, places, requests: sender, shutdown }.run(endpoint));
        Ok(Self {
            peers: BTreeMap::new(),
            requests,
            address,
            max_pause,
            clock: (Duration::ZERO, Instant::now()),
            shutdown: Some(stop),
            _thread: thread,
        })
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Takes the oldest request to join whose client is still waiting.
    pub fn poll_join(&mut self) -> Option<JoinRequest> {
        self.requests.try_iter().find(|request| !request.answer.is_closed())
    }

    /// Opens and admits a connection for a client. The id works at once.
    ///
    /// The server's handshake follows, so a `Disconnected` event can come without a `Connected`:
    /// when the schemas differ, or the client has left meanwhile.
    pub fn accept(
        &mut self,
        server: &mut Server,
        request: JoinRequest,
    ) -> Result<ConnectionId, Error> {
        let connection = self.accept_unadmitted(server, request)?;
        server.admit(connection)?;
        Ok(connection)
    }

    /// As [`accept`](Self::accept), but the client gets no objects until [`Server::admit`].
    pub fn accept_unadmitted(
        &mut self,
        server: &mut Server,
        request: JoinRequest,
    ) -> Result<ConnectionId, Error> {
        let JoinRequest { stats, place, answer, .. } = request;
        let connection = match server.connect() {
            Ok(connection) => connection,
            Err(error) => {
                _ = answer.send(Err(Goodbye::Full));
                return Err(error.into());
            }
        };
        let (link, far_end) = Link::to_client();
        *far_end.shared.report.lock() = Some(Report { stats, limit: None });
        if let Err(Ok(far_end)) = answer.send(Ok(far_end)) {
            far_end.end(Ending::Told(Goodbye::Left(String::new())));
        }
        server.allow_pause(connection, self.max_pause)?;
        follow_path(server, connection, &link)?;
        self.peers.insert(connection, Peer { link, place: Some(place) });
        Ok(connection)
    }

    /// Gives the server what has arrived, ends the connections of clients that have gone, and
    /// sets the others' packet sizes and transport limits. `now` is on the clock of its ticks.
    pub fn receive(&mut self, now: Duration, server: &mut Server) {
        self.clock = (now, Instant::now());
        self.peers.retain(|&connection, peer| {
            if let Some(ending) =
                peer.link.receive(|packet| server.receive(now, connection, packet))
            {
                let reason = match ending {
                    Ending::Told(_) => DisconnectReason::ClosedByClient,
                    Ending::Failed(error) => error.reason(),
                };
                // The server may have closed it first.
                _ = server.end_connection(connection, reason);
                server.stop_closing(connection);
                return false;
            }
            if server.is_open(connection) && follow_path(server, connection, &peer.link).is_ok() {
                return true;
            }
            peer.place = None;
            if !server.is_closing(connection) {
                peer.link.close(Parting::Done(Goodbye::Left(String::new())));
            }
            server.is_closing(connection)
        });
    }

    /// Runs [`Server::tick`] and sends its packets. A server that has other transports too calls
    /// that itself, with [`send`](Self::send).
    pub fn tick(&mut self, now: Duration, server: &mut Server) {
        server.tick(now, |connection, packet| _ = self.send(connection, packet));
    }

    /// Sends a packet from [`Server::tick`] if its connection is one of this listener's, and
    /// returns whether it is.
    pub fn send(&mut self, connection: ConnectionId, packet: &[u8]) -> bool {
        let Some(Peer { link, .. }) = self.peers.get_mut(&connection) else {
            return false;
        };
        match Control::is_close(packet) {
            true => link.close(Parting::Done(Goodbye::Farewell(packet.to_vec()))),
            false => link.send(packet),
        }
        true
    }

    /// How one of this listener's connections is doing. It is up to 50 ms old.
    pub fn stats(&self, connection: ConnectionId) -> Option<Stats> {
        self.peers.get(&connection)?.link.stats()
    }

    /// [Disconnects](Server::disconnect) this listener's clients with a message, and frees the
    /// port. It waits until they have their reliable calls, their last state and the message. That
    /// takes a few round trips, and at most 7.5 seconds. The server's other connections stay open.
    pub fn shutdown(mut self, server: &mut Server, message: &str) {
        self.stop_accepting(message);
        let (start, began) = self.clock;
        for &connection in self.peers.keys() {
            _ = server.disconnect(connection, message);
        }
        let deadline = Instant::now() + CLOSE_TIME;
        while Instant::now() < deadline {
            let now = start.saturating_add(began.elapsed());
            self.receive(now, server);
            for connection in self.peers.keys().copied().collect::<Vec<_>>() {
                server.send_farewell(now, connection, &mut |packet| {
                    _ = self.send(connection, packet)
                });
            }
            if self.peers.values().all(|peer| peer.link.is_closed()) {
                break;
            }
            std::thread::sleep(CLOSING_FRAME);
        }
        for (&connection, peer) in &mut self.peers {
            server.stop_closing(connection);
            peer.link.close(Parting::Done(Goodbye::Left(message.to_owned())));
        }
    }

    fn stop_accepting(&mut self, message: &str) {
        if let Some(shutdown) = self.shutdown.take() {
            shutdown.send_replace(message.to_owned());
        }
    }
}

fn follow_path(server: &mut Server, connection: ConnectionId, link: &Link) -> Result<(), Error> {
    let report = link.report().expect("an accepted link starts with a report");
    server.set_packet_size(connection, report.packet_size())?;
    if server.transport_limit(connection) != report.limit {
        server.set_transport_limit(connection, report.limit)?;
    }
    Ok(())
}

impl Drop for Listener {
    fn drop(&mut self) {
        const MESSAGE: &str = "the server shut down";
        self.stop_accepting(MESSAGE);
        for peer in self.peers.values_mut() {
            peer.link.close(Parting::Dropped(Goodbye::Left(MESSAGE.to_owned())));
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Listener");
        fields.field("address", &self.address).field("connections", &self.peers.len());
        fields.finish_non_exhaustive()
    }
}
