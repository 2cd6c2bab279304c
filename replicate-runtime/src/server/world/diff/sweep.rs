//! Finds the writes that went through a shared reference, such as to a `Cell`. No mutable borrow
//! has touched those objects, so they are compared in rotation, a few in each tick.
//!
//! Only the types that can have such writes are swept. An object that has not changed is left
//! untouched, so a sweep alone wakes nothing and sends nothing.

use super::Diff;
use crate::base::id::ObjectId;
use crate::base::mask::{below, ones};
use crate::store::{Scanner, SweepBudget};

#[derive(Default)]
pub(super) struct Sweep {
    /// The blocks of the types that are swept.
    pub blocks: Vec<usize>,
    /// The position in `blocks`, and the slot, at which the next tick goes on.
    next: (usize, usize),
    budget: SweepBudget,
}

impl Diff<'_> {
    /// Compares as many objects as a tick's budget allows, and none twice.
    #[inline]
    pub fn sweep(&mut self) {
        let sweep = &mut self.differ.sweep;
        if !sweep.blocks.is_empty() {
            sweep.budget.refill();
            if !sweep.budget.is_spent() {
                self.continue_sweep();
            }
        }
    }

    fn continue_sweep(&mut self) {
        let ((first, first_slot), count) = (self.differ.sweep.next, self.differ.sweep.blocks.len());
        for turn in 0..=count {
            let position = (first + turn) % count;
            let index = self.differ.sweep.blocks[position];
            // The first block is visited again at the end, for the slots that were passed over.
            let slots = match turn {
                0 => !below(first_slot as u32),
                _ if turn == count => below(first_slot as u32),
                _ => u64::MAX,
            };
            for slot in ones(self.objects.block(index).published & slots) {
                if self.differ.sweep.budget.is_spent() {
                    self.differ.sweep.next = (position, slot);
                    return;
                }
                let words = self.compare_swept(self.objects.block(index).id(index, slot));
                self.differ.sweep.budget.spend(words);
            }
            // A block has a cost too. Blocks are never given back, so many can be empty.
            let sweep = &mut self.differ.sweep;
            sweep.budget.spend(0);
            if sweep.budget.is_spent() && turn < count {
                sweep.next = ((position + 1) % count, 0);
                return;
            }
        }
    }

    /// Compares some objects of a block now, whatever the budget.
    #[inline]
    pub fn sweep_block(&mut self, index: usize, objects: u64) {
        let block = self.objects.block(index);
        if !self.objects.table(block.object_type()).layout.swept.is_empty() {
            for slot in ones(objects & block.published) {
                self.compare_swept(self.objects.block(index).id(index, slot));
            }
        }
    }

    /// Touches a published object if a swept property differs from the object's last copy. Returns
    /// the number of words that were compared.
    fn compare_swept(&mut self, id: ObjectId) -> usize {
        let ((block, storage), slot) = (self.objects.block_and_storage_mut(id.block()), id.slot());
        let (table, place) = (&mut storage.table, block.place(slot));
        let (capture, comparer) = (&mut self.differ.capture, &mut self.differ.comparer);
        let layout = &*table.layout;
        let copied = table.history.row(block.details(slot).held_copy.unwrap_or(block.shadow(slot)));
        table.store.capture(place, Some(&layout.swept), capture);
        let (mut words, mut has_changed) = (capture.words().len(), false);
        capture.hold_oversized(layout, |index| copied.property(index));
        for index in layout.swept.iter() {
            let (old, new) = (copied.property(index), capture.property(index));
            has_changed |= comparer.change(&layout.properties[index], old, new).is_some();
        }
        for (number, array) in layout.arrays.iter().enumerate() {
            if layout.swept.contains(array.property) {
                let live = table.store.array(place, array.property);
                let old = table.mirrors.get(place, number).last_copy();
                let mut scanner = Scanner { layout: array, capture, comparer };
                has_changed |= scanner.mark_changed(live, old, &mut words);
            }
        }
        self.warn_of_overflows(id);
        if has_changed {
            self.objects.schedule(id.block()).touch(id.bit());
        }
        words
    }
}
