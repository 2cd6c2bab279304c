//! The difference between two states of an array.

use std::collections::HashMap;
use std::ops::Range;

use super::fast_array::ItemId;
use super::items::Items;
use crate::model::layout::ArrayLayout;

/// Larger buffers go back to the allocator when a patch is cleared.
const REUSED_LEN: usize = 4096;

/// The changes that turn one state of an array into another. To apply a patch, take out the removed
/// and the placed items, and then insert the placed items at their indices.
#[derive(Clone, Default)]
pub(crate) struct Patch {
    /// The array was replaced, so an id that is in both states names two items.
    pub reset: bool,
    pub removed: Vec<ItemId>,
    /// The added and the moved items, by their index in the new state.
    pub placed: Vec<(usize, ItemId)>,
    /// The added items in the new order, each with its range of `words`.
    added: Vec<(ItemId, Range<usize>)>,
    /// The changed items, each with the mask of its differing members and its range of `words`.
    changed: Vec<(ItemId, u64, Range<usize>)>,
    words: Vec<u32>,
}

/// How the two items that have one id in two states are related.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ItemMatch {
    /// They are one item, which has changed if its words differ.
    Same,
    /// They are one item, which counts as changed even if its words are equal.
    Altered,
    /// The old item was removed, and the new one added.
    Unrelated,
}

impl Patch {
    #[inline]
    pub fn clear(&mut self) {
        if self.removed.len() + self.placed.len() + self.words.len() > REUSED_LEN {
            *self = Self::default();
        }
        self.reset = false;
        self.removed.clear();
        self.placed.clear();
        self.added.clear();
        self.changed.clear();
        self.words.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.placed.is_empty() && self.changed.is_empty()
    }

    #[inline]
    pub fn added(&self) -> impl ExactSizeIterator<Item = (ItemId, &[u32])> {
        self.added.iter().map(|(id, words)| (*id, &self.words[words.clone()]))
    }

    /// The changed items, each with the mask of its differing members and all its new words.
    #[inline]
    pub fn changed(&self) -> impl Iterator<Item = (ItemId, u64, &[u32])> {
        self.changed.iter().map(|(id, members, words)| (*id, *members, &self.words[words.clone()]))
    }

    /// Gives the value of an added item, which must be placed too.
    pub fn add(&mut self, id: ItemId, words: &[u32]) {
        let words = self.store(words);
        self.added.push((id, words));
    }

    /// Notes an item's new value, unless no member differs.
    #[inline]
    pub fn change(&mut self, id: ItemId, members: u64, words: &[u32]) {
        if members != 0 {
            let words = self.store(words);
            self.changed.push((id, members, words));
        }
    }

    #[inline]
    fn store(&mut self, words: &[u32]) -> Range<usize> {
        self.words.extend_from_slice(words);
        self.words.len() - words.len()..self.words.len()
    }

    /// Forgets moves that leave the order of `old` as it is.
    #[inline]
    pub fn drop_idle_moves(&mut self, old: &Items) {
        let stays = |&(index, id): &(usize, ItemId)| old.id_at(index) == Some(id);
        if self.removed.is_empty() && self.placed.iter().all(stays) {
            self.placed.clear();
        }
    }

    /// Makes this the patch from `old` to `new`. If the game `replaced` the array and the states
    /// differ, the patch is a reset.
    pub fn between(&mut self, layout: &ArrayLayout, [old, new]: [&Items; 2], replaced: bool) {
        let reset = replaced && old != new;
        let item_match = if reset { ItemMatch::Unrelated } else { ItemMatch::Same };
        self.between_matched(layout, [old, new], |_| item_match);
        self.reset = reset;
    }

    /// Makes this the patch from `old` to `new` that has the fewest moves. The items whose old
    /// indices form a longest increasing subsequence stay, and the others move.
    pub fn between_matched(
        &mut self,
        layout: &ArrayLayout,
        [old, new]: [&Items; 2],
        item_match: impl Fn(ItemId) -> ItemMatch,
    ) {
        self.clear();
        let mut kept = HashMap::<_, _, foldhash::fast::RandomState>::default();
        for (index, (id, words)) in old.iter().enumerate() {
            match new.contains(id) && item_match(id) != ItemMatch::Unrelated {
                true => _ = kept.insert(id, (index, words)),
                false => self.removed.push(id),
            }
        }
        let old_indices: Vec<_> = new.iter().filter_map(|(id, _)| Some(kept.get(&id)?.0)).collect();
        let mut stays = longest_increasing(&old_indices).into_iter();
        for (index, (id, words)) in new.iter().enumerate() {
            let Some(&(_, old_words)) = kept.get(&id) else {
                self.placed.push((index, id));
                self.add(id, words);
                continue;
            };
            if stays.next() == Some(false) {
                self.placed.push((index, id));
            }
            let members = match item_match(id) {
                ItemMatch::Altered => ArrayLayout::ALL_MEMBERS,
                _ => layout.differing(old_words, words),
            };
            self.change(id, members, words);
        }
    }
}

/// For each number, whether it belongs to one longest increasing subsequence.
fn longest_increasing(numbers: &[usize]) -> Vec<bool> {
    // `ends[n]` is the position of the lowest number that ends a subsequence of length `n + 1`.
    let mut ends: Vec<usize> = Vec::new();
    let mut before = Vec::with_capacity(numbers.len());
    for (position, &number) in numbers.iter().enumerate() {
        let len = ends.partition_point(|&end| numbers[end] < number);
        before.push(len.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(len) {
            Some(end) => *end = position,
            None => ends.push(position),
        }
    }
    let mut belongs = vec![false; numbers.len()];
    for position in std::iter::successors(ends.last().copied(), |&position| before[position]) {
        belongs[position] = true;
    }
    belongs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::declare::Spec;
    use crate::model::layout::{Form, Meaning, Node, Number};

    fn layout() -> ArrayLayout {
        let item = Node::new(Form::Number(Number::of_width(Meaning::Unsigned, 32)));
        ArrayLayout::new(0, &Spec::new("Type", "field"), None, item)
    }

    fn items(ids: &[u64], mut value: impl FnMut() -> u32) -> Items {
        let mut items = Items::new(&layout());
        ids.iter().for_each(|&id| items.push(ItemId(id), &[value()]));
        items
    }

    #[test]
    fn moving_the_first_item_to_the_end_is_one_move() {
        let mut patch = Patch::default();
        patch.between(&layout(), [&items(&[1, 2, 3, 4], || 0), &items(&[2, 3, 4, 1], || 0)], false);
        assert_eq!(patch.placed, [(3, ItemId(1))]);
    }

    #[test]
    fn a_patch_turns_any_state_into_any_other() {
        let (mut rng, mut patch) = (fastrand::Rng::with_seed(1), Patch::default());
        for _ in 0..200 {
            let [mut old, new] = [(); 2].map(|()| {
                let mut ids: Vec<_> = (1..10).filter(|_| rng.u8(..4) > 0).collect();
                rng.shuffle(&mut ids);
                items(&ids, || rng.u32(..2))
            });
            patch.between(&layout(), [&old, &new], rng.bool());
            old.apply(&patch);
            assert!(old == new);
        }
    }
}
