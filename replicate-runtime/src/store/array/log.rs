//! Which items of an array changed at each tick. It holds no values: the newest ones are sent.

use std::collections::VecDeque;

use crate::base::prefetch::prefetch;
use crate::model::array::{ItemId, Patch};
use crate::model::layout::ArrayLayout;

/// Entries from before the horizon are kept while the log is no longer than the array and this
/// many. Past that, the whole array costs about as much to send.
const SLACK: usize = 64;

/// What has happened to an item: a set of its members, and the flags above those.
#[derive(Clone, Copy, Default)]
pub(crate) struct Change {
    pub id: ItemId,
    pub what: u64,
}

impl Change {
    pub const ADDED: u64 = 1 << ArrayLayout::MEMBER_BITS;
    pub const MOVED: u64 = Self::ADDED << 1;
    pub const REMOVED: u64 = Self::ADDED << 2;
}

#[derive(Default)]
pub(crate) struct Log {
    entries: VecDeque<(u64, Change)>,
    /// It has every change after this tick.
    complete_after: u64,
    /// The tick of the last reset, or 0.
    reset_at: u64,
}

impl Log {
    /// The tick at which the game last replaced the whole array, or 0.
    #[inline]
    pub fn reset_at(&self) -> u64 {
        self.reset_at
    }

    /// Adds a patch that left `len` items. Changes after `horizon` are never dropped.
    #[inline]
    pub fn record(&mut self, patch: &Patch, tick: u64, len: usize, horizon: u64) {
        if patch.reset {
            *self = Self { entries: VecDeque::new(), complete_after: tick, reset_at: tick };
            return;
        }
        if self.entries.capacity() == 0 {
            self.entries.reserve(SLACK);
        }
        let mut note = |id, what| self.entries.push_back((tick, Change { id, what }));
        patch.removed.iter().for_each(|&id| note(id, Change::REMOVED));
        let mut added = patch.added().map(|(id, _)| id).peekable();
        for &(_, id) in &patch.placed {
            note(id, added.next_if_eq(&id).map_or(Change::MOVED, |_| Change::ADDED));
        }
        patch.changed().for_each(|(id, members, _)| note(id, members));
        while self.entries.len() > len + SLACK
            && let Some((dropped, _)) = self.entries.pop_front_if(|entry| entry.0 <= horizon)
        {
            self.complete_after = dropped;
        }
    }

    #[inline]
    pub fn prefetch(&self) {
        self.entries.back().into_iter().for_each(prefetch);
    }

    /// The changes after `tick`, if it still has them all. An item can have several.
    #[inline]
    pub fn since(&self, tick: u64) -> Option<impl ExactSizeIterator<Item = Change>> {
        (tick >= self.complete_after).then(|| {
            let count = self.entries.iter().rev().take_while(|entry| entry.0 > tick).count();
            self.entries.range(self.entries.len() - count..).map(|entry| entry.1)
        })
    }
}
