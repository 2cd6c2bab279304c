//! What each connection should have, what it has, and so what it is owed.
//!
//! A connection has a [`View`] of each block that concerns it, in which a set of objects is a `u64`.
//! Most copies are *steady*: each of their changes was sent in its own tick, and any that was lost
//! was followed by another at once. They need no records, and an acknowledgement costs nothing for
//! them. Only the exceptions are *tracked*, in the view's [`Backlog`], until they are steady again.
//!
//! It promises that a tick is only called held if the client has decoded and kept that state, and it
//! records nothing that the connection may not see. `fan_out` tells it what the world has done,
//! `send` what has been sent, and `connection` what has been acknowledged.

mod ack_history;
mod backlog;
mod baselines;
mod in_flight;
mod names;
mod subscribers;
mod view;
mod views;

pub(crate) use backlog::{Backlog, Ending, Stages};
pub(crate) use baselines::Baselines;
pub(crate) use in_flight::{Fate, InFlightObjects, SentItem, SentPackets, SentUpdate, Traffic};
pub(crate) use names::{NameState, SentNames};
pub(crate) use subscribers::Subscriptions;
pub(crate) use view::View;
pub(crate) use views::{LargeUpdate, Tracked, Views};
