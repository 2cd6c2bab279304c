//! The settings of a connection, and the address that it is for.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use super::{Error, Fingerprint, MAX_TOKEN_BYTES, Request};
use crate::base::ticket::ResumeTicket;
use crate::base::time::check_pause;
use crate::transport::quic::Trust;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const DEFAULT_MAX_PAUSE: Duration = Duration::from_secs(300);

/// A connection's settings. [`Connection::open`](crate::quic::Connection::open) checks them, and takes a
/// [`Fingerprint`] or a [`Trust`] in their place for the defaults.
#[derive(Clone)]
#[must_use]
pub struct ConnectionConfig {
    pub(crate) trust: Trust,
    token: Vec<u8>,
    ticket: Option<ResumeTicket>,
    pub(crate) server_name: Option<String>,
    pub(crate) timeout: Duration,
    pub(crate) max_pause: Duration,
}

impl ConnectionConfig {
    /// The default settings, with a [`Fingerprint`] or another [`Trust`].
    pub fn new(trust: impl Into<Trust>) -> Self {
        Self {
            trust: trust.into(),
            token: Vec::new(),
            ticket: None,
            server_name: None,
            timeout: DEFAULT_TIMEOUT,
            max_pause: DEFAULT_MAX_PAUSE,
        }
    }

    /// What the server's game sees in the `JoinRequest`: up to 8,192 bytes,
    /// and none unless set. It is sent only to a server that has been verified.
    pub fn token(mut self, token: impl AsRef<[u8]>) -> Self {
        self.token = token.as_ref().to_vec();
        self
    }

    /// Resumes with a [ticket](crate::Client::resume_ticket) from this server that the game has
    /// kept, as across a crash. If it is no longer good, the client asks to join as a new player.
    pub fn resume(mut self, ticket: impl Into<Option<ResumeTicket>>) -> Self {
        self.ticket = ticket.into();
        self
    }

    /// The name that the server's certificate must have: the host of the address unless set.
    #[cfg(not(target_family = "wasm"))]
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    /// How long joining may take, and the server may be silent: from 1 to 600 seconds, and 10
    /// unless set. For silence, the shorter of the two sides' time-outs applies to both.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long the server's game may go without a tick while its network thread still answers,
    /// as when it loads a level: up to 30 minutes, and 5 unless set. The client's own time-out
    /// applies if that is longer.
    pub fn max_pause(mut self, pause: Duration) -> Self {
        self.max_pause = pause;
        self
    }

    /// A `ticket` replaces that of the settings.
    pub(crate) fn request(&self, ticket: Option<ResumeTicket>) -> Request {
        Request { token: self.token.clone(), ticket: ticket.or(self.ticket) }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        check_pause(self.max_pause)?;
        check_range("the token's length", self.token.len() as f64, 0.0, MAX_TOKEN_BYTES as f64)?;
        check_timeout(self.timeout)
    }
}

impl From<Trust> for ConnectionConfig {
    fn from(trust: Trust) -> Self {
        Self::new(trust)
    }
}

impl From<Fingerprint> for ConnectionConfig {
    fn from(fingerprint: Fingerprint) -> Self {
        Self::new(fingerprint)
    }
}

/// Leaves out the token, which may be a secret.
impl fmt::Debug for ConnectionConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ConnectionConfig");
        fields.field("server_name", &self.server_name).field("timeout", &self.timeout);
        fields.finish_non_exhaustive()
    }
}

pub(crate) fn check_timeout(timeout: Duration) -> Result<(), Error> {
    check_range("the time-out in seconds", timeout.as_secs_f64(), 1.0, 600.0)
}

pub(crate) fn check_range(
    setting: &'static str,
    value: f64,
    min: f64,
    max: f64,
) -> Result<(), Error> {
    Ok(crate::base::error::Error::check_range(setting, value, min, max)?)
}

/// The host of a `host:port` or an `[IPv6]:port`.
pub(crate) fn host_of(address: &str) -> Result<String, Error> {
    match (address.parse::<SocketAddr>(), address.rsplit_once(':')) {
        (Ok(address), _) => Ok(address.ip().to_string()),
        (_, Some((host, port))) if port.parse::<u16>().is_ok() && !host.contains([':', '/']) => {
            Ok(host.to_owned())
        }
        _ => Err(Error::address(address, "write `host:port` or `[IPv6]:port`")),
    }
}
