//! The standard traits of a [`FastArray`], and its iterators.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::{Index, IndexMut};

use super::edits::Edits;
use super::fast_array::{FastArray, ItemId};
use super::order::Slots;

impl<T> Default for FastArray<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// A clone has the same ids.
impl<T: Clone> Clone for FastArray<T> {
    fn clone(&self) -> Self {
        let (order, values) = (self.order.clone(), self.values.clone());
        Self { order, values, edits: Edits::default(), last_id: self.last_id }
    }
}

/// Equal arrays have equal items, with the same ids and in the same order.
impl<T: PartialEq> PartialEq for FastArray<T> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other)
    }
}

impl<T: Eq> Eq for FastArray<T> {}

impl<T: fmt::Debug> fmt::Debug for FastArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(id, item)| (id.0, item))).finish()
    }
}

impl<T> Extend<T> for FastArray<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| _ = self.push(item));
    }
}

impl<T> FromIterator<T> for FastArray<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut array = Self::new();
        array.extend(items);
        array
    }
}

macro_rules! index_by {
    ($key:ty, $get:ident, $get_mut:ident, $missing:literal) => {
        impl<T> Index<$key> for FastArray<T> {
            type Output = T;

            #[track_caller]
            fn index(&self, key: $key) -> &T {
                let Some(item) = self.$get(key) else { panic!($missing, key) };
                item
            }
        }

        impl<T> IndexMut<$key> for FastArray<T> {
            #[track_caller]
            fn index_mut(&mut self, key: $key) -> &mut T {
                let Some(item) = self.$get_mut(key) else { panic!($missing, key) };
                item
            }
        }
    };
}

index_by!(ItemId, get, get_mut, "the array has no item {}");

index_by!(usize, get_at, get_at_mut, "the array has no item at index {}");

/// The items of a [`FastArray`] in order, each with its id.
#[must_use = "an iterator does nothing until it is advanced"]
pub struct ItemIter<'a, T> {
    array: &'a FastArray<T>,
    slots: Slots<'a>,
    left: usize,
}

impl<'a, T> ItemIter<'a, T> {
    pub(super) fn new(array: &'a FastArray<T>) -> Self {
        Self { array, slots: array.order.slots(), left: array.len() }
    }

    fn yield_slot(&mut self, slot: u32) -> (ItemId, &'a T) {
        self.left -= 1;
        (self.array.order.id(slot as usize), self.array.in_slot(slot as usize))
    }
}

impl<T> Clone for ItemIter<'_, T> {
    fn clone(&self) -> Self {
        Self { array: self.array, slots: self.slots.clone(), left: self.left }
    }
}

impl<T: fmt::Debug> fmt::Debug for ItemIter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

impl<'a, T> Iterator for ItemIter<'a, T> {
    type Item = (ItemId, &'a T);

    fn next(&mut self) -> Option<Self::Item> {
        self.slots.next().map(|&slot| self.yield_slot(slot))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T> DoubleEndedIterator for ItemIter<'_, T> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.slots.next_back().map(|&slot| self.yield_slot(slot))
    }
}

impl<T> ExactSizeIterator for ItemIter<'_, T> {}

impl<T> FusedIterator for ItemIter<'_, T> {}

impl<'a, T> IntoIterator for &'a FastArray<T> {
    type Item = (ItemId, &'a T);
    type IntoIter = ItemIter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> IntoIterator for FastArray<T> {
    type Item = (ItemId, T);
    type IntoIter = std::vec::IntoIter<(ItemId, T)>;

    fn into_iter(mut self) -> Self::IntoIter {
        let items =
            self.order.iter().filter_map(|(slot, id)| Some((id, self.values[slot].take()?)));
        items.collect::<Vec<_>>().into_iter()
    }
}
