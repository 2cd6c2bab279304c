//! Building packets from runs of updates that all connections share.

mod clan;
mod cohort;
mod edition;
mod encode;
mod news;
mod outbox;
mod packer;
mod plain;
mod prepare;
mod ration;
mod runs;
mod singles;
mod snapshot;
mod stand_in;
mod standalone;
mod tally;

pub(crate) use cohort::Footing;
pub(crate) use outbox::{Allowance, Outbox};
pub(crate) use packer::{Packer, Workspace};
pub(crate) use stand_in::StandIn;
pub(crate) use standalone::Standalone;
pub(crate) use tally::Tally;
