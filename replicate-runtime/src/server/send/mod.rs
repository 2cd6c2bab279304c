//! Building packets from runs of updates that all connections share.

mod batch;
mod encode;
mod family;
mod news;
mod outbox;
mod packer;
mod packet_cache;
mod plain;
mod prepare;
mod priority;
mod runs;
mod singles;
mod snapshot;
mod stand_in;
mod standalone;
mod stream;
mod tally;

pub(crate) use batch::TickBaselines;
pub(crate) use outbox::{Allowance, Outbox};
pub(crate) use packer::{Packer, Workspace};
pub(crate) use stand_in::StandIn;
pub(crate) use standalone::Standalone;
pub(crate) use stream::{Snapshot, Stream};
pub(crate) use tally::Tally;
