//! The intervals that both ends of a connection keep.

use std::time::Duration;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
/// The longest that an open connection stays silent.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// How often a client repeats its part of the handshake.
pub(crate) const HANDSHAKE_RETRY: Duration = Duration::from_millis(100);
/// How long a new connection outlasts a goodbye that may be from an earlier attempt.
pub(crate) const SECOND_HELLO_WAIT: Duration = Duration::from_secs(3);
/// How many times a peer says that it has closed. If all are lost, the other times out.
pub(crate) const CLOSE_REPEATS: u32 = 8;

/// Checks that a time-out outlasts a few lost keep-alives.
pub(crate) fn check_timeout(timeout: Duration) -> Result<(), crate::Error> {
    let min = 3.0 * KEEP_ALIVE.as_secs_f64();
    crate::Error::check_range("the time-out in seconds", timeout.as_secs_f64(), min, 600.0)
}
