//! What the game has done to a live array since it was last compared with its mirror.

use std::sync::Arc;

use super::fast_array::ItemId;
use super::order::at_slot;

/// How many slots can be marked without allocating.
const FEW: usize = 4;

/// A token that one live array and its mirror share. If the game replaces the array, even with a
/// clone, the new array lacks the token. That is how a replacement is noticed.
#[derive(Clone, Default)]
pub(crate) struct MirrorLink(Option<Arc<()>>);

/// The record of one array's edits. However long it goes unread, it has at most one entry for each
/// slot and one for each item of the mirror. An array that has no mirror records nothing.
#[derive(Default)]
pub(crate) struct Edits {
    link: MirrorLink,
    /// The first slots to be marked, each with its marks. Most ticks mark no more, and so touch no
    /// memory outside the array's own. An entry without marks is unused.
    few: [(u32, u8); FEW],
    /// The marks of all further slots, by slot.
    marks: Vec<u8>,
    /// The slots whose `marks` are not zero.
    marked: Vec<u32>,
    /// The removed items that were not added since the last restart.
    removed: Vec<ItemId>,
    /// Any item may have moved.
    reordered: bool,
}

impl Edits {
    pub const BORROWED: u8 = 1;
    pub const MOVED: u8 = 2;
    pub const ADDED: u8 = 4;
    /// The slot's item is gone. This mark keeps the entry in use, so that a slot is never listed
    /// twice.
    const VACATED: u8 = 8;

    #[inline]
    pub fn mark(&mut self, slot: usize, mark: u8) {
        if self.link.0.is_none() {
            return;
        }
        if let Some(entry) = self.few.iter_mut().find(|e| e.1 == 0 || e.0 as usize == slot) {
            *entry = (slot as u32, entry.1 | mark);
            return;
        }
        let marks = at_slot(&mut self.marks, slot);
        if *marks == 0 {
            self.marked.push(slot as u32);
        }
        *marks |= mark;
    }

    pub fn note_reorder(&mut self) {
        self.reordered = true;
    }

    #[inline]
    pub fn is_reordered(&self) -> bool {
        self.reordered
    }

    #[inline]
    pub fn removed(&self) -> &[ItemId] {
        &self.removed
    }

    pub fn note_removal(&mut self, slot: usize, id: ItemId) {
        let is_new = self.vacate(slot) & Self::ADDED != 0;
        if self.link.0.is_some() && !is_new {
            self.removed.push(id);
        }
    }

    /// Clears a slot's marks, so that its next item does not inherit them. Returns the marks.
    pub fn vacate(&mut self, slot: usize) -> u8 {
        let among_few = self.few.iter_mut().find(|e| e.1 != 0 && e.0 as usize == slot);
        match among_few.map(|entry| &mut entry.1).or(self.marks.get_mut(slot)) {
            Some(marks @ 1..) => std::mem::replace(marks, Self::VACATED),
            _ => 0,
        }
    }

    /// Each marked item's slot and marks.
    #[inline]
    pub fn marked(&self) -> impl Iterator<Item = (usize, u8)> {
        let others = self.marked.iter().map(|&slot| (slot, self.marks[slot as usize]));
        let all = self.few.iter().copied().chain(others);
        all.filter(|entry| entry.1 & !Self::VACATED != 0)
            .map(|(slot, marks)| (slot as usize, marks))
    }

    #[inline]
    pub fn is_linked_to(&self, link: &MirrorLink) -> bool {
        matches!((&self.link.0, &link.0), (Some(ours), Some(theirs)) if Arc::ptr_eq(ours, theirs))
    }

    /// The record for an array whose items were all overwritten. It keeps the link to the mirror.
    pub fn after_rewrite(self) -> Self {
        Self { link: self.link, reordered: true, ..Self::default() }
    }

    /// Forgets all edits, and links the array to the mirror that holds `link`.
    #[inline]
    pub fn restart(&mut self, link: &mut MirrorLink) {
        if !self.is_linked_to(link) {
            *link = MirrorLink(Some(Arc::new(())));
            self.link = link.clone();
        }
        self.few = Default::default();
        self.marked.drain(..).for_each(|slot| self.marks[slot as usize] = 0);
        self.removed.clear();
        self.reordered = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_without_a_mirror_records_nothing() {
        let mut edits = Edits::default();
        edits.mark(0, Edits::BORROWED);
        edits.note_removal(1, ItemId(2));
        assert_eq!((edits.marked().count(), edits.removed().len()), (0, 0));
    }

    #[test]
    fn items_that_come_and_go_between_two_diffs_leave_no_record() {
        let mut edits = Edits::default();
        edits.restart(&mut MirrorLink::default());
        for id in 0..100 {
            let slot = id % (2 * FEW);
            edits.mark(slot, Edits::ADDED);
            edits.note_removal(slot, ItemId(id as u64 + 1));
        }
        assert_eq!((edits.marked().count(), edits.removed().len()), (0, 0));
        assert_eq!(edits.marked.len(), FEW, "no slot is listed twice");
    }
}
