//! The smallest building blocks: ids, masks, conditions, limits, time-outs and errors.
//!
//! This layer holds no state of a peer and imports nothing else of the crate. Every other layer
//! uses it.

pub(crate) mod columns;
pub(crate) mod condition;
pub(crate) mod error;
pub(crate) mod hash;
pub(crate) mod id;
pub(crate) mod limits;
pub(crate) mod local_pool;
pub(crate) mod mask;
pub(crate) mod pairs;
pub(crate) mod prefetch;
pub(crate) mod progress;
pub(crate) mod sort;
pub(crate) mod ticket;
pub(crate) mod time;
pub(crate) mod update_rate;
