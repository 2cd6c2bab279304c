//! Getting packets to a client: the handshake, acknowledgements, loss, large updates and calls.

pub(crate) mod authority;
pub(crate) mod budget;
pub(crate) mod channel;
pub(crate) mod round_trip;
pub(crate) mod rpc;
pub(crate) mod wire;
