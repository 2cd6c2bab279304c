//! The settings of a listener and of a connection.

use std::fmt;
use std::time::Duration;

use super::trust::Trust;
use crate::base::ticket::ResumeTicket;
use crate::base::time::check_pause;
use crate::transport::join::{Error, Fingerprint, MAX_TOKEN_BYTES};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_MAX_PAUSE: Duration = Duration::from_secs(300);

/// A listener's settings. [`Listener::with_config`](super::Listener::with_config) checks them.
#[derive(Clone, Debug)]
#[must_use]
pub struct ListenerConfig {
    pub(super) max_connections: usize,
    pub(super) timeout: Duration,
    pub(super) max_pause: Duration,
}

impl Default for ListenerConfig {
    fn default() -> Self {
        Self { max_connections: 1024, timeout: DEFAULT_TIMEOUT, max_pause: DEFAULT_MAX_PAUSE }
    }
}

impl ListenerConfig {
    /// The most clients, counting those whose requests await the game's answer: from 1 to 65,536,
    /// and 1,024 unless set.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.max_connections = count;
        self
    }

    /// How long a client may be silent, or take to ask to join: from 1 to 600 seconds, and 10
    /// unless set. For silence, the shorter of the two sides' time-outs applies to both.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long a client's game may go without an update while its network thread still answers,
    /// as when it loads a level: up to 30 minutes, and 5 unless set. The server's own time-out
    /// applies if that is longer.
    pub fn max_pause(mut self, pause: Duration) -> Self {
        self.max_pause = pause;
        self
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_pause(self.max_pause)?;
        check_range("`max_connections`", self.max_connections as f64, 1.0, 65_536.0)?;
        check_timeout(self.timeout)
    }
}

/// A connection's settings. [`Connection::open`](super::Connection::open) checks them, and takes a
/// [`Fingerprint`] or a [`Trust`] in their place for the defaults.
#[derive(Clone)]
#[must_use]
pub struct ConnectionConfig {
    pub(super) trust: Trust,
    pub(super) token: Vec<u8>,
    pub(super) ticket: Option<ResumeTicket>,
    pub(super) server_name: Option<String>,
    pub(super) timeout: Duration,
    pub(super) max_pause: Duration,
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

    /// What the server's game sees in the [`JoinRequest`](super::JoinRequest): up to 8,192 bytes,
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

    pub(super) fn check(&self) -> Result<(), Error> {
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

fn check_timeout(timeout: Duration) -> Result<(), Error> {
    check_range("the time-out in seconds", timeout.as_secs_f64(), 1.0, 600.0)
}

fn check_range(setting: &'static str, value: f64, min: f64, max: f64) -> Result<(), Error> {
    Ok(crate::base::error::Error::check_range(setting, value, min, max)?)
}
