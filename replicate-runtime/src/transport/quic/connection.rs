//! The client's public front.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::dial::Target;
use super::link::{GameEnd, Stats};
use super::thread::NetworkThread;
use crate::client::Client;
use crate::transport::join::config::ConnectionConfig;
use crate::transport::join::{ClientDriver, Error};
use crate::transport::sim;

/// Carries the packets of one [`Client`] to and from a [`Listener`](super::Listener).
///
/// Call [`update`](Self::update) every frame. To leave, call [`Client::disconnect`] and update
/// once more: the network thread then delivers the client's reliable calls and last writes.
/// Dropping the connection without that delivers what the updates so far have sent.
///
/// A drop waits until the server has heard. That takes a few round trips, and at most 7.5 seconds.
pub struct Connection {
    driver: ClientDriver<GameEnd>,
    target: Arc<Target>,
    /// Must be dropped last: it waits for the close that dropping the link starts.
    thread: NetworkThread,
}

impl Connection {
    /// Starts to join the server at an address such as `"game.example:4433"`, `"192.0.2.1:4433"`
    /// or `"[2001:db8::1]:4433"`, and returns at once. [`update`](Self::update) reports a failure.
    ///
    /// `config` is the server's [`Fingerprint`](super::Fingerprint), another
    /// [`Trust`](super::Trust), or a [`ConnectionConfig`].
    pub fn open(
        address: impl fmt::Display,
        config: impl Into<ConnectionConfig>,
    ) -> Result<Self, Error> {
        let config = config.into();
        let max_pause = config.max_pause;
        let target = Arc::new(Target::new(address.to_string(), config)?);
        let thread = NetworkThread::start(Duration::ZERO)?;
        let (link, network_end) = GameEnd::to_server(thread.handover.clone());
        thread.spawn(target.clone().run(network_end, None));
        Ok(Self { driver: ClientDriver::new(link, max_pause), target, thread })
    }

    /// Gives the client the packets that have arrived, and sends the client's own. A client that
    /// has been connected before starts afresh at the first call.
    ///
    /// Once the connection has failed or ended, even by [`Client::disconnect`], every call returns
    /// why. The client has then had its `Disconnected` event.
    pub fn update(&mut self, now: Duration, client: &mut Client) -> Result<(), Error> {
        let outcome = self.driver.update(now, client);
        self.thread.hand_over();
        outcome
    }

    /// Starts to join again with the same address and settings, and returns at once.
    ///
    /// Within the server's [grace period](crate::ServerConfig::grace_period), the client resumes as
    /// the same player. Otherwise it leaves if it is connected, and the server sees a new connection.
    pub fn reconnect(&mut self, client: &mut Client) {
        let (link, network_end) = GameEnd::to_server(self.thread.handover.clone());
        self.driver.reconnect(client, link);
        self.thread.spawn(self.target.clone().run(network_end, self.driver.ticket(client)));
    }

    /// Adds a simulated link's delay and loss to this connection's own, in both directions, to try
    /// how the game feels. Delayed packets move on with each [`update`](Self::update).
    pub fn set_faults(&mut self, faults: sim::Link) {
        self.driver.set_faults(faults);
    }

    /// The connection's statistics, once the server has accepted it. They are up to 50 ms old.
    pub fn stats(&self) -> Option<Stats> {
        self.driver.link().stats()
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("address", &self.target.address).finish_non_exhaustive()
    }
}
