//! Carries a client's packets from a page, over WebTransport. It needs the feature `web`.
//!
//! This is the module `quic` on wasm32. Its [`Connection`] has the methods of the native one, so a
//! game's loop is the same code. The server is a native `Listener`, with that feature too.

// `connection` is a thin front over `transport::join`, and `link` is what that drives. `session` runs
// in the browser's event loop, in place of a network thread. `bindings` declares the JavaScript.

mod bindings;
mod connection;
mod link;
mod session;
mod trust;

pub use connection::Connection;
pub use link::Stats;
pub use trust::Trust;

pub use super::join::config::ConnectionConfig;
pub use super::join::{Error, Fingerprint};
