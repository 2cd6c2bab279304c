//! The events and warnings that tell the game what has happened, and the queue in which they wait.
//!
//! The server and the client each own one [`EventQueue`]. They push into it, and the game drains
//! it. The queue keeps its events in order, stays bounded if it is never drained, and never drops a
//! reliable call or a response.

mod kinds;
mod queue;
mod response;
mod warning;

pub use kinds::{
    Call, ClientEvent, DespawnReason, DespawnedValue, DroppedCalls, EventObject, Fields,
    ServerEvent,
};
pub(crate) use queue::{ChangeTicket, EventQueue, Queued};
pub(crate) use response::{Origin, ReturnAddress, SentRequest};
pub use response::{Responder, Response};
pub(crate) use warning::OverflowWarnings;
pub use warning::Warning;
