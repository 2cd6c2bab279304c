//! RPCs, messages and requests for keys, through the public API.

mod bad_input;
mod declaring;
mod delivery;
mod families;
mod keys;
mod limits;
mod messages;
mod order;
mod support;
mod to_server;
