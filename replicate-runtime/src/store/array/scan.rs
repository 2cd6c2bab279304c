//! Converts a live array's items to wire form, and finds what has changed.

use std::collections::HashSet;

use crate::model::array::{Edits, ItemId, Items, LiveArray, Patch};
use crate::model::layout::ArrayLayout;
use crate::model::value::{Bound, Capture, Comparer, MAX_VALUE_BYTES, Overflow};

/// Reads one live array. Values that do not fit are added to the capture's overflows.
pub(crate) struct Scanner<'a> {
    pub layout: &'a ArrayLayout,
    pub capture: &'a mut Capture,
    pub comparer: &'a mut Comparer,
}

impl Scanner<'_> {
    /// An item's words, with the `old` bytes of opaque values that are equal or oversized. Returns
    /// `None` if the item is past the size limit, or has an oversized value and no `old` words.
    #[inline]
    fn item<'a>(
        &'a mut self,
        live: &dyn LiveArray,
        slot: usize,
        old: Option<&'a [u32]>,
    ) -> Option<&'a [u32]> {
        if !self.capture.item(self.layout, live, slot) {
            return None;
        }
        let new = self.capture.words();
        match self.layout.has_opaque {
            true => self.comparer.merged(&self.layout.item, old, new).or(old),
            false => Some(new),
        }
    }

    /// Makes `patch` lead from `old` to the live array, going by the edits that the array has
    /// recorded. `old` is any state that the array has had since the record began. Returns `None` if
    /// the edits are not enough, so that the caller must look at every item.
    #[inline]
    pub fn edits(&mut self, live: &dyn LiveArray, old: &Items, patch: &mut Patch) -> Option<()> {
        let (layout, order, edits) = (self.layout, live.order(), live.edits());
        if edits.is_reordered() || order.len() > layout.max_len {
            return None;
        }
        patch.clear();
        // A client's writes can remove an id and bring it back.
        let is_gone = |&&id: &&ItemId| old.contains(id) && order.slot(id).is_none();
        patch.removed.extend(edits.removed().iter().filter(is_gone));
        for (slot, marks) in edits.marked() {
            let id = order.id(slot);
            let before = old.get(id);
            if marks & (Edits::ADDED | Edits::MOVED) != 0 || before.is_none() {
                patch.placed.push((order.index(slot), id));
            }
            if let Some(before) = before {
                let words = self.item(live, slot, Some(before))?;
                patch.change(id, layout.differing(before, words), words);
            }
        }
        patch.placed.sort_unstable();
        for position in 0..patch.placed.len() {
            let (_, id) = patch.placed[position];
            if !old.contains(id) {
                patch.add(id, self.item(live, order.slot(id)?, None)?);
            }
        }
        patch.drop_idle_moves(old);
        // An item that came and went leaves no record, though `old` may have it.
        (old.len() + patch.added().len() == order.len() + patch.removed.len()).then_some(())
    }

    /// Marks as borrowed the items that differ from those in `old`, and returns whether any does.
    /// Adds the number of words that were compared to `words`.
    pub fn mark_changed(
        &mut self,
        live: &mut dyn LiveArray,
        old: &Items,
        words: &mut usize,
    ) -> bool {
        let mut changed = Vec::new();
        for (slot, id) in live.order().iter().take(self.layout.max_len) {
            let before = old.get(id);
            let differs = self.item(live, slot, before).is_some_and(|now| Some(now) != before);
            changed.extend(differs.then_some(slot));
            *words += 1 + self.capture.words().len();
        }
        changed.iter().for_each(|&slot| live.edits_mut().mark(slot, Edits::BORROWED));
        !changed.is_empty()
    }

    /// The items that can be sent, or `None` if the array or an item is past the size limit. `old`
    /// has the items' last valid values.
    pub fn sendable(&mut self, live: &dyn LiveArray, old: &Items) -> Option<Items> {
        let (layout, mut items) = (self.layout, Items::new(self.layout));
        if live.order().len() > layout.max_len {
            let bound = match layout.is_bounded {
                true => Bound::Items(layout.max_len),
                false => Bound::Size(MAX_VALUE_BYTES),
            };
            self.capture.note_overflow(layout.property, &layout.spec, bound);
            layout.is_bounded.then_some(())?;
        }
        for (slot, id) in live.order().iter().take(layout.max_len) {
            let known = self.capture.overflows().len();
            if let Some(words) = self.item(live, slot, old.get(id)) {
                items.push(id, words);
            } else if self.capture.overflows()[known..].iter().any(Overflow::is_past_limit) {
                return None;
            }
        }
        Some(items)
    }

    /// Every item, and the ids of the items that did not fit their wire form. An opaque value that
    /// equals the one in `other` is given the bytes from `other`.
    pub fn all(&mut self, live: &dyn LiveArray, other: &Items) -> (Items, HashSet<ItemId>) {
        let (mut items, mut unfit) = (Items::new(self.layout), HashSet::new());
        for (slot, id) in live.order().iter() {
            self.capture.clear_overflows();
            let pushed = self.item(live, slot, other.get(id)).map(|words| items.push(id, words));
            if pushed.is_none() {
                items.push(id, self.capture.words());
            }
            unfit.extend((!self.capture.overflows().is_empty()).then_some(id));
        }
        (items, unfit)
    }
}
