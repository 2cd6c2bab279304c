//! The ids of an array's items, in order, each with the *slot* in which its value is kept.

use std::collections::HashMap;
use std::iter::FlatMap;
use std::slice;

use super::fast_array::ItemId;
use super::patch::Patch;
use crate::base::prefetch::prefetch;

/// The order is kept in chunks of at most this many, so an insertion shifts no more than that.
const CHUNK_LEN: usize = 512;

#[derive(Clone, Default)]
pub(crate) struct Order {
    /// The slots of the items that are not in their [`first_choice`].
    displaced: HashMap<ItemId, u32, foldhash::fast::RandomState>,
    /// By slot. A vacant one has the default id.
    ids: Vec<ItemId>,
    /// By slot, the key of the chunk that lists it.
    homes: Vec<u32>,
    vacant: Vec<u32>,
    /// None is empty.
    chunks: Vec<Chunk>,
    /// The keys of chunks that are gone. With those in use, they are the first whole numbers.
    spare_keys: Vec<u32>,
}

#[derive(Clone)]
pub(crate) struct Chunk {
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
        self.chunks.last().map_or(0, |last| last.start as usize + last.slots.len())
    }

    #[inline]
    pub fn slot(&self, id: ItemId) -> Option<usize> {
        match self.ids.get(first_choice(id)) == Some(&id) {
            true => Some(first_choice(id)),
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

    pub fn index(&self, slot: usize) -> usize {
        let (chunk, offset) = self.find(slot);
        self.chunks[chunk].start as usize + offset
    }

    #[inline]
    fn chunk_at(&self, index: usize) -> usize {
        self.chunks.partition_point(|chunk| chunk.start as usize <= index).saturating_sub(1)
    }

    fn find(&self, slot: usize) -> (usize, usize) {
        let place = self.chunks.iter().position(|chunk| chunk.key == self.homes[slot]);
        let place = place.expect("an item's chunk exists");
        let offset = self.chunks[place].slots.iter().position(|&each| each as usize == slot);
        (place, offset.expect("an item is in its chunk"))
    }

    /// Gives a new id a slot, and a place at `index`.
    pub fn insert(&mut self, index: usize, id: ItemId) -> usize {
        let slot = self.create(id);
        self.attach(slot, index);
        slot
    }

    pub fn remove(&mut self, slot: usize) {
        self.detach(slot);
        let id = std::mem::take(&mut self.ids[slot]);
        if slot != first_choice(id) {
            self.displaced.remove(&id);
        }
        self.vacant.push(slot as u32);
    }

    fn create(&mut self, id: ItemId) -> usize {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.ids.push(id);
            self.homes.push(0);
            u32::try_from(self.ids.len() - 1).expect("an array holds under 2^32 items")
        });
        self.ids[slot as usize] = id;
        if slot as usize != first_choice(id) {
            self.displaced.insert(id, slot);
        }
        slot as usize
    }

    /// Puts a slot that has no place at `index`, which is at most the length.
    pub fn attach(&mut self, slot: usize, index: usize) {
        let mut place = self.chunk_at(index);
        if self.chunks.is_empty() {
            self.add_chunk(0, 0, Vec::new());
        } else if self.chunks[place].slots.len() == CHUNK_LEN {
            // Appending fills each chunk, rather than leaving a trail of halves.
            let kept = if index == self.len() { CHUNK_LEN } else { CHUNK_LEN / 2 };
            let full = &mut self.chunks[place];
            let (start, rest) = (full.start + kept as u32, full.slots.split_off(kept));
            self.add_chunk(place + 1, start, rest);
            place += usize::from(index >= start as usize);
        }
        let chunk = &mut self.chunks[place];
        chunk.slots.insert(index - chunk.start as usize, slot as u32);
        self.homes[slot] = chunk.key;
        self.chunks[place + 1..].iter_mut().for_each(|later| later.start += 1);
    }

    /// Takes a slot out of the order, to be attached again.
    pub fn detach(&mut self, slot: usize) {
        let (place, offset) = self.find(slot);
        self.chunks[place].slots.remove(offset);
        self.chunks[place + 1..].iter_mut().for_each(|later| later.start -= 1);
        if self.chunks[place].slots.is_empty() {
            self.remove_chunk(place);
        } else {
            self.join_if_short(place + 1);
        }
        self.join_if_short(place);
    }

    /// Joins a chunk to the one before it, so that the number of chunks follows the length.
    fn join_if_short(&mut self, place: usize) {
        if let Some([before, chunk]) = self.chunks.get(place.wrapping_sub(1)..=place)
            && before.slots.len() + chunk.slots.len() <= CHUNK_LEN / 2
        {
            let slots = self.remove_chunk(place);
            let before = &mut self.chunks[place - 1];
            slots.iter().for_each(|&slot| self.homes[slot as usize] = before.key);
            before.slots.extend(slots);
        }
    }

    fn add_chunk(&mut self, place: usize, start: u32, slots: Vec<u32>) {
        let key = self.spare_keys.pop().unwrap_or(self.chunks.len() as u32);
        slots.iter().for_each(|&slot| self.homes[slot as usize] = key);
        self.chunks.insert(place, Chunk { key, start, slots });
    }

    fn remove_chunk(&mut self, place: usize) -> Vec<u32> {
        let chunk = self.chunks.remove(place);
        self.spare_keys.push(chunk.key);
        chunk.slots
    }

    /// Puts all the slots in a new order.
    pub fn rearrange(&mut self, slots: &[u32]) {
        self.chunks.clear();
        self.spare_keys.clear();
        for (place, slots) in slots.chunks(CHUNK_LEN).enumerate() {
            self.add_chunk(place, (place * CHUNK_LEN) as u32, slots.to_vec());
        }
    }

    /// Makes a patch's removals, additions and moves. It calls `store` with the slot of each
    /// item that goes, and with the slot and words of each that comes.
    ///
    /// A callback may have edited a live array since its patch was made, so what no longer fits
    /// is passed over.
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

/// The slot that an item gets if none has been vacated before it. Finding it there takes no
/// hashing, and no entry in a table.
#[inline]
fn first_choice(id: ItemId) -> usize {
    (id.0 as usize).wrapping_sub(1)
}

/// The entry for a slot in a list that grows with the slots.
pub(crate) fn at_slot<T: Default>(list: &mut Vec<T>, slot: usize) -> &mut T {
    if list.len() <= slot {
        list.resize_with(slot + 1, T::default);
    }
    &mut list[slot]
}
