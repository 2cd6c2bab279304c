//! [`FastArray`], the list that the game holds, and the runtime's type-erased view of it.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt;
use std::iter::FusedIterator;
use std::ops::{Index, IndexMut};

use super::edits::Edits;
use super::order::{Order, Slots, at_slot, natural_slot};
use super::patch::Patch;
use crate::base::prefetch::prefetch;
use crate::model::callback::Collection;
use crate::model::declare::{Replicated, Shape, Spec};
use crate::model::value::{Capture, Restore, Sink, Vocabulary, Wire};

/// Names an item of one [`FastArray`], on the server and on every client, wherever the item moves.
///
/// An array never gives an id out twice. The default names no item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemId(pub(crate) u64);

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// An ordered list of which only the changes travel: the items that were added, moved or removed,
/// and the changed members of the others.
///
/// It notes which items are borrowed mutably, and a tick compares only those. It must be a field
/// of the object itself. It arrives whole, unless `#[rep(max_len = ...)]` cuts it.
///
/// ```
/// use replicate_runtime::prelude::*;
/// use replicate_runtime::sim::{Link, Simulation};
///
/// #[derive(Replicated, Default)]
/// struct Chest {
///     #[rep(pre_remove)]
///     coins: FastArray<u32>,
///     #[rep(skip)]
///     taken: u32,
/// }
///
/// impl Chest {
///     fn pre_remove_coins(&mut self, id: ItemId) {
///         self.taken += self.coins[id];
///     }
/// }
///
/// let mut sim = Simulation::new(Schema::builder().register::<Chest>().build()?, 1);
/// let player = sim.connect(Link::default().latency_ms(50));
/// let mut coins = FastArray::new();
/// let (copper, gold) = (coins.push(1), coins.push(100));
/// let chest = sim.server_mut().spawn(Chest { coins, taken: 0 })?;
/// sim.settle()?;
///
/// sim.server_mut().get_mut(chest).unwrap().coins.remove(gold);
/// sim.settle()?;
/// let copy = sim.client(player).get(chest).unwrap();
/// assert_eq!((copy.coins.get(copper), copy.taken), (Some(&1), 100));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct FastArray<T> {
    pub(super) order: Order,
    /// By slot.
    pub(super) values: Vec<Option<T>>,
    pub(super) edits: Edits,
    pub(super) last_id: ItemId,
}

impl<T> FastArray<T> {
    /// An empty array.
    pub fn new() -> Self {
        let (order, values, edits, last_id) = Default::default();
        Self { order, values, edits, last_id }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.order.len()
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it has this item.
    pub fn contains(&self, id: ItemId) -> bool {
        self.order.slot(id).is_some()
    }

    /// The item with this id.
    pub fn get(&self, id: ItemId) -> Option<&T> {
        self.values[self.order.slot(id)?].as_ref()
    }

    /// The item with this id, which the next tick compares with what was sent.
    pub fn get_mut(&mut self, id: ItemId) -> Option<&mut T> {
        self.borrow_slot(self.order.slot(id)?)
    }

    /// The item at `index`.
    pub fn get_at(&self, index: usize) -> Option<&T> {
        self.values[self.order.slot_at(index)?].as_ref()
    }

    /// The item at `index`, which the next tick compares with what was sent.
    pub fn get_at_mut(&mut self, index: usize) -> Option<&mut T> {
        self.borrow_slot(self.order.slot_at(index)?)
    }

    /// The id of the item at `index`.
    pub fn id_at(&self, index: usize) -> Option<ItemId> {
        Some(self.order.id(self.order.slot_at(index)?))
    }

    /// Where the item with this id is.
    pub fn index_of(&self, id: ItemId) -> Option<usize> {
        Some(self.order.index(self.order.slot(id)?))
    }

    /// The items in order, each with its id.
    pub fn iter(&self) -> ItemIter<'_, T> {
        ItemIter::new(self)
    }

    /// The items in order, without their ids.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator {
        self.iter().map(|(_, item)| item)
    }

    /// The items in order, each with its id. The next tick compares every one that it yields.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (ItemId, &mut T)> {
        let mut values: Vec<_> = self.values.iter_mut().map(Option::as_mut).collect();
        let edits = &mut self.edits;
        self.order.iter().filter_map(move |(slot, id)| {
            edits.mark(slot, Edits::BORROWED);
            Some((id, values[slot].take()?))
        })
    }

    /// Adds an item at the end.
    pub fn push(&mut self, item: T) -> ItemId {
        self.insert(self.len(), item)
    }

    /// Adds an item at `index`, before the one that is there.
    ///
    /// # Panics
    ///
    /// If `index` is above the length.
    #[track_caller]
    pub fn insert(&mut self, index: usize, item: T) -> ItemId {
        assert!(index <= self.len(), "index {index} is past the end of {} items", self.len());
        self.last_id.0 += 1;
        let slot = self.order.insert(index, self.last_id);
        *at_slot(&mut self.values, slot) = Some(item);
        self.edits.mark(slot, Edits::ADDED);
        self.last_id
    }

    /// Takes out the item with this id. The others keep their order.
    pub fn remove(&mut self, id: ItemId) -> Option<T> {
        self.remove_slot(self.order.slot(id)?)
    }

    /// Takes out the item at `index`. The others keep their order.
    pub fn remove_at(&mut self, index: usize) -> Option<T> {
        self.remove_slot(self.order.slot_at(index)?)
    }

    /// Removes the items for which `keep` returns false.
    pub fn retain(&mut self, mut keep: impl FnMut(ItemId, &T) -> bool) {
        let unwanted = self.iter().filter(|&(id, item)| !keep(id, item)).map(|(id, _)| id);
        for id in unwanted.collect::<Vec<_>>() {
            self.remove(id);
        }
    }

    /// Removes every item. Their ids are not used again.
    pub fn clear(&mut self) {
        self.retain(|_, _| false);
    }

    /// Moves the item at `from`, so that it is at `to`. It keeps its id.
    ///
    /// # Panics
    ///
    /// If either index is not below the length.
    #[track_caller]
    pub fn move_item(&mut self, from: usize, to: usize) {
        let Some(slot) = self.order.slot_at(from).filter(|_| to < self.len()) else {
            panic!("index {} is past the end of {} items", from.max(to), self.len());
        };
        self.order.detach(slot);
        self.order.attach(slot, to);
        self.edits.mark(slot, Edits::MOVED);
    }

    /// Exchanges the places of two items. They keep their ids.
    ///
    /// # Panics
    ///
    /// If either index is not below the length.
    #[track_caller]
    pub fn swap(&mut self, a: usize, b: usize) {
        let (first, second) = (a.min(b), a.max(b));
        self.move_item(second, first);
        if first != second {
            self.move_item(first + 1, second);
        }
    }

    /// Sorts the items, keeping their ids and the order of equal ones. The next tick compares the
    /// whole array, and sends the fewest moves that give this order.
    pub fn sort_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        let mut slots: Vec<_> = self.order.slots().copied().collect();
        slots.sort_by(|&a, &b| compare(self.in_slot(a as usize), self.in_slot(b as usize)));
        self.order.rearrange(&slots);
        self.edits.note_reorder();
    }

    pub(super) fn in_slot(&self, slot: usize) -> &T {
        self.values[slot].as_ref().expect("a slot in the order has a value")
    }

    fn borrow_slot(&mut self, slot: usize) -> Option<&mut T> {
        self.edits.mark(slot, Edits::BORROWED);
        self.values[slot].as_mut()
    }

    fn remove_slot(&mut self, slot: usize) -> Option<T> {
        self.edits.note_removal(slot, self.order.id(slot));
        self.order.remove(slot);
        self.values[slot].take()
    }
}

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
    fn new(array: &'a FastArray<T>) -> Self {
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

/// An object's field that is a fast array.
#[doc(hidden)]
pub struct ArrayField<'a>(pub(crate) &'a mut dyn LiveArray);

/// An [`ArrayField`] that can only be read.
#[doc(hidden)]
pub struct ArrayRef<'a>(pub(crate) &'a dyn LiveArray);

/// A [`FastArray`] as the runtime reaches it, without knowing the type of its items. Each `spec`
/// argument is that of the items.
pub(crate) trait LiveArray {
    fn order(&self) -> &Order;

    fn edits(&self) -> &Edits;

    fn edits_mut(&mut self) -> &mut Edits;

    fn capture_item(&self, slot: usize, spec: &Spec, out: &mut Capture);

    /// Prefetches the items that a patch changes.
    fn prefetch_changed(&self, patch: &Patch);

    /// Applies a patch. That is not recorded as an edit.
    fn apply(&mut self, patch: &Patch, spec: &Spec, vocabulary: &Vocabulary);

    /// Applies a patch, and records it as the game's own edits are recorded.
    fn edit(&mut self, patch: &Patch, spec: &Spec, vocabulary: &Vocabulary) {
        for &id in &patch.removed {
            if let Some(slot) = self.order().slot(id) {
                self.edits_mut().note_removal(slot, id);
            }
        }
        self.apply(patch, spec, vocabulary);
        let placed = patch.placed.iter().map(|item| (item.1, Edits::MOVED));
        let added = patch.added().map(|item| (item.0, Edits::ADDED));
        let changed = patch.changed().map(|item| (item.0, Edits::BORROWED));
        for (id, mark) in placed.chain(added).chain(changed) {
            if let Some(slot) = self.order().slot(id) {
                self.edits_mut().mark(slot, mark);
            }
        }
    }

    /// Takes the whole array out, and leaves an empty one in its place.
    fn set_aside(&mut self) -> Box<dyn Any>;

    /// Restores an array that `set_aside` returned.
    fn put_back(&mut self, array: Box<dyn Any>);
}

impl<T: Wire> LiveArray for FastArray<T> {
    fn order(&self) -> &Order {
        &self.order
    }

    fn edits(&self) -> &Edits {
        &self.edits
    }

    fn edits_mut(&mut self) -> &mut Edits {
        &mut self.edits
    }

    fn capture_item(&self, slot: usize, spec: &Spec, out: &mut Capture) {
        self.in_slot(slot).capture(spec, out);
    }

    fn prefetch_changed(&self, patch: &Patch) {
        for slot in patch.changed().map(|(id, ..)| natural_slot(id)) {
            self.order.prefetch(slot);
            self.values.get(slot).into_iter().for_each(prefetch);
        }
    }

    fn apply(&mut self, patch: &Patch, spec: &Spec, vocabulary: &Vocabulary) {
        self.order.apply(patch, |slot, words| {
            self.edits.vacate(slot);
            *at_slot(&mut self.values, slot) =
                words.map(|words| T::load(spec, &mut Restore::new(words, vocabulary)));
        });
        self.last_id = patch.added().map(|(id, _)| id).fold(self.last_id, ItemId::max);
        for (id, _, words) in patch.changed() {
            if let Some(item) = self.order.slot(id).and_then(|slot| self.values[slot].as_mut()) {
                item.update(spec, &mut Restore::new(words, vocabulary));
            }
        }
    }

    fn set_aside(&mut self) -> Box<dyn Any> {
        Box::new(std::mem::take(self))
    }

    fn put_back(&mut self, array: Box<dyn Any>) {
        *self = *array.downcast().expect("it was set aside from this field");
    }
}

/// The exact form: the last id given out, the length, and each item after its id.
impl<T> FastArray<T> {
    pub(super) fn capture_exact<S: Sink>(
        &self,
        spec: &Spec,
        out: &mut S,
        write: impl Fn(&T, &mut S),
    ) {
        let len = self.len().min(spec.max_len.unwrap_or(usize::MAX));
        out.number(self.last_id.0, true);
        out.word(len as u32);
        for (id, item) in self.iter().take(len) {
            out.number(id.0, true);
            write(item, out);
        }
    }

    /// `read` can leave an item out.
    pub(super) fn load_exact(
        input: &mut Restore<'_>,
        mut read: impl FnMut(ItemId, &mut Restore<'_>) -> Option<T>,
    ) -> Self {
        // Only a corrupt packet has so high an id, or one that is repeated or was never given out.
        let last_id = ItemId(input.number(true).min(u64::MAX / 2));
        let mut array = Self { last_id, ..Self::new() };
        for _ in 0..input.word() {
            let id = ItemId(input.number(true));
            let item = read(id, input);
            if item.is_some() && (1..=last_id.0).contains(&id.0) && !array.contains(id) {
                array.order.insert(array.len(), id);
                array.values.push(item);
            }
        }
        array
    }
}

/// Reads an item. An `old` one keeps its local fields.
pub(super) fn updated<T: Wire>(old: Option<T>, spec: &Spec, input: &mut Restore<'_>) -> T {
    let Some(mut item) = old else { return T::load(spec, input) };
    item.update(spec, input);
    item
}

/// The array has no words in a row, so only its exact form is captured or updated.
impl<T: Wire> Wire for FastArray<T> {
    const SHAPE: Shape = Shape::FastArray(&T::SHAPE);

    #[inline]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        if out.is_exact() {
            self.capture_exact(spec, out, |item, out| item.capture(&spec.of_items(), out));
        }
    }

    /// Builds a handler's old value from [`Items::flatten`](super::Items::flatten).
    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        let (mut array, spec) = (Self::new(), spec.of_items());
        while !input.is_empty() {
            let id = ItemId(input.number(true));
            array.order.insert(array.len(), id);
            array.values.push(Some(T::load(&spec, input)));
            array.last_id = array.last_id.max(id);
        }
        array
    }

    #[inline]
    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        if input.is_exact {
            let (mut old, spec) = (std::mem::take(self), spec.of_items());
            *self = Self::load_exact(input, |id, input| {
                let item = old.order.slot(id).and_then(|slot| old.values[slot].take());
                Some(updated(item, &spec, input))
            });
        }
    }

    #[inline]
    fn as_array(&mut self) -> Option<ArrayField<'_>> {
        Some(ArrayField(self))
    }

    #[inline]
    fn as_array_ref(&self) -> Option<ArrayRef<'_>> {
        Some(ArrayRef(self))
    }
}

#[diagnostic::do_not_recommend]
impl<T> Collection for FastArray<T> {
    type Key = ItemId;

    fn has(&self, id: &ItemId) -> bool {
        self.contains(*id)
    }
}

/// Overwrites `target` with a clone of `source`, but keeps each fast array linked to its mirror.
/// The next diff then matches the items by id. After a plain assignment it would reset the array.
pub(crate) fn clone_keeping_arrays<T: Replicated + Clone>(target: &mut T, source: &T) {
    let properties = T::DESCRIPTOR.properties().iter();
    let arrays = properties.filter(|property| matches!(property.shape, Shape::FastArray(_)));
    let take = |index| Some((index, std::mem::take(target.__array(index)?.0.edits_mut())));
    let edits: Vec<_> = arrays.map(|property| property.index()).filter_map(take).collect();
    target.clone_from(source);
    for (index, earlier) in edits {
        if let Some(ArrayField(array)) = target.__array(index) {
            *array.edits_mut() = earlier.after_rewrite();
        }
    }
}

impl Wire for ItemId {
    const SHAPE: Shape = Shape::Item;

    #[inline]
    fn capture(&self, _: &Spec, out: &mut impl Sink) {
        out.number(self.0, true);
    }

    #[inline]
    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        Self(input.number(true))
    }
}
