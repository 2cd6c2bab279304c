//! What each connection should have, what it has, and so what it is owed.
//!
//! Most copies are *steady*: each of their changes was sent in its own tick, and none is known to
//! be overtaken or lost. They are held at every tick that the client has acknowledged, so they need
//! no records, and an acknowledgement costs nothing for them. Only the exceptions are tracked, in
//! a backlog, until they are steady again.

mod ack_history;
mod backlog;
mod in_flight;
mod inbox;
mod names;
mod subscribers;
mod view;
mod views;

pub(crate) use ack_history::Baselines;
pub(crate) use backlog::{Backlog, Ending};
pub(crate) use in_flight::{Fate, SentItem, SentPackets, SentUpdate, Traffic};
pub(crate) use inbox::Entry;
pub(crate) use names::{NameState, SentNames};
pub(crate) use subscribers::Subscriptions;
pub(crate) use view::View;
pub(crate) use views::{Bulky, Tracked, Views};
