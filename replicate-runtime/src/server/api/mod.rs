//! The calls of `Server`, by topic.

mod bandwidth;
mod connections;
mod ended;
mod explain;
mod graph;
mod keys;
mod objects;
mod pauses;
mod relevancy;
mod subobjects;
mod teleport;
mod viewers;
mod visibility;
mod wraps;

pub(crate) use ended::Ended;
pub use explain::{Delivery, Explanation, PropertyExplanation};
