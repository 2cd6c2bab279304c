//! Telling the game what happened: handlers, hooks, events and warnings.

mod context;
mod dispatch;
mod event;
mod items;
mod queue;
mod warning;

pub use context::{Context, Role};
pub(crate) use context::{GameValues, Occasion};
pub use dispatch::Dispatch;
pub(crate) use dispatch::{Stage, Survey};
pub use event::{ClientEvent, DespawnReason, DespawnedValue, EventObject, Fields, ServerEvent};
pub(crate) use items::ItemNews;
pub(crate) use queue::{ChangeTicket, EventQueue, Queued};
pub(crate) use warning::Warned;
pub use warning::{Bound, Warning};
