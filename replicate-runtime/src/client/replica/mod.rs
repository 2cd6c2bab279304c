//! The client's copies, and how packets change them.
//!
//! A packet is first decoded and checked whole, which changes nothing. Only then is it applied.

mod arrays;
mod calls;
mod commit;
mod copies;
mod decode;
mod interest;
mod lifetime;
mod reassembly;
mod references;
mod routine;
mod smoothing;
mod stand_in;
mod written;

pub(crate) use copies::Copies;
pub use copies::ReceiveHook;
pub(crate) use decode::Batch;
pub(crate) use reassembly::{BrokenStream, Reassembly};
