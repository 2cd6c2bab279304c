//! One state of an array, in wire form.

use super::fast_array::ItemId;
use super::order::{Order, at_slot};
use super::patch::Patch;
use crate::base::prefetch::prefetch;
use crate::model::layout::ArrayLayout;

/// An array's items in order, each with its id and its words.
#[derive(Clone)]
pub(crate) struct Items {
    order: Order,
    words: Words,
}

/// Each item's words, by slot.
#[derive(Clone)]
enum Words {
    Fixed { stride: usize, words: Vec<u32> },
    Varying(Vec<Box<[u32]>>),
}

impl Words {
    #[inline]
    fn get(&self, slot: usize) -> &[u32] {
        match self {
            Self::Fixed { stride, words } => &words[slot * stride..][..*stride],
            Self::Varying(items) => &items[slot],
        }
    }

    /// `None` vacates the slot.
    #[inline]
    fn set(&mut self, slot: usize, value: Option<&[u32]>) {
        match (self, value) {
            (Self::Fixed { stride, words }, Some(value)) => {
                words.resize(words.len().max((slot + 1) * *stride), 0);
                words[slot * *stride..][..*stride].copy_from_slice(value);
            }
            (Self::Fixed { .. }, None) => {}
            (Self::Varying(items), value) => match (at_slot(items, slot), value.unwrap_or(&[])) {
                (stored, value) if stored.len() == value.len() => stored.copy_from_slice(value),
                (stored, value) => *stored = value.into(),
            },
        }
    }
}

impl Items {
    pub fn new(layout: &ArrayLayout) -> Self {
        let words = match layout.item.fixed {
            true => Words::Fixed { stride: layout.item.max_words, words: Vec::new() },
            false => Words::Varying(Vec::new()),
        };
        Self { order: Order::default(), words }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.order.len()
    }

    #[inline]
    pub fn get(&self, id: ItemId) -> Option<&[u32]> {
        Some(self.words.get(self.order.slot(id)?))
    }

    #[inline]
    pub fn prefetch(&self, slot: usize) {
        self.order.prefetch(slot);
        match &self.words {
            Words::Fixed { stride, words } => {
                words.get(slot * stride).into_iter().for_each(prefetch)
            }
            Words::Varying(items) => items.get(slot).into_iter().for_each(prefetch),
        }
    }

    #[inline]
    pub fn contains(&self, id: ItemId) -> bool {
        self.order.slot(id).is_some()
    }

    pub fn index_of(&self, id: ItemId) -> Option<usize> {
        Some(self.order.index(self.order.slot(id)?))
    }

    pub fn id_at(&self, index: usize) -> Option<ItemId> {
        Some(self.order.id(self.order.slot_at(index)?))
    }

    pub fn iter(&self) -> impl Iterator<Item = (ItemId, &[u32])> {
        self.order.iter().map(|(slot, id)| (id, self.words.get(slot)))
    }

    /// Appends an item whose id is new.
    pub fn push(&mut self, id: ItemId, words: &[u32]) {
        self.words.set(self.order.insert(self.len(), id), Some(words));
    }

    #[inline]
    pub fn apply(&mut self, patch: &Patch) {
        self.order.apply(patch, |slot, words| self.words.set(slot, words));
        for (id, _, words) in patch.changed() {
            if let Some(slot) = self.order.slot(id) {
                self.words.set(slot, Some(words));
            }
        }
    }

    /// All items in one list: for each, two words of id and then its own words.
    pub fn flatten(&self) -> Vec<u32> {
        let mut flat = Vec::new();
        for (ItemId(id), words) in self.iter() {
            flat.extend([id as u32, (id >> 32) as u32]);
            flat.extend_from_slice(words);
        }
        flat
    }
}

impl PartialEq for Items {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other.iter())
    }
}
