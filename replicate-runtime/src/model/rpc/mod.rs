//! What an RPC is.

mod declare;
mod handler;

pub use declare::{
    CallToClients, CallToServer, Destination, MessageToClients, MessageToServer, Rpc, RpcSpec,
};
pub(crate) use handler::{Arguments, RpcVtable};
pub use handler::{CallContext, Callee};
