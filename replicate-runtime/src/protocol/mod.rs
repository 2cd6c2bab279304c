//! What a server and its clients share in order to talk to each other.
//!
//! | Module | Owns |
//! |---|---|
//! | `wire` | The bits of every packet and message |
//! | `channel` | Reliable and unreliable messages: fragments, receipts and resends |
//! | `rpc` | A call as a message, and running a call that has arrived |
//! | `requests` | The requests that wait for their responses |
//! | `authority` | The property values in the messages about objects that clients write |
//! | `level` | A level's placed objects, which both sides load and sort alike |
//! | `budget`, `round_trip` | The bytes that a connection may be sent, and its round-trip time |
//!
//! `server` and `client` call this layer, which keeps no objects and does no I/O. Every reader
//! treats its input as hostile: bad bytes give an error, and never a panic or an unbounded
//! allocation.

pub(crate) mod authority;
pub(crate) mod budget;
pub(crate) mod channel;
pub(crate) mod level;
pub(crate) mod requests;
pub(crate) mod round_trip;
pub(crate) mod rpc;
pub(crate) mod wire;
