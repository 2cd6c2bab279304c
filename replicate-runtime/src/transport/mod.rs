//! Carries packets between a server and its clients.

pub(crate) mod local;
#[cfg(feature = "quic")]
pub mod quic;
pub mod sim;
