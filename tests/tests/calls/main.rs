//! RPCs, messages and requests for keys, through the public API.

mod delivery;
mod messages;
mod order;
mod support;
mod to_server;
