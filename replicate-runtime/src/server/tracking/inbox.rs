//! The views of one connection that a tick's changes concern.
//!
//! What changes in one tick tends to change in the next. So a view stays listed for as long as that
//! goes on, with what packing needs of it, and neither it nor its block's list of subscribers is read again.

use super::view::View;
use crate::base::prefetch::prefetch;

/// Up to this many new entries are put in their places one by one.
const FEW_ARRIVALS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub block: u32,
    pub view: u32,
    /// No less than the view's interest.
    pub watched: u64,
    /// No more than its objects that are steady and wanted, and that the connection does not own.
    pub plain: u64,
    pub steady_since: u64,
}

impl Entry {
    /// One that knows nothing of its view.
    #[inline]
    fn unread(block: usize, view: u32) -> Self {
        Self { block: block as u32, view, watched: u64::MAX, plain: 0, steady_since: 0 }
    }

    /// A view with a backlog is always read, since it is about to change.
    #[inline]
    pub fn of(index: u32, view: &View) -> Self {
        let unread = Self::unread(view.block, index);
        match view.backlog {
            Some(_) => unread,
            None => Self {
                watched: view.interest(),
                plain: view.steady & view.wanted & !view.owned,
                steady_since: view.steady_since,
                ..unread
            },
        }
    }
}

/// A set of views, with perhaps some others.
#[derive(Clone, Copy, Default)]
pub(crate) struct ViewFilter([u64; 4]);

impl ViewFilter {
    #[inline]
    pub(super) fn insert(&mut self, view: u32) {
        self.0[view as usize / 64 % 4] |= 1 << (view % 64);
    }

    #[inline]
    pub fn may_contain(&self, view: u32) -> bool {
        self.0[view as usize / 64 % 4] >> (view % 64) & 1 == 1
    }
}

#[derive(Default)]
pub(crate) struct Inbox {
    entries: Vec<Entry>,
    /// How many of them were kept from the last tick. They are in order of block.
    kept: usize,
    /// The views that may no longer be as their entries say.
    pub(super) edited: ViewFilter,
}

impl Inbox {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Lists a view, which may be listed already.
    #[inline]
    pub fn add(&mut self, block: usize, view: u32) {
        self.entries.push(Entry::unread(block, view));
    }

    /// Takes the entries, in order of block and each once, with the views that have been edited.
    #[inline]
    pub fn open(&mut self) -> (Vec<Entry>, ViewFilter) {
        let mut entries = std::mem::take(&mut self.entries);
        if entries.len() - self.kept > FEW_ARRIVALS {
            entries.sort_unstable_by_key(|entry| entry.block);
            entries.dedup_by_key(|entry| entry.block);
        } else {
            while let Some(&new) = entries.get(self.kept) {
                match entries[..self.kept].binary_search_by_key(&new.block, |entry| entry.block) {
                    Ok(_) => _ = entries.swap_remove(self.kept),
                    Err(place) => {
                        entries.copy_within(place..self.kept, place + 1);
                        entries[place] = new;
                        self.kept += 1;
                    }
                }
            }
        }
        (entries, std::mem::take(&mut self.edited))
    }

    /// Keeps some of the entries that `open` gave, for the next tick.
    #[inline]
    pub fn keep(&mut self, entries: Vec<Entry>) {
        debug_assert!(self.entries.is_empty());
        (self.kept, self.entries) = (entries.len(), entries);
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        self.entries.chunks(32).take(2).for_each(prefetch);
    }

    /// The views that have been listed since the last tick.
    #[inline]
    pub(super) fn arrivals(&self) -> impl Iterator<Item = u32> {
        self.entries[self.kept..].iter().map(|entry| entry.view)
    }
}
