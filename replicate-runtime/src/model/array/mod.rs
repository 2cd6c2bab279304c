//! Fast arrays: lists of which only the changes are sent.
//!
//! The game holds a [`FastArray`], which records its own [`Edits`]. The array takes no words in its
//! object's row. Instead each peer keeps a *mirror* of it in `store`: the newest [`Items`] in wire
//! form. Every change to a mirror, or from the network to a live array, is a [`Patch`].
//!
//! A [`FastMap`] is a fast array of entries, with an index by key that only the game's side has.
//!
//! An item keeps its id wherever it moves, and an array never gives an id out twice. `store` and
//! the client's replica reach a live array through [`LiveArray`].

mod edits;
mod fast_array;
mod fast_map;
mod items;
mod order;
mod patch;

pub(crate) use edits::{Edits, MirrorLink};
pub use fast_array::{ArrayField, ArrayRef, FastArray, ItemId, ItemIter};
pub(crate) use fast_array::{LiveArray, clone_keeping_arrays};
pub use fast_map::FastMap;
pub(crate) use items::Items;
pub(crate) use patch::{ItemMatch, Patch};
