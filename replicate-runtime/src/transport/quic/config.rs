//! The settings of a listener.

use std::time::Duration;

use crate::base::time::check_pause;
use crate::transport::join::Error;
use crate::transport::join::config::{
    DEFAULT_MAX_PAUSE, DEFAULT_TIMEOUT, check_range, check_timeout,
};

/// A listener's settings. [`Listener::with_config`](super::Listener::with_config) checks them.
#[derive(Clone, Debug)]
#[must_use]
pub struct ListenerConfig {
    pub(super) max_connections: usize,
    pub(super) timeout: Duration,
    pub(super) max_pause: Duration,
    #[cfg(feature = "web")]
    pub(super) web: super::web::WebConfig,
}

impl Default for ListenerConfig {
    fn default() -> Self {
        Self {
            max_connections: 1024,
            timeout: DEFAULT_TIMEOUT,
            max_pause: DEFAULT_MAX_PAUSE,
            #[cfg(feature = "web")]
            web: Default::default(),
        }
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
