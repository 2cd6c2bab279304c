//! Building packets from runs of updates that all connections share.

mod encode;
mod outbox;
mod packer;
mod runs;

pub(crate) use outbox::Outbox;
pub(crate) use packer::Packer;
pub(crate) use runs::Runs;
