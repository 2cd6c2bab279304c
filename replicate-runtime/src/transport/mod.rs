//! Carries packets between a server and its clients.
//!
//! | Module | Carries packets |
//! |---|---|
//! | `local` | Within one process |
//! | `sim` | Over simulated links, on a virtual clock |
//! | `quic` | Over a network. Its logic that is not about QUIC is in `join`, which does no I/O. |
//! | `browser` | From a page, over WebTransport. On wasm32 it takes the place and the name of `quic`. |
//!
//! Games call this layer, and no other layer imports it. A transport treats packets as opaque,
//! except to recognize the one that closes a connection. It drives `Server` and `Client` through
//! their public methods, plus a few private ones to finish a close without the game's loop, to
//! waive the local player's time-out, and to start the simulator's counters near a wrap.

#[cfg(feature = "quic")]
#[cfg_attr(target_family = "wasm", allow(dead_code, reason = "a page has no listener"))]
mod join;
pub(crate) mod local;
#[cfg(feature = "quic")]
#[cfg_attr(target_family = "wasm", path = "browser/mod.rs")]
pub mod quic;
pub mod sim;

#[cfg(all(target_family = "wasm", feature = "quic", not(feature = "web")))]
compile_error!("a browser has no UDP: turn on replicate-runtime's feature `web`, for WebTransport");
