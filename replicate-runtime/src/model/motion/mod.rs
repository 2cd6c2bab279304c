//! How values are blended between two versions of a copy.
//!
//! This module has the arithmetic, and keeps no state. The client's smoothing chooses the versions
//! and builds a [`Sampling`], from which generated code computes each smoothed field.

mod body;
mod interpolate;
mod sampling;

pub use body::{Body, BodyPart, BodyReader, blend_part, role};
pub(crate) use body::{Vector, add, dot, length, turn_between, turned};
pub use interpolate::{Angles, Interpolate, Slerp};
pub(crate) use sampling::Between;
pub use sampling::{Sampling, Version};
