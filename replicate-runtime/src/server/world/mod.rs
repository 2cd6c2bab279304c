//! The server's objects, and the shadow that they are compared with once a tick.

mod access;
mod arrays;
mod batch;
mod birth;
mod block;
mod delegation;
mod details;
mod family;
mod initial_only;
mod listed;
mod motion;
mod oversized;
mod ownership;
mod pace;
mod preview;
mod shadow;
mod stamps;
mod sweep;
mod tick_meter;
mod world;

pub(crate) use access::{Access, Audience};
pub(crate) use birth::SpawnState;
pub(crate) use block::{Block, BlockChanges};
pub(crate) use initial_only::InitialOnly;
pub(crate) use motion::TimedWrite;
pub(crate) use ownership::Owner;
pub(crate) use world::{Point, World};
