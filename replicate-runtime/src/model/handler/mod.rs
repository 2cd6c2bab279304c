//! Calling a type's handlers and hooks.

mod context;
mod dispatch;
mod items;

pub use context::{Context, Role};
pub(crate) use context::{GameValues, Trigger};
pub use dispatch::Dispatch;
pub(crate) use dispatch::{Stage, Survey};
pub(crate) use items::ItemChanges;
