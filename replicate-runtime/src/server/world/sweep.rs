//! Finds the writes that went through a shared reference, which no borrow has marked.
//!
//! Only types that can have such writes are swept. An object that has not changed is left
//! untouched, so a sweep wakes nothing and sends nothing.

use super::world::World;
use crate::base::id::ObjectId;
use crate::base::mask::{below, ones};
use crate::store::{Scanner, SweepBudget};

#[derive(Default)]
pub(super) struct Sweep {
    /// The blocks of the types that are swept.
    pub blocks: Vec<usize>,
    /// The place in `blocks`, and the slot, at which the next tick goes on.
    next: (usize, usize),
    budget: SweepBudget,
}

impl World {
    /// Compares as many objects as a tick's budget allows, and none twice.
    #[inline]
    pub fn sweep(&mut self) {
        if !self.differ.sweep.blocks.is_empty() {
            self.differ.sweep.budget.refill();
            if !self.differ.sweep.budget.is_spent() {
                self.sweep_on();
            }
        }
    }

    fn sweep_on(&mut self) {
        let ((first, first_slot), count) = (self.differ.sweep.next, self.differ.sweep.blocks.len());
        for turn in 0..=count {
            let place = (first + turn) % count;
            let index = self.differ.sweep.blocks[place];
            // The first block is visited again at the end, for the slots that were passed over.
            let slots = match turn {
                0 => !below(first_slot as u32),
                _ if turn == count => below(first_slot as u32),
                _ => u64::MAX,
            };
            for slot in ones(self.blocks[index].published & slots) {
                if self.differ.sweep.budget.is_spent() {
                    self.differ.sweep.next = (place, slot);
                    return;
                }
                let words = self.notice_shared_writes(self.blocks[index].id(index, slot));
                self.differ.sweep.budget.spend(words);
            }
            // Blocks are never given back, so there can be many empty ones.
            self.differ.sweep.budget.spend(0);
            if self.differ.sweep.budget.is_spent() && turn < count {
                self.differ.sweep.next = ((place + 1) % count, 0);
                return;
            }
        }
    }

    /// Compares some objects of a block at once, whatever the budget.
    pub fn sweep_block(&mut self, index: usize, objects: u64) {
        if self.storages[self.blocks[index].object_type].table.layout.swept.is_empty() {
            return;
        }
        for slot in ones(objects & self.blocks[index].published) {
            self.notice_shared_writes(self.blocks[index].id(index, slot));
        }
    }

    /// Touches a live object if such a write has changed it. Returns the words that it compared.
    #[inline]
    pub fn notice_shared_writes(&mut self, id: ObjectId) -> usize {
        let block = &self.blocks[id.block()];
        let is_swept = !self.storages[block.object_type].table.layout.swept.is_empty();
        if is_swept && block.published & id.bit() != 0 { self.compare_swept(id) } else { 0 }
    }

    fn compare_swept(&mut self, id: ObjectId) -> usize {
        let (block, slot) = (&self.blocks[id.block()], id.slot());
        let (table, place) = (&mut self.storages[block.object_type].table, block.place(slot));
        let (capture, comparer) = (&mut self.differ.capture, &mut self.differ.comparer);
        let layout = &*table.layout;
        let copied = block.details[slot].held_copy.unwrap_or(block.slots[slot].shadow);
        let copied = table.history.row(copied);
        table.store.capture(place, Some(&layout.swept), capture);
        let (mut words, mut has_changed) = (capture.words().len(), false);
        capture.hold_oversized(layout, |index| copied.property(index));
        for index in layout.swept.iter() {
            let (old, new) = (copied.property(index), capture.property(index));
            has_changed |= comparer.change(&layout.properties[index], old, new).is_some();
        }
        for (number, array) in layout.arrays.iter().enumerate() {
            if layout.swept.contains(array.property) {
                let (live, old) = (
                    table.store.array(place, array.property),
                    table.mirrors.get(place, number).last_copy(),
                );
                let mut scanner = Scanner { layout: array, capture, comparer };
                has_changed |= scanner.mark_changed(live, old, &mut words);
            }
        }
        self.warn_of_overflows(id);
        if has_changed {
            self.mark_touched(id);
        }
        words
    }
}
