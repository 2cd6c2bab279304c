//! The public methods of [`Client`](super::Client), by topic.
//!
//! They check their arguments and call the client's parts. No state lives here.

mod authority;
mod connection;
mod frames;
mod levels;
mod objects;
mod predict;
mod requests;
mod rpc;
