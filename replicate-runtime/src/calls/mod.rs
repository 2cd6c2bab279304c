//! RPCs and messages: what they are, and what the server and its clients both do with them.
//!
//! `server::calls` and `client::calls` send them, `deliver::channel` carries them, and
//! `server::calls::inbound` and `apply::calls` run them.

mod codec;
mod declare;
mod handler;
mod limits;
mod received;

pub(crate) use codec::{
    Arrival, Codec, Target, key_letter, key_refusal, read_key, read_key_refusal,
};
pub use declare::{
    CallToClients, CallToServer, Destination, MessageToClients, MessageToServer, Rpc, RpcSpec,
};
pub(crate) use handler::Glue;
pub use handler::{CallContext, Callee};
pub use received::{Call, DroppedCalls};

/// The weight of the letters that a sender queues for one peer, unless it is set.
pub(crate) const DEFAULT_QUEUE_BYTES: usize = 1 << 20;

pub(crate) fn check_queue_bytes(bytes: usize) -> Result<(), crate::Error> {
    crate::Error::check_range("`call_queue_bytes`", bytes as f64, 1024.0, f64::from(1 << 28))
}
