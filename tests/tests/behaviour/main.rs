//! What the library promises at run time, through its public interface.

mod access;
mod bounds;
mod conditions;
mod connections;
mod copy_modes;
mod delivery;
mod diffs;
mod events;
mod fast_arrays;
mod handshake;
mod hooks;
mod item_callbacks;
mod lifetime;
mod limits;
mod on_rep;
mod ownership;
mod profiler;
mod quaternions;
mod references;
mod rig;
mod schema;
mod simulator;
mod size;
mod support;
mod transports;
mod types;
