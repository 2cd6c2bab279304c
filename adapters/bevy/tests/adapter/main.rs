//! The adapter through its public API: apps over simulated links with delay and loss, and over QUIC.

mod entities;
mod game;
mod mistakes;
mod players;
mod rpcs;
mod storm;
mod visibility;
