//! What the derive accepts, and what its descriptors say.

#![deny(warnings)]

mod descriptors;
mod handlers;
pub mod hygiene;
mod keys;
mod placement;
mod shapes;
mod support;

pub use replicate_runtime as engine;
