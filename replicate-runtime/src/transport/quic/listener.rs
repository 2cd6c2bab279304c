//! The server's public front.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use ring::rand::SystemRandom;
use tokio::sync::{OwnedSemaphorePermit, watch};

use super::accept::{Acceptor, JoinRequest, Requests};
use super::config::ListenerConfig;
use super::endpoint;
use super::identity::Identity;
use super::link::{GameEnd, Stats};
use super::thread::NetworkThread;
#[cfg(feature = "web")]
use super::web::WebFingerprints;
use crate::base::id::ConnectionId;
use crate::base::ticket::Secret;
use crate::base::time::CLOSE_TIME;
use crate::server::Server;
use crate::transport::join::{CLOSING_FRAME, Error, ServerDriver};

/// The longest that a datagram waits for others to be read with. The game reads them only once a
/// frame anyway. Windows would stretch so short a wait to 16 ms.
const REST: Duration = Duration::from_millis(if cfg!(windows) { 0 } else { 2 });

/// Listens on a UDP port, and carries the packets of one [`Server`] to and from QUIC clients.
///
/// Each frame: answer [`poll_join`](Self::poll_join), call [`receive`](Self::receive), run the
/// game, and call [`tick`](Self::tick). End with [`shutdown`](Self::shutdown). If the listener is
/// dropped instead, it delivers only what earlier ticks have sent, tells the clients that the
/// server has shut down, and waits for them to hear.
pub struct Listener {
    driver: ServerDriver<GameEnd, OwnedSemaphorePermit>,
    requests: Requests,
    address: SocketAddr,
    /// The game's time at its last `receive`, and when that was.
    clock: (Duration, Instant),
    shutdown: Option<watch::Sender<String>>,
    #[cfg(feature = "web")]
    web_fingerprints: WebFingerprints,
    /// Must be dropped last: it waits for the closes that dropping the other fields starts.
    thread: NetworkThread,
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
        let (stop, shutdown) = watch::channel(String::new());
        let driver = ServerDriver::new(config.max_pause);
        let (acceptor, requests) = Acceptor::new(config, identity, shutdown)?;
        let thread = NetworkThread::start(REST)?;
        let endpoint = thread.within(|| endpoint::bind_first(&text, found, &acceptor.quic))?;
        let address = endpoint.local_addr().map_err(|error| Error::io("find the port", &error))?;
        #[cfg(feature = "web")]
        let web_fingerprints = acceptor.web.fingerprints();
        thread.spawn(acceptor.run(endpoint));
        Ok(Self {
            driver,
            requests,
            address,
            clock: (Duration::ZERO, Instant::now()),
            shutdown: Some(stop),
            #[cfg(feature = "web")]
            web_fingerprints,
            thread,
        })
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The fingerprints that a page must trust to join this listener, for the game to publish. They
    /// are not its identity's, and they change every few days.
    #[cfg(feature = "web")]
    pub fn web_fingerprints(&self) -> WebFingerprints {
        self.web_fingerprints.clone()
    }

    /// Takes the oldest request to join whose client is still waiting. A player who
    /// [resumes](crate::ServerConfig::grace_period) makes none.
    pub fn poll_join(&mut self) -> Option<JoinRequest> {
        self.requests.new.try_iter().find(JoinRequest::is_waiting)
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
        mut request: JoinRequest,
    ) -> Result<ConnectionId, Error> {
        let connection = match server.connect_resumable(new_secret()?) {
            Ok(connection) => connection,
            Err(error) => {
                request.reject_as_full();
                return Err(error.into());
            }
        };
        let slot = request.slot.take().expect("the game's requests have slots");
        let link = request.accept(self.thread.handover.clone());
        self.driver.add(server, connection, link, slot)?;
        Ok(connection)
    }

    /// Gives the server what has arrived, ends the connections of clients that have gone, resumes
    /// those of clients that return, and sets packet sizes and transport limits. `now` is on the
    /// clock of its ticks.
    pub fn receive(&mut self, now: Duration, server: &mut Server) {
        self.clock = (now, Instant::now());
        self.driver.receive(now, server);
        if let Err(error) = self.resume_returning(server) {
            tracing::warn!("a returning client has been turned away: {error}");
        }
    }

    fn resume_returning(&mut self, server: &mut Server) -> Result<(), Error> {
        let returning = self.requests.returning.try_iter();
        for (ticket, mut request) in returning.filter(|(_, request)| request.is_waiting()) {
            match self.driver.resume(server, (ticket, new_secret()?), &mut request.slot) {
                Some((connection, slot)) => {
                    let link = request.accept(self.thread.handover.clone());
                    self.driver.add(server, connection, link, slot)?;
                }
                None => self.requests.demote(request),
            }
        }
        Ok(())
    }

    /// Runs [`Server::tick`] and sends its packets. A game with several transports calls
    /// `Server::tick` itself instead, and passes each packet to [`send`](Self::send).
    pub fn tick(&mut self, now: Duration, server: &mut Server) {
        server.tick(now, |connection, packet| _ = self.driver.send(connection, packet));
        self.thread.hand_over();
    }

    /// Sends a packet from [`Server::tick`] if its connection is one of this listener's, and
    /// returns whether it is.
    pub fn send(&mut self, connection: ConnectionId, packet: &[u8]) -> bool {
        let is_ours = self.driver.send(connection, packet);
        self.thread.hand_over();
        is_ours
    }

    /// The statistics of one of this listener's connections. They are up to 50 ms old.
    pub fn stats(&self, connection: ConnectionId) -> Option<Stats> {
        self.driver.link(connection)?.stats()
    }

    /// [Disconnects](Server::disconnect) this listener's clients with a message, and frees the
    /// port. It waits until they have their reliable calls, their last state and the message. That
    /// takes a few round trips, and at most 7.5 seconds. The server's other connections stay open.
    pub fn shutdown(mut self, server: &mut Server, message: &str) {
        self.stop_accepting(message);
        let (start, began) = self.clock;
        self.driver.start_shutdown(server, message);
        let deadline = Instant::now() + CLOSE_TIME;
        while Instant::now() < deadline
            && !self.driver.step_shutdown(start.saturating_add(began.elapsed()), server)
        {
            self.thread.hand_over();
            std::thread::sleep(CLOSING_FRAME);
        }
        self.driver.finish_shutdown(server, message);
    }

    fn stop_accepting(&mut self, message: &str) {
        if let Some(shutdown) = self.shutdown.take() {
            shutdown.send_replace(message.to_owned());
        }
    }
}

fn new_secret() -> Result<Secret, Error> {
    let random = ring::rand::generate(&SystemRandom::new());
    Ok(random.or(Err(Error::protocol("the system has no random bytes")))?.expose())
}

impl Drop for Listener {
    fn drop(&mut self) {
        const MESSAGE: &str = "the server shut down";
        self.stop_accepting(MESSAGE);
        self.driver.abandon(MESSAGE);
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Listener");
        fields.field("address", &self.address).field("connections", &self.driver.len());
        fields.finish_non_exhaustive()
    }
}
