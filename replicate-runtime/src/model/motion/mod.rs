//! How values are blended between two versions.

mod body;
mod interpolate;
mod parts;
mod sampling;

pub use body::Body;
pub(crate) use body::{Vector, add, dot, length, turn_between, turned};
pub use interpolate::{Angles, Interpolate, Slerp};
pub use parts::{BodyPart, BodyReader, role};
pub(crate) use sampling::Between;
pub use sampling::{Sampling, Version};
