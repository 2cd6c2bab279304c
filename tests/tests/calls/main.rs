//! RPCs, messages and requests for keys, through the public API.

mod after_state;
mod arguments;
mod bad_input;
mod contexts;
mod declaring;
mod delivery;
mod disconnecting;
mod families;
mod keys;
mod limits;
mod messages;
mod multicasts;
mod open_calls;
mod order;
mod requests;
mod singletons;
mod stand_ins;
mod support;
mod to_server;
mod undrained;
