//! What the server and its clients both keep of each replicated type.
//!
//! A [`Table`] holds one type's objects in three forms:
//!
//! - [`Values`] has the game's own structs, the *live values*. [`Store`] reaches them without
//!   knowing their type.
//! - [`History`] has recent versions in wire form, as rows of words. Deltas are made from these
//!   rows and applied to them.
//! - A [`Mirror`] has the wire form of one fast array, which takes no room in a row.
//!
//! The store promises that a linked row stays readable until it falls behind the history's horizon.
//! It knows nothing of connections or packets. Its callers, the server's world and the client's
//! replica, choose each object's *place* in the table and remember each object's newest row.

mod array;
mod history;
mod image;
mod sweep_budget;
mod table;
mod values;

pub(crate) use array::{Change, Log, Mirror, PreRemoval, Scanner};
pub(crate) use history::History;
pub(crate) use image::{Changes, Delta, Image, Live, Value, Words, changed};
pub(crate) use sweep_budget::SweepBudget;
pub(crate) use table::Table;
pub(crate) use values::{Factory, Store, Values};
