//! What each connection should have, what it has, and so what it is owed.
//!
//! Most copies are *steady*: each of their changes was sent in its own tick, and none is known to
//! be overtaken or lost. They are held at every tick that the client has acknowledged, so they need
//! no records, and an acknowledgement costs nothing for them. Only the exceptions are tracked, in
//! a backlog, until they are steady again.

mod backlog;
mod inbox;
mod ledger;
mod view;
mod views;
mod watchers;

pub(crate) use backlog::{Backlog, Ending};
pub(crate) use inbox::Entry as InboxEntry;
pub(crate) use ledger::Bases;
pub(crate) use view::View;
pub(crate) use views::{Bulky, Tracked, Views};
pub(crate) use watchers::Watchers;
