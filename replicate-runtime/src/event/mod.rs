//! Telling the game what happened: handlers, hooks, events and warnings.

mod call;
mod kinds;
mod queue;
mod warning;

pub use call::{Call, DroppedCalls};
pub use kinds::{ClientEvent, DespawnReason, DespawnedValue, EventObject, Fields, ServerEvent};
pub(crate) use queue::{ChangeTicket, EventQueue, Queued};
pub(crate) use warning::OverflowWarnings;
pub use warning::Warning;
