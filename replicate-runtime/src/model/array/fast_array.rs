//! The list that the game holds.

use std::cmp::Ordering;
use std::fmt;

use super::edits::Edits;
use super::order::{Order, at_slot};
use super::traits::ItemIter;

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
