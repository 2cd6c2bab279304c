//! The page's public front.

use std::fmt;
use std::time::Duration;

use super::bindings::has_web_transport;
use super::link::{PageLink, Stats};
use super::session;
use crate::base::ticket::ResumeTicket;
use crate::client::Client;
use crate::transport::join::config::{ConnectionConfig, host_of};
use crate::transport::join::{ClientDriver, Error};
use crate::transport::sim;

/// Carries the packets of one [`Client`] to and from a server's `Listener`.
///
/// Call [`update`](Self::update) every frame. To leave, call [`Client::disconnect`] and update once
/// more: the client's reliable calls and last writes are then delivered while the page stays open.
/// Dropping the connection without that only says goodbye.
pub struct Connection {
    driver: ClientDriver<PageLink>,
    address: String,
    config: ConnectionConfig,
    round_trip: Duration,
}

impl Connection {
    /// Starts to join the server at an address such as `"game.example:4433"`, and returns at once.
    /// [`update`](Self::update) reports a failure.
    ///
    /// `config` is a [`Trust`](super::Trust) or a [`ConnectionConfig`].
    pub fn open(
        address: impl fmt::Display,
        config: impl Into<ConnectionConfig>,
    ) -> Result<Self, Error> {
        let (address, config) = (address.to_string(), config.into());
        config.check()?;
        host_of(&address)?;
        has_web_transport().then_some(()).ok_or(Error::NoWebTransport)?;
        let driver = ClientDriver::new(PageLink::default(), config.max_pause);
        let connection = Self { driver, address, config, round_trip: Duration::ZERO };
        connection.start(None);
        Ok(connection)
    }

    fn start(&self, ticket: Option<ResumeTicket>) {
        let (shared, request) = (self.driver.link().shared.clone(), self.config.request(ticket));
        session::start(shared, self.address.clone(), self.config.clone(), request);
    }

    /// Gives the client the packets that have arrived, and sends the client's own. A client that
    /// has been connected before starts afresh at the first call.
    ///
    /// Once the connection has failed or ended, even by [`Client::disconnect`], every call returns
    /// why. The client has then had its `Disconnected` event.
    pub fn update(&mut self, now: Duration, client: &mut Client) -> Result<(), Error> {
        self.round_trip = client.server_clock().map(|it| it.round_trip()).unwrap_or_default();
        self.driver.update(now, client)
    }

    /// Starts to join again with the same address and settings, and returns at once.
    ///
    /// Within the server's [grace period](crate::ServerConfig::grace_period), the client resumes as
    /// the same player. Otherwise it leaves if it is connected, and the server sees a new connection.
    pub fn reconnect(&mut self, client: &mut Client) {
        self.driver.reconnect(client, PageLink::default());
        self.start(self.driver.ticket(client));
    }

    /// Adds a simulated link's delay and loss to this connection's own, in both directions, to try
    /// how the game feels. Delayed packets move on with each [`update`](Self::update).
    pub fn set_faults(&mut self, faults: sim::Link) {
        self.driver.set_faults(faults);
    }

    /// The connection's statistics, once the server has accepted it.
    pub fn stats(&self) -> Option<Stats> {
        Some(Stats { round_trip: self.round_trip, ..self.driver.link().stats()? })
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("address", &self.address).finish_non_exhaustive()
    }
}
