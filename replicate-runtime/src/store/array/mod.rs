//! What a peer keeps of each fast array, in wire form.
//!
//! A [`Mirror`] has the array's newest items. On the peer that writes the array, a [`Scanner`]
//! turns the game's edits into a patch to the mirror, and a [`Log`] records which items each patch
//! changed. The encoder reads the mirror and the log to bring a reader up to date from any tick.

mod log;
mod mirror;
mod pre_removal;
mod scan;

pub(crate) use log::{Change, Log};
pub(crate) use mirror::{Mirror, Mirrors};
pub(crate) use pre_removal::PreRemoval;
pub(crate) use scan::Scanner;
