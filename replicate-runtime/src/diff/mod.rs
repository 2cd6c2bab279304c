//! The server's objects, and the shadow that they are compared with once a tick.

mod access;
mod arrays;
mod batch;
mod birth;
mod block;
mod delegation;
mod details;
mod family;
mod listed;
mod motion;
mod oversized;
mod ownership;
mod pace;
mod preview;
mod seal;
mod shadow;
mod stamps;
mod sweep;
mod world;

pub(crate) use access::{Access, Audience};
pub(crate) use arrays::PreRemoval;
pub(crate) use birth::Birth;
pub(crate) use block::{Block, News};
pub(crate) use family::{MAX_DEPTH, MAX_SUBOBJECTS};
pub(crate) use motion::TimedWrite;
pub(crate) use ownership::Owner;
pub(crate) use pace::Pace;
pub(crate) use seal::Seal;
pub(crate) use world::World;
