//! The words that every other layer uses.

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
pub(crate) mod time;
pub(crate) mod update_rate;
