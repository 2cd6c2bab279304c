//! The unit that a channel delivers.

use std::sync::Arc;

use super::fragment::{FRAGMENT_BYTES, FRAGMENT_WINDOW, Label, Topic};

/// A message of any length, whose bytes its recipients share.
#[derive(Clone)]
pub(crate) struct Message {
    pub label: Label,
    pub bytes: Arc<[u8]>,
    pub reliable: bool,
}

impl Message {
    pub const MAX_UNRELIABLE_BYTES: usize = FRAGMENT_BYTES * FRAGMENT_WINDOW as usize;
    /// About what a queue spends on a message besides its bytes.
    pub(crate) const OVERHEAD: usize = 64;

    pub fn new(topic: Topic, bytes: &[u8], reliable: bool) -> Self {
        Self { label: Label { topic, tick: 0 }, bytes: bytes.into(), reliable }
    }

    /// What it counts towards the limit of a queue.
    pub fn weight(&self) -> usize {
        Self::weight_of(self.bytes.len())
    }

    pub fn weight_of(len: usize) -> usize {
        len + Self::OVERHEAD
    }

    pub(crate) fn stand_in_weight(&self) -> usize {
        if self.label.topic == Topic::StandIn { self.weight() } else { 0 }
    }

    pub(crate) fn pieces(&self) -> usize {
        self.bytes.len().div_ceil(FRAGMENT_BYTES).max(1)
    }

    pub(crate) fn piece(&self, index: usize) -> &[u8] {
        self.bytes.chunks(FRAGMENT_BYTES).nth(index).unwrap_or_default()
    }
}
