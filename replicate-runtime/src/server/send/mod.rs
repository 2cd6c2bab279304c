//! Builds each connection's packets.
//!
//! It owns the tick's *runs*: updates that are encoded once, and copied into the packets of every
//! connection that can use them. `connection` calls [`Packer::pack`] once a tick for each client:
//!
//! 1. `owed` lists the objects that the client lacks, with their families.
//! 2. `packer` takes them in turn. If a budget has no room for all, `priority` chooses.
//! 3. `sections` plans them: `batch` finds what each update can start from, and `runs` has `encode`
//!    write it, once.
//! 4. `sections` then copies the bits to the `outbox`, and tells `tracking` what was sent.
//!
//! A family whose updates must be applied in order goes through `ordered`. An update that is larger
//! than a packet becomes a `snapshot` on the reliable `stream`.
//!
//! It promises that a family is whole at one tick whichever packets arrive, and that a connection's
//! bytes do not depend on which other connections were packed before it, or on which thread.

mod batch;
mod encode;
mod ordered;
mod outbox;
mod owed;
mod packer;
mod placed;
mod priority;
mod runs;
mod sections;
mod snapshot;
mod stand_in;
mod stream;
mod tally;

pub(crate) use batch::TickBaselines;
pub(crate) use encode::{EncodeKey, Encoder, Start};
pub(crate) use outbox::{Allowance, Outbox};
pub(crate) use packer::{Budgeted, Packer, Workspace};
pub(crate) use snapshot::SnapshotWriter;
pub(crate) use stand_in::StandIn;
pub(crate) use stream::{Snapshot, Stream};
pub(crate) use tally::Tally;
