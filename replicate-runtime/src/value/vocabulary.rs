use std::any::TypeId;
use std::sync::Arc;

use super::Names;

/// The bounds of fields that state none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Defaults {
    pub array_size: usize,
    pub max_len: usize,
}

/// What wire form means on one peer.
#[doc(hidden)]
pub struct Vocabulary {
    pub(crate) defaults: Defaults,
    /// The registered types, in schema order.
    pub(crate) types: Arc<[TypeId]>,
    pub(crate) names: Names,
}
