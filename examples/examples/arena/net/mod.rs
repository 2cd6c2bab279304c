//! The game over QUIC, in real time.

pub mod demo;
mod guest;
mod host;
pub mod join;
mod pace;
pub mod serve;
mod ticket;

pub use ticket::parse_name;
