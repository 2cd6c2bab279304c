//! Carries packets between a server and its clients.
//!
//! | Module | Carries packets |
//! |---|---|
//! | `local` | Within one process |
//! | `sim` | Over simulated links, on a virtual clock |
//! | `quic` | Over a network. Its logic that is not about QUIC is in `join`, which does no I/O. |
//!
//! Games call this layer, and no other layer imports it. A transport treats packets as opaque,
//! except to recognize the one that closes a connection. It drives `Server` and `Client` through
//! their public methods, plus a few private ones to finish a close without the game's loop, to
//! waive the local player's time-out, and to start the simulator's counters near a wrap.

#[cfg(feature = "quic")]
mod join;
pub(crate) mod local;
#[cfg(feature = "quic")]
pub mod quic;
pub mod sim;
