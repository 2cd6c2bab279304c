//! Which items of an array changed at each tick. The log holds no values, since only the newest
//! values are ever sent.

use std::collections::VecDeque;

use crate::base::prefetch::prefetch;
use crate::model::array::{ItemId, Patch};
use crate::model::layout::ArrayLayout;

/// Entries from before the horizon are kept until the log has this many more entries than the array
/// has items. Past that, the whole array costs about as much to send.
const SLACK: usize = 64;

/// What has happened to an item.
#[derive(Clone, Copy, Default)]
pub(crate) struct Change {
    pub id: ItemId,
    /// A bit for each changed member, and above those `ADDED`, `MOVED` and `REMOVED`.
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
    /// The log has every change after this tick.
    complete_after: u64,
    reset_at: u64,
}

impl Log {
    /// The tick at which the game last replaced the whole array, or 0.
    #[inline]
    pub fn reset_at(&self) -> u64 {
        self.reset_at
    }

    /// Records a patch after which the array has `len` items. Changes after `horizon` are never
    /// dropped.
    #[inline]
    pub fn record(&mut self, patch: &Patch, tick: u64, len: usize, horizon: u64) {
        debug_assert!(self.entries.back().is_none_or(|&(last, _)| last <= tick));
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

    /// The changes after `tick`, unless some have been dropped. An item can appear more than once.
    #[inline]
    pub fn since(&self, tick: u64) -> Option<impl ExactSizeIterator<Item = Change>> {
        (tick >= self.complete_after).then(|| {
            let count = self.entries.iter().rev().take_while(|entry| entry.0 > tick).count();
            self.entries.range(self.entries.len() - count..).map(|entry| entry.1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn removal(id: u64) -> Patch {
        let mut patch = Patch::default();
        patch.removed.push(ItemId(id));
        patch
    }

    fn since(log: &Log, tick: u64) -> Option<Vec<(u64, u64)>> {
        Some(log.since(tick)?.map(|change| (change.id.0, change.what)).collect())
    }

    #[test]
    fn a_patch_is_logged_as_removals_additions_moves_and_changed_members() {
        let (mut log, mut patch) = (Log::default(), removal(1));
        patch.placed.extend([(0, ItemId(2)), (1, ItemId(3))]);
        patch.add(ItemId(3), &[0]);
        patch.change(ItemId(4), 0b10, &[0]);
        log.record(&patch, 5, 3, 0);
        let expected =
            vec![(1, Change::REMOVED), (2, Change::MOVED), (3, Change::ADDED), (4, 0b10)];
        assert_eq!(since(&log, 4), Some(expected));
        assert_eq!(since(&log, 5), Some(Vec::new()));
    }

    #[test]
    fn a_long_log_drops_entries_only_up_to_the_horizon() {
        let mut log = Log::default();
        (1..=200).for_each(|tick| log.record(&removal(tick), tick, 0, 50.min(tick - 1)));
        assert_eq!(since(&log, 50).map(|changes| changes.len()), Some(150));
        assert_eq!(since(&log, 49), None);
    }

    #[test]
    fn a_log_that_is_short_for_its_array_outlasts_the_horizon() {
        let mut log = Log::default();
        (1..=200).for_each(|tick| log.record(&removal(tick), tick, 200 - SLACK, tick - 1));
        assert_eq!(since(&log, 0).map(|changes| changes.len()), Some(200));
    }

    #[test]
    fn no_changes_reach_back_past_a_replacement() {
        let (mut log, mut replacement) = (Log::default(), Patch::default());
        replacement.reset = true;
        log.record(&removal(1), 1, 0, 0);
        log.record(&replacement, 3, 0, 0);
        assert_eq!((since(&log, 2), since(&log, 3), log.reset_at()), (None, Some(Vec::new()), 3));
    }
}
