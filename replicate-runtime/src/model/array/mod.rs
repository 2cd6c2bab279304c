//! Fast arrays.
//!
//! An array takes no words in its object's row. Each peer keeps one [`Mirror`] of it instead: its
//! newest items in wire form. Everything that changes a mirror or a live array is a [`Patch`].
//! The writer's mirror also has a [`Log`], from which it tells a reader what has happened since
//! a tick, in a way that suits any state which the reader has reached since.

mod edits;
mod fast_array;
mod items;
mod live;
mod order;
mod patch;
mod traits;

pub(crate) use edits::{Edits, MirrorLink};
pub use fast_array::{FastArray, ItemId};
pub(crate) use items::Items;
pub use live::{ArrayField, ArrayRef};
pub(crate) use live::{LiveArray, clone_keeping_arrays};
pub(crate) use patch::{ItemMatch, Patch};
pub use traits::ItemIter;
