//! RPCs, messages and requests for keys, through the public API.

mod after_state;
mod arguments;
mod bad_input;
mod declaring;
mod delivery;
mod disconnecting;
mod families;
mod keys;
mod limits;
mod messages;
mod open_calls;
mod order;
mod stand_ins;
mod support;
mod to_server;
mod undrained;
