//! What a peer keeps of each fast array, in wire form.

mod log;
mod mirror;
mod pre_removal;
mod scan;

pub(crate) use log::{Change, Log};
pub(crate) use mirror::{Mirror, Mirrors};
pub(crate) use pre_removal::PreRemoval;
pub(crate) use scan::Scanner;
