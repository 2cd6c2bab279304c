//! Joining a server over a network, and leaving it: the part that any such transport can share.
//!
//! A client sends a token on a reliable stream, and the server's game accepts or rejects the
//! client. Packets then travel beside the stream until one end says goodbye.
//! A client that also sends a good ticket resumes its connection, and the game is not asked.
//!
//! - `stream` has the bytes of that stream.
//! - `server` and `client` move packets between a [`Link`] and a `Server` or `Client`. They decide
//!   when a connection has ended, and what the game is told about it.
//!
//! Nothing here does I/O, starts a thread or reads a clock. A transport supplies those, implements
//! [`Link`], and calls this module from its public types, as `quic` does.

mod client;
pub(super) mod config;
mod error;
mod faults;
mod fingerprint;
mod server;
mod stream;

use std::time::Duration;

pub(super) use self::client::{ClientDriver, ClosingClient};
pub use self::error::Error;
pub use self::fingerprint::Fingerprint;
pub(super) use self::stream::{Goodbye, MAX_TOKEN_BYTES, PROTOCOL, Request, StreamReader};
#[cfg(not(target_family = "wasm"))]
pub(super) use self::{server::ServerDriver, stream::ACCEPTED};
use crate::base::error::PacketError;

/// How often a closing connection exchanges packets, once the game's loop no longer drives it.
pub(super) const CLOSING_FRAME: Duration = Duration::from_millis(20);
/// How long an end waits for its goodbye to be heard.
pub(super) const GOODBYE_WAIT: Duration = Duration::from_secs(2);
/// A packet that has waited this long is dropped. The sender takes it for lost, and sends newer
/// values instead.
pub(super) const MAX_WAIT: Duration = Duration::from_millis(200);
/// The most that a server sends to a client in one tick.
pub(super) const PACKETS_TO_CLIENT: usize = 1024;
pub(super) const PACKETS_TO_SERVER: usize = 256;

/// One connection of a transport, as the game's thread sees it. No method waits.
pub(super) trait Link {
    fn send(&mut self, packet: &[u8]);

    /// Gives `deliver` the packets that have arrived, and then returns how the connection ended, if
    /// it has. The packet in a [`Goodbye::Closed`] is delivered last.
    fn receive(&mut self, deliver: impl FnMut(&[u8]) -> Result<(), PacketError>) -> Option<Ending>;

    /// `None` until the server has accepted the client.
    fn limits(&self) -> Option<PathLimits>;

    /// Starts to close the connection. Only the first call counts.
    fn close(&mut self, close: Close);

    /// Whether `close` has been called.
    fn is_closed(&self) -> bool;
}

/// For [`Link::receive`]: delivers the packets that have `arrived` before an `ending`, and then the one
/// in its goodbye. It counts those that are `refused` for a fault that is not routine.
pub(super) fn deliver_all(
    arrived: impl Iterator<Item: AsRef<[u8]>>,
    ending: Option<&Ending>,
    refused: &mut u64,
    mut deliver: impl FnMut(&[u8]) -> Result<(), PacketError>,
) {
    let mut deliver = |packet: &[u8]| {
        if let Some(error) = deliver(packet).err().filter(|error| !error.is_routine()) {
            *refused += 1;
            // A peer must not be able to flood the log.
            if refused.is_power_of_two() {
                tracing::warn!(count = *refused, "refused a packet: {error}");
            }
        }
    };
    arrived.for_each(|packet| deliver(packet.as_ref()));
    if let Some(Ending::Goodbye(Goodbye::Closed(packet))) = ending {
        deliver(packet);
    }
}

/// What a network path can carry at present.
#[derive(Clone, Copy)]
pub(super) struct PathLimits {
    pub packet_size: usize,
    /// Set if the path takes less than the sender wants to send.
    pub bytes_per_second: Option<u32>,
}

/// How this end closes a connection.
pub(super) enum Close {
    /// Say goodbye now: the peer has everything, or can no longer be reached.
    Now(Goodbye),
    /// Repeat the latest packets reliably, then say goodbye. The game has dropped the transport
    /// without telling its `Server` or `Client`, so nothing else will resend what was lost.
    AfterRepeat(Goodbye),
    /// Run this client until it has delivered its last messages, then say its goodbye.
    AfterClient(ClosingClient),
}

/// How a connection ended, when this end did not close it.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ending {
    Goodbye(Goodbye),
    Failed(Error),
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::*;
    use crate::base::error::DisconnectReason;
    use crate::base::id::ConnectionId;
    use crate::client::Client;
    use crate::schema::Schema;
    use crate::server::Server;

    const FRAME: Duration = Duration::from_millis(20);

    /// What has arrived at one end of a perfect connection.
    #[derive(Default)]
    struct Inbox {
        packets: Vec<Vec<u8>>,
        ending: Option<Ending>,
        limits: Option<PathLimits>,
    }

    #[derive(Clone, Default)]
    struct MemoryLink {
        own: Rc<RefCell<Inbox>>,
        peer: Rc<RefCell<Inbox>>,
        is_closed: bool,
    }

    impl Link for MemoryLink {
        fn send(&mut self, packet: &[u8]) {
            self.peer.borrow_mut().packets.push(packet.to_vec());
        }

        fn receive(
            &mut self,
            deliver: impl FnMut(&[u8]) -> Result<(), PacketError>,
        ) -> Option<Ending> {
            let mut inbox = self.own.borrow_mut();
            let Inbox { packets, ending, .. } = &mut *inbox;
            deliver_all(packets.drain(..), ending.as_ref(), &mut 0, deliver);
            inbox.ending.clone()
        }

        fn limits(&self) -> Option<PathLimits> {
            self.own.borrow().limits
        }

        fn close(&mut self, close: Close) {
            if std::mem::replace(&mut self.is_closed, true) {
                return;
            }
            let goodbye = match close {
                Close::Now(goodbye) | Close::AfterRepeat(goodbye) => goodbye,
                Close::AfterClient(mut client) => {
                    client.step(FRAME, [[0]; 0], |packet| self.send(packet)).expect("it is idle")
                }
            };
            self.peer.borrow_mut().ending = Some(Ending::Goodbye(goodbye));
        }

        fn is_closed(&self) -> bool {
            self.is_closed
        }
    }

    struct Game {
        now: Duration,
        server: Server,
        listener: ServerDriver<MemoryLink, Rc<()>>,
        client: Client,
        connection: ClientDriver<MemoryLink>,
        client_link: MemoryLink,
        slot: Rc<()>,
    }

    impl Game {
        /// The client has asked to join, and has had no answer.
        fn new() -> Self {
            let (schema, link) = (Schema::builder().build().unwrap(), MemoryLink::default());
            Self {
                now: Duration::ZERO,
                server: Server::new(schema.clone()),
                listener: ServerDriver::new(Duration::ZERO),
                client: Client::new(schema),
                connection: ClientDriver::new(link.clone(), Duration::ZERO),
                client_link: link,
                slot: Rc::new(()),
            }
        }

        fn joined() -> (Self, ConnectionId) {
            let mut game = Self::new();
            let MemoryLink { own, peer, .. } = game.client_link.clone();
            for inbox in [&own, &peer] {
                inbox.borrow_mut().limits =
                    Some(PathLimits { packet_size: 1000, bytes_per_second: None });
            }
            let link = MemoryLink { own: peer, peer: own, is_closed: false };
            let id = game.server.connect().unwrap();
            game.listener.add(&mut game.server, id, link, game.slot.clone()).unwrap();
            game.server.admit(id).unwrap();
            game.run(5).unwrap();
            assert!(game.client.is_connected() && game.server.is_connected(id));
            (game, id)
        }

        fn run(&mut self, frames: usize) -> Result<(), Error> {
            (0..frames).try_for_each(|_| {
                self.now += FRAME;
                self.listener.receive(self.now, &mut self.server);
                self.server.tick(self.now, |id, packet| _ = self.listener.send(id, packet));
                self.connection.update(self.now, &mut self.client)
            })
        }

        fn is_slot_free(&self) -> bool {
            Rc::strong_count(&self.slot) == 1
        }
    }

    fn closed_by_server(message: &str) -> DisconnectReason {
        DisconnectReason::ClosedByServer(message.to_owned())
    }

    #[test]
    fn a_client_neither_sends_nor_times_out_before_it_is_accepted() {
        let mut game = Game::new();
        game.run(2000).unwrap();
        assert!(game.client_link.peer.borrow().packets.is_empty());
    }

    #[test]
    fn a_rejection_ends_the_client_and_every_later_update_repeats_it() {
        let mut game = Game::new();
        let rejection = Ending::Goodbye(Goodbye::Rejected("banned".to_owned()));
        game.client_link.own.borrow_mut().ending = Some(rejection);
        for _ in 0..2 {
            assert_eq!(game.run(1), Err(Error::Rejected("banned".to_owned())));
        }
        assert_eq!(game.client.disconnect_reason(), Some(&closed_by_server("banned")));
    }

    #[test]
    fn a_kicked_client_learns_why_and_frees_its_slot() {
        let (mut game, id) = Game::joined();
        assert!(!game.is_slot_free());
        game.server.disconnect(id, "idle").unwrap();
        assert_eq!(game.run(5), Err(Error::Disconnected(closed_by_server("idle"))));
        assert!(game.is_slot_free());
    }

    #[test]
    fn a_client_that_leaves_is_removed_from_the_server() {
        let (mut game, id) = Game::joined();
        game.client.disconnect();
        assert_eq!(game.run(1), Err(Error::Disconnected(DisconnectReason::ClosedByClient)));
        game.listener.receive(game.now, &mut game.server);
        assert!(!game.server.is_connected(id) && game.listener.link(id).is_none());
    }

    #[test]
    fn the_server_follows_the_limit_of_the_path() {
        let (mut game, id) = Game::joined();
        for bytes_per_second in [Some(5000), None] {
            let limits = PathLimits { packet_size: 1000, bytes_per_second };
            game.client_link.peer.borrow_mut().limits = Some(limits);
            game.run(1).unwrap();
            assert_eq!(game.server.transport_limit(id), bytes_per_second);
        }
    }

    #[test]
    fn a_shutdown_reaches_the_client_without_a_tick() {
        let (mut game, _) = Game::joined();
        game.listener.start_shutdown(&mut game.server, "restart");
        assert!(game.listener.step_shutdown(game.now, &mut game.server));
        let outcome = game.connection.update(game.now, &mut game.client);
        assert_eq!(outcome, Err(Error::Disconnected(closed_by_server("restart"))));
    }
}
