//! Telling the game what happened: handlers, hooks, events and warnings.

mod context;
mod dispatch;
mod warning;

pub use context::{Context, Role};
pub(crate) use context::{GameValues, Occasion};
pub use dispatch::Dispatch;
pub(crate) use dispatch::Stage;
pub use warning::{Bound, Warning};
