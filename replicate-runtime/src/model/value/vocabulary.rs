use std::any::TypeId;
use std::sync::Arc;

use super::names::Names;

/// The limit on the parts of a property or call that declare no bound, in bytes of wire form.
pub(crate) const MAX_VALUE_BYTES: usize = 16 << 20;
pub(crate) const MAX_VALUE_WORDS: usize = MAX_VALUE_BYTES / 4;

/// What a schema says of the fields that declare no bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Defaults {
    pub array_size: Option<usize>,
    pub max_len: Option<usize>,
    /// Takes the place of [`MAX_VALUE_BYTES`] in what clients send.
    pub client_limit: usize,
}

/// What wire form means on one peer.
#[doc(hidden)]
pub struct Vocabulary {
    pub(crate) defaults: Defaults,
    /// The registered types, in schema order.
    pub(crate) types: Arc<[TypeId]>,
    pub(crate) names: Names,
}
