//! The game that is played: its replicated types, their properties and their calls.

#[macro_use]
pub mod objects;

pub mod calls;
pub mod stepping;
pub mod values;
