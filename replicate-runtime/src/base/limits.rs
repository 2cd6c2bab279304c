//! The limits that more than one layer enforces.

use super::error::Error;

/// Once a client's message of writes has this many bytes, the next object starts a new message.
pub(crate) const MAX_BATCH_BYTES: usize = 4096;
/// The default of `call_queue_bytes`: how much a sender may queue for one peer.
pub(crate) const DEFAULT_QUEUE_BYTES: usize = 1 << 20;

pub(crate) fn check_queue_bytes(bytes: usize) -> Result<(), Error> {
    Error::check_range("`call_queue_bytes`", bytes as f64, 1024.0, f64::from(1 << 28))
}

/// The most requests to one peer that can wait for their responses.
pub(crate) const MAX_OPEN_REQUESTS: usize = 1024;

/// How deep subobjects can nest.
pub(crate) const MAX_DEPTH: usize = 32;
/// The most subobjects under one root.
pub(crate) const MAX_SUBOBJECTS: usize = 4096;
/// The most levels that are open at once.
pub(crate) const MAX_LEVELS: usize = 1 << 16;
/// The most bytes of a level's name.
pub(crate) const MAX_LEVEL_NAME_LEN: usize = 1024;

/// The smallest packet size. Every control message and name fits in it.
pub(crate) const MIN_PACKET_SIZE: usize = 256;
/// The largest packet size: what a UDP datagram holds.
pub(crate) const MAX_PACKET_SIZE: usize = 65_507;
/// The most ticks of history that a server can ask its clients to keep.
pub(crate) const MAX_HISTORY_TICKS: u64 = 1024;
/// The most that a client's inputs for one tick may weigh. An input weighs its words, and one more.
pub(crate) const MAX_FRAME_WEIGHT: usize = 2048;
/// The most presses that wait for a tick, for one object on one peer.
pub(crate) const MAX_WAITING_PRESSES: usize = 1024;
/// An upper bound on the bytes of a client's message about its mispredictions.
pub(crate) const MAX_MISPREDICTIONS_BYTES: usize = 2048;

pub(crate) fn check_packet_size(bytes: usize) -> Result<(), Error> {
    Error::check_range(
        "the packet size",
        bytes as f64,
        MIN_PACKET_SIZE as f64,
        MAX_PACKET_SIZE as f64,
    )
}
