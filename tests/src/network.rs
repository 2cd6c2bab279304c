//! A small game over QUIC, for the tests and for the processes that they start.

use std::fmt::Display;
use std::time::{Duration, Instant};

use replicate_runtime::prelude::*;
use replicate_runtime::quic::{
    Connection, ConnectionConfig, Error, Identity, Listener, ListenerConfig, Trust,
};
use replicate_runtime::{ClientEvent, DisconnectReason, ServerEvent};

pub const TOKEN: &str = "open sesame";
/// Far longer than anything takes, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(40);

/// Counts the server's frames.
#[derive(Replicated, Default)]
pub struct Clock(pub u64);

#[derive(Replicated, Default, PartialEq, Debug)]
pub struct Noise(pub [u64; 2]);

pub fn schema() -> Schema {
    Schema::builder().register::<Clock>().register::<Noise>().build().unwrap()
}

/// The settings of a client that knows the token.
pub fn invited(trust: impl Into<Trust>) -> ConnectionConfig {
    ConnectionConfig::new(trust).token(TOKEN)
}

/// Runs frames at about 30 Hz until one gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut frame: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(outcome) = frame() {
            return outcome;
        }
        std::thread::sleep(Duration::from_secs(1) / 30);
    }
    panic!("gave up waiting for {what}");
}

pub struct Host {
    pub server: Server,
    pub listener: Listener,
    pub identity: Identity,
    pub clock: Handle<Clock>,
    pub joined: Vec<ConnectionId>,
    pub left: Vec<(ConnectionId, DisconnectReason)>,
    pub start: Instant,
    /// How far its clock is ahead of the real one.
    pub skipped: Duration,
}

impl Default for Host {
    fn default() -> Self {
        Self::new("127.0.0.1:0", Identity::self_signed().unwrap(), ListenerConfig::default())
            .unwrap()
    }
}

impl Host {
    pub fn new(address: &str, identity: Identity, config: ListenerConfig) -> Result<Self, Error> {
        let listener = Listener::with_config(address, &identity, config)?;
        let mut server = Server::new(schema());
        let clock = server.spawn(Clock(0))?;
        let (joined, left, start) = (Vec::new(), Vec::new(), Instant::now());
        Ok(Self { server, listener, identity, clock, joined, left, start, skipped: Duration::ZERO })
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed() + self.skipped
    }

    /// A frame, all but its tick.
    pub fn prepare(&mut self) {
        while let Some(request) = self.listener.poll_join() {
            match request.token() == TOKEN.as_bytes() {
                true => self.joined.push(self.listener.accept(&mut self.server, request).unwrap()),
                false => request.reject("wrong token"),
            }
        }
        self.listener.receive(self.now(), &mut self.server);
        for event in self.server.drain_events() {
            if let ServerEvent::Disconnected { connection, reason, .. } = event {
                self.left.push((connection, reason));
            }
        }
        self.server.get_mut(self.clock).unwrap().0 += 1;
    }

    pub fn frame(&mut self) {
        self.prepare();
        self.listener.tick(self.now(), &mut self.server);
    }

    pub fn player(&self) -> Player {
        Player::new(self.listener.local_addr(), invited(self.identity.fingerprint()))
    }

    pub fn time(&self) -> u64 {
        self.server.get(self.clock).unwrap().0
    }
}

pub struct Player {
    pub client: Client,
    pub connection: Connection,
    start: Instant,
    /// How far its clock is ahead of the real one.
    pub skipped: Duration,
}

impl Player {
    pub fn new(address: impl Display, config: ConnectionConfig) -> Self {
        let connection = Connection::open(address, config).unwrap();
        Self {
            client: Client::new(schema()),
            connection,
            start: Instant::now(),
            skipped: Duration::ZERO,
        }
    }

    pub fn frame(&mut self) -> Result<(), Error> {
        self.connection.update(self.start.elapsed() + self.skipped, &mut self.client)
    }

    /// The server's clock, as this player sees it.
    pub fn time(&self) -> Option<u64> {
        self.client.iter::<Clock>().next().map(|(_, clock)| clock.0)
    }

    /// Waits to see the clock move on. `others` runs the rest of each frame.
    #[track_caller]
    pub fn plays(&mut self, mut others: impl FnMut()) {
        let mut first = None;
        wait_for("the clock to move", || {
            others();
            self.frame().unwrap();
            let time = self.time()?;
            (time > *first.get_or_insert(time) + 3).then_some(())
        });
    }

    /// Waits for the connection to end, and checks that the client has ended with it.
    #[track_caller]
    pub fn fails(&mut self, mut others: impl FnMut()) -> Error {
        let error = wait_for("the connection to end", || {
            others();
            self.frame().err()
        });
        assert_eq!(self.frame(), Err(error.clone()));
        assert_eq!(self.time(), None);
        let Some(ClientEvent::Disconnected { reason, .. }) = self.client.drain_events().last()
        else {
            panic!("the client had no event for: {error}");
        };
        if let Error::Disconnected(expected) = &error {
            assert_eq!(&reason, expected);
        }
        error
    }
}
