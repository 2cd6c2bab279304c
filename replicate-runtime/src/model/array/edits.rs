//! What the game has done to a live array since it was last compared with its mirror.

use std::sync::Arc;

use super::fast_array::ItemId;
use super::order::at_slot;

const FEW: usize = 4;

/// Shared by one live array and one mirror. An array that takes the place of that one, a clone
/// of it included, does not have it, which is how a replacement is noticed.
#[derive(Clone, Default)]
pub(crate) struct MirrorLink(Option<Arc<()>>);

/// It has at most one entry for each slot and one for each item of the mirror, however long it
/// goes unread. An array that has no mirror records nothing.
#[derive(Default)]
pub(crate) struct Edits {
    tie: MirrorLink,
    /// The first slots to be marked, each with its marks. Most ticks have no more, and so touch
    /// no memory outside the array's own.
    few: [(u32, u8); FEW],
    /// The marks of the others, by slot.
    marks: Vec<u8>,
    /// The slots whose `marks` are not zero.
    marked: Vec<u32>,
    removed: Vec<ItemId>,
    /// Any item may have moved.
    reordered: bool,
}

impl Edits {
    pub const BORROWED: u8 = 1;
    pub const MOVED: u8 = 2;
    pub const ADDED: u8 = 4;
    const VACATED: u8 = 8;

    #[inline]
    pub fn mark(&mut self, slot: usize, mark: u8) {
        if self.tie.0.is_none() {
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
        if self.tie.0.is_some() && !is_new {
            self.removed.push(id);
        }
    }

    /// Keeps a slot's marks from passing to its next item, and returns them.
    pub fn vacate(&mut self, slot: usize) -> u8 {
        let among_few = self.few.iter_mut().find(|e| e.1 != 0 && e.0 as usize == slot);
        match among_few.map(|entry| &mut entry.1).or(self.marks.get_mut(slot)) {
            Some(marks @ 1..) => std::mem::replace(marks, Self::VACATED),
            _ => 0,
        }
    }

    /// The slots of the items that have marks, each with them.
    #[inline]
    pub fn marked(&self) -> impl Iterator<Item = (usize, u8)> {
        let others = self.marked.iter().map(|&slot| (slot, self.marks[slot as usize]));
        let all = self.few.iter().copied().chain(others);
        all.filter(|entry| entry.1 & !Self::VACATED != 0)
            .map(|(slot, marks)| (slot as usize, marks))
    }

    #[inline]
    pub fn is_linked_to(&self, tie: &MirrorLink) -> bool {
        matches!((&self.tie.0, &tie.0), (Some(ours), Some(theirs)) if Arc::ptr_eq(ours, theirs))
    }

    /// The record of an array in which any item may have changed, with the same mirror as this.
    pub fn after_rewrite(self) -> Self {
        Self { tie: self.tie, reordered: true, ..Self::default() }
    }

    /// Starts afresh, against the mirror that has `tie`.
    #[inline]
    pub fn restart(&mut self, tie: &mut MirrorLink) {
        if !self.is_linked_to(tie) {
            *tie = MirrorLink(Some(Arc::new(())));
            self.tie = tie.clone();
        }
        self.few = Default::default();
        self.marked.drain(..).for_each(|slot| self.marks[slot as usize] = 0);
        self.removed.clear();
        self.reordered = false;
    }
}
