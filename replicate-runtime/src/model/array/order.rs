//! The ids of an array's items, in order, each with the *slot* in which its value is kept.

use std::collections::HashMap;
use std::iter::FlatMap;
use std::slice;

use super::fast_array::ItemId;
use super::patch::Patch;
use crate::base::prefetch::prefetch;

/// The order is kept in chunks of at most this many, so an insertion shifts no more than that.
const CHUNK_LEN: usize = 512;

/// Finds an item's slot by id or by index. An item keeps its slot when it moves.
#[derive(Clone, Default)]
pub(crate) struct Order {
    len: usize,
    /// The slots of the items that are not in their [`natural_slot`].
    displaced: HashMap<ItemId, u32, foldhash::fast::RandomState>,
    /// The id in each slot. A vacant slot has the default id.
    ids: Vec<ItemId>,
    /// For each slot, the key of the chunk that lists it.
    chunk_keys: Vec<u32>,
    vacant: Vec<u32>,
    /// The slots in the order of their items. No chunk is empty.
    chunks: Vec<Chunk>,
    /// The keys of removed chunks, for reuse. Together with the keys in use they are `0..n`.
    spare_keys: Vec<u32>,
}

#[derive(Clone)]
pub(crate) struct Chunk {
    /// Identifies the chunk while chunks before it come and go.
    key: u32,
    /// The index of its first item.
    start: u32,
    slots: Vec<u32>,
}

pub(crate) type Slots<'a> =
    FlatMap<slice::Iter<'a, Chunk>, slice::Iter<'a, u32>, fn(&'a Chunk) -> slice::Iter<'a, u32>>;

impl Order {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn slot(&self, id: ItemId) -> Option<usize> {
        match self.ids.get(natural_slot(id)) == Some(&id) {
            true => Some(natural_slot(id)),
            false => self.displaced.get(&id).map(|&slot| slot as usize),
        }
    }

    #[inline]
    pub fn id(&self, slot: usize) -> ItemId {
        self.ids[slot]
    }

    #[inline]
    pub fn prefetch(&self, slot: usize) {
        self.ids.get(slot).into_iter().for_each(prefetch);
    }

    pub fn slots(&self) -> Slots<'_> {
        self.chunks.iter().flat_map(|chunk| chunk.slots.iter())
    }

    /// Each item's slot and id.
    pub fn iter(&self) -> impl Iterator<Item = (usize, ItemId)> {
        self.slots().map(|&slot| (slot as usize, self.ids[slot as usize]))
    }

    #[inline]
    pub fn slot_at(&self, index: usize) -> Option<usize> {
        let chunk = self.chunks.get(self.chunk_at(index))?;
        chunk.slots.get(index - chunk.start as usize).map(|&slot| slot as usize)
    }

    /// The index of the item in `slot`.
    pub fn index(&self, slot: usize) -> usize {
        let (chunk, offset) = self.find(slot);
        self.chunks[chunk].start as usize + offset
    }

    #[inline]
    fn chunk_at(&self, index: usize) -> usize {
        self.chunks.partition_point(|chunk| chunk.start as usize <= index).saturating_sub(1)
    }

    /// The position in `chunks` of the chunk that lists `slot`, and the slot's offset in that
    /// chunk.
    fn find(&self, slot: usize) -> (usize, usize) {
        let position = self.chunks.iter().position(|chunk| chunk.key == self.chunk_keys[slot]);
        let position = position.expect("an item's chunk exists");
        let offset = self.chunks[position].slots.iter().position(|&each| each as usize == slot);
        (position, offset.expect("an item is in its chunk"))
    }

    /// Adds a new id at `index`, and returns its slot.
    pub fn insert(&mut self, index: usize, id: ItemId) -> usize {
        let slot = self.create(id);
        self.attach(slot, index);
        slot
    }

    pub fn remove(&mut self, slot: usize) {
        self.detach(slot);
        let id = std::mem::take(&mut self.ids[slot]);
        if slot != natural_slot(id) {
            self.displaced.remove(&id);
        }
        self.vacant.push(slot as u32);
    }

    /// Gives a new id a slot, which is not yet in the order.
    fn create(&mut self, id: ItemId) -> usize {
        debug_assert!(self.slot(id).is_none(), "an id has one slot");
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.ids.push(id);
            self.chunk_keys.push(0);
            u32::try_from(self.ids.len() - 1).expect("an array holds under 2^32 items")
        });
        self.ids[slot as usize] = id;
        if slot as usize != natural_slot(id) {
            self.displaced.insert(id, slot);
        }
        slot as usize
    }

    /// Puts a new or detached slot into the order at `index`, which is at most the length.
    pub fn attach(&mut self, slot: usize, index: usize) {
        debug_assert!(index <= self.len());
        let mut position = self.chunk_at(index);
        if self.chunks.is_empty() {
            self.add_chunk(0, 0, Vec::new());
        } else if self.chunks[position].slots.len() == CHUNK_LEN {
            // Appending fills each chunk, rather than leaving a trail of halves.
            let kept = if index == self.len() { CHUNK_LEN } else { CHUNK_LEN / 2 };
            let full = &mut self.chunks[position];
            let (start, rest) = (full.start + kept as u32, full.slots.split_off(kept));
            self.add_chunk(position + 1, start, rest);
            position += usize::from(index >= start as usize);
        }
        let chunk = &mut self.chunks[position];
        chunk.slots.insert(index - chunk.start as usize, slot as u32);
        self.chunk_keys[slot] = chunk.key;
        self.len += 1;
        self.chunks[position + 1..].iter_mut().for_each(|later| later.start += 1);
    }

    /// Takes a slot out of the order, to be attached again.
    pub fn detach(&mut self, slot: usize) {
        let (position, offset) = self.find(slot);
        self.chunks[position].slots.remove(offset);
        self.len -= 1;
        self.chunks[position + 1..].iter_mut().for_each(|later| later.start -= 1);
        if self.chunks[position].slots.is_empty() {
            self.remove_chunk(position);
        } else {
            self.join_if_short(position + 1);
        }
        self.join_if_short(position);
    }

    /// Joins a chunk to the one before it, so that the number of chunks follows the length.
    fn join_if_short(&mut self, position: usize) {
        if let Some([before, chunk]) = self.chunks.get(position.wrapping_sub(1)..=position)
            && before.slots.len() + chunk.slots.len() <= CHUNK_LEN / 2
        {
            let slots = self.remove_chunk(position);
            let before = &mut self.chunks[position - 1];
            slots.iter().for_each(|&slot| self.chunk_keys[slot as usize] = before.key);
            before.slots.extend(slots);
        }
    }

    fn add_chunk(&mut self, position: usize, start: u32, slots: Vec<u32>) {
        let key = self.spare_keys.pop().unwrap_or(self.chunks.len() as u32);
        slots.iter().for_each(|&slot| self.chunk_keys[slot as usize] = key);
        self.chunks.insert(position, Chunk { key, start, slots });
    }

    fn remove_chunk(&mut self, position: usize) -> Vec<u32> {
        let chunk = self.chunks.remove(position);
        self.spare_keys.push(chunk.key);
        chunk.slots
    }

    /// Puts all the slots in a new order.
    pub fn rearrange(&mut self, slots: &[u32]) {
        debug_assert_eq!(slots.len(), self.len());
        self.chunks.clear();
        self.spare_keys.clear();
        for (position, slots) in slots.chunks(CHUNK_LEN).enumerate() {
            self.add_chunk(position, (position * CHUNK_LEN) as u32, slots.to_vec());
        }
    }

    /// Makes a patch's removals, additions and moves. It calls `store` with the slot of each
    /// item that goes, and with the slot and words of each that comes.
    ///
    /// A callback may have edited a live array since the patch was made, so the parts of the patch
    /// that no longer apply are skipped.
    pub fn apply(&mut self, patch: &Patch, mut store: impl FnMut(usize, Option<&[u32]>)) {
        for &id in &patch.removed {
            if let Some(slot) = self.slot(id) {
                self.remove(slot);
                store(slot, None);
            }
        }
        for &(_, id) in &patch.placed {
            if let Some(slot) = self.slot(id) {
                self.detach(slot);
            }
        }
        for (id, words) in patch.added() {
            store(self.slot(id).unwrap_or_else(|| self.create(id)), Some(words));
        }
        for &(index, id) in &patch.placed {
            if let Some(slot) = self.slot(id) {
                self.attach(slot, index.min(self.len()));
            }
        }
    }
}

/// The slot that an item gets if the array has never had a removal. Finding an item there needs no
/// hashing, and no entry in a table.
#[inline]
pub(super) fn natural_slot(id: ItemId) -> usize {
    (id.0 as usize).wrapping_sub(1)
}

/// The entry for a slot in a list that grows with the slots.
pub(crate) fn at_slot<T: Default>(list: &mut Vec<T>, slot: usize) -> &mut T {
    if list.len() <= slot {
        list.resize_with(slot + 1, T::default);
    }
    &mut list[slot]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_matches(order: &Order, model: &[ItemId]) {
        assert!(order.iter().map(|(_, id)| id).eq(model.iter().copied()));
        for (index, &id) in model.iter().enumerate().step_by(7) {
            let slot = order.slot(id).unwrap();
            assert_eq!((order.index(slot), order.slot_at(index)), (index, Some(slot)));
        }
        assert_eq!((order.len(), order.slot_at(model.len())), (model.len(), None));
        assert!(order.chunks.iter().all(|chunk| (1..=CHUNK_LEN).contains(&chunk.slots.len())));
    }

    #[test]
    fn appending_fills_each_chunk_and_needs_no_table() {
        let mut order = Order::default();
        for index in 0..2 * CHUNK_LEN {
            order.insert(index, ItemId(index as u64 + 1));
        }
        assert_eq!((order.chunks.len(), order.displaced.len()), (2, 0));
    }

    #[test]
    fn random_edits_agree_with_a_vec_while_chunks_split_and_join() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut order, mut model, mut last_id) = (Order::default(), Vec::new(), 0);
        for target_len in [3 * CHUNK_LEN, 20, 2 * CHUNK_LEN, 0] {
            while model.len() != target_len {
                let index = rng.usize(..=model.len());
                if model.len() < target_len {
                    last_id += 1;
                    order.insert(index, ItemId(last_id));
                    model.insert(index, ItemId(last_id));
                    continue;
                }
                let id = model.remove(index % model.len());
                let slot = order.slot(id).unwrap();
                if rng.bool() {
                    order.remove(slot);
                    assert_eq!(order.slot(id), None);
                } else {
                    let to = rng.usize(..=model.len());
                    order.detach(slot);
                    order.attach(slot, to);
                    model.insert(to, id);
                }
            }
            assert_matches(&order, &model);
            assert!(order.chunks.len() <= 1 + 4 * model.len() / CHUNK_LEN);
        }
        assert_eq!(order.ids.len(), 3 * CHUNK_LEN, "slots are reused");
    }
}
