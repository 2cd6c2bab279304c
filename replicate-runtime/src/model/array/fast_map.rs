//! [`FastMap`]: a fast array of entries, and an index that finds them by key.

use std::any::Any;
use std::borrow::Borrow;
use std::fmt;
use std::hash::Hash;
use std::ops::Index;

use foldhash::{HashMap, HashSet};

use super::edits::Edits;
use super::fast_array::{ArrayField, ArrayRef, FastArray, ItemId, ItemIter, LiveArray, updated};
use super::order::{Order, at_slot};
use super::patch::Patch;
use crate::model::callback::Collection;
use crate::model::declare::{Shape, Spec};
use crate::model::value::{Capture, Restore, Sink, Vocabulary, Wire, load_key};

/// A map whose cost in a tick follows its changes, and not its length.
///
/// It notes which entries come, go or are borrowed mutably, and a tick compares only those. It
/// iterates in the order of insertion, on every peer. As a [`FastArray`], it must be a field of the
/// object itself, and it arrives whole unless `#[rep(max_len = ...)]` cuts it.
///
/// ```
/// use replicate_runtime::prelude::*;
/// use replicate_runtime::sim::{Link, Simulation};
///
/// #[derive(Replicated, Default)]
/// struct Market {
///     prices: FastMap<String, u32>,
/// }
///
/// let mut sim = Simulation::new(Schema::builder().register::<Market>().build()?, 1);
/// let player = sim.connect(Link::default().latency_ms(50));
/// let market = sim.server_mut().spawn(Market::default())?;
/// sim.server_mut()[market].prices.insert("salt".into(), 3);
/// sim.settle()?;
/// assert_eq!(sim.client(player)[market].prices["salt"], 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct FastMap<K, V> {
    entries: FastArray<(K, V)>,
    ids: HashMap<K, ItemId>,
}

impl<K, V> FastMap<K, V> {
    /// An empty map.
    pub fn new() -> Self {
        Self { entries: FastArray::new(), ids: HashMap::default() }
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The keys and values, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> + ExactSizeIterator {
        self.into_iter()
    }

    /// The keys and values, oldest first. The next tick compares every value that it yields.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.entries.iter_mut().map(|(_, (key, value))| (&*key, value))
    }

    /// The keys, oldest first.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &K> + ExactSizeIterator {
        self.iter().map(|(key, _)| key)
    }

    /// The values, oldest first.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> + ExactSizeIterator {
        self.iter().map(|(_, value)| value)
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.ids.clear();
    }
}

impl<K: Hash + Eq + Clone, V> FastMap<K, V> {
    /// Whether it has this key.
    pub fn contains_key<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.ids.contains_key(key)
    }

    /// The value of a key.
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        Some(&self.entries[*self.ids.get(key)?].1)
    }

    /// The value of a key, which the next tick compares with what was sent.
    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        Some(&mut self.entries[*self.ids.get(key)?].1)
    }

    /// As [`get_mut`](Self::get_mut), but first adds the key if the map lacks it.
    pub fn get_or_insert_with(&mut self, key: K, value: impl FnOnce() -> V) -> &mut V {
        let push = |key: &K| self.entries.push((key.clone(), value()));
        let id = *self.ids.entry(key).or_insert_with_key(push);
        &mut self.entries[id].1
    }

    /// Sets the value of a key, and returns the one that it had. Such a key keeps its place.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        if let Some(old) = self.get_mut(&key) {
            return Some(std::mem::replace(old, value));
        }
        self.ids.insert(key.clone(), self.entries.push((key, value)));
        None
    }

    /// Takes out the value of a key. The other entries keep their order.
    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        Some(self.entries.remove(self.ids.remove(key)?)?.1)
    }

    /// Removes the entries for which `keep` returns false.
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &V) -> bool) {
        self.entries.retain(|_, (key, value)| keep(key, value));
        self.ids.retain(|_, id| self.entries.contains(*id));
    }
}

impl<K, V> Default for FastMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

/// Equal maps have equal entries, in any order.
impl<K: Hash + Eq + Clone, V: PartialEq> PartialEq for FastMap<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl<K: Hash + Eq + Clone, V: Eq> Eq for FastMap<K, V> {}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for FastMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<K: Hash + Eq + Clone, V> Extend<(K, V)> for FastMap<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(key, value)| _ = self.insert(key, value));
    }
}

impl<K: Hash + Eq + Clone, V> FromIterator<(K, V)> for FastMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl<K: Hash + Eq + Clone + Borrow<Q>, V, Q: Hash + Eq + ?Sized> Index<&Q> for FastMap<K, V> {
    type Output = V;

    #[track_caller]
    fn index(&self, key: &Q) -> &V {
        self.get(key).expect("the map has no such key")
    }
}

impl<'a, K, V> IntoIterator for &'a FastMap<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = std::iter::Map<ItemIter<'a, (K, V)>, fn((ItemId, &'a (K, V))) -> Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.iter().map(|(_, (key, value))| (key, value))
    }
}

impl<K: Wire + Hash + Eq + Clone, V: Wire> LiveArray for FastMap<K, V> {
    fn order(&self) -> &Order {
        &self.entries.order
    }

    fn edits(&self) -> &Edits {
        &self.entries.edits
    }

    fn edits_mut(&mut self) -> &mut Edits {
        &mut self.entries.edits
    }

    fn capture_item(&self, slot: usize, spec: &Spec, out: &mut Capture) {
        let (key, value) = self.entries.in_slot(slot);
        key.capture(&spec.of_keys(), out);
        value.capture(spec, out);
    }

    fn prefetch_changed(&self, patch: &Patch) {
        self.entries.prefetch_changed(patch);
    }

    /// A value follows its key and not its id, so it keeps its local fields when the map is
    /// replaced, or the key is removed and inserted again.
    fn apply(&mut self, patch: &Patch, spec: &Spec, vocabulary: &Vocabulary) {
        let FastArray { order, values, edits, last_id } = &mut self.entries;
        let written = || patch.added().chain(patch.changed().map(|(id, _, words)| (id, words)));
        let touched = patch.removed.iter().copied().chain(written().map(|(id, _)| id));
        let mut old: HashMap<K, V> =
            touched.filter_map(|id| values[order.slot(id)?].take()).collect();
        old.keys().for_each(|key| _ = self.ids.remove(key));
        order.apply(patch, |slot, _| _ = edits.vacate(slot));

        let mut displaced = Vec::new();
        for (id, words) in written() {
            let Some(slot) = order.slot(id) else { continue };
            let input = &mut Restore::new(words, vocabulary);
            let key: K = load_key(spec, input);
            let mut value = old.remove(&key);
            match &mut value {
                Some(value) => value.update(spec, input),
                None => value = Some(V::load(spec, input)),
            }
            displaced.extend(self.ids.insert(key.clone(), id));
            *at_slot(values, slot) = value.map(|value| (key, value));
            *last_id = id.max(*last_id);
        }
        // A peer can send one key under two ids. The later entry wins.
        displaced.into_iter().for_each(|id| _ = self.entries.remove(id));
    }

    fn set_aside(&mut self) -> Box<dyn Any> {
        Box::new(std::mem::take(self))
    }

    fn put_back(&mut self, map: Box<dyn Any>) {
        *self = *map.downcast().expect("it was set aside from this field");
    }
}

/// The map has no words in a row, so only its exact form is captured or updated.
impl<K: Wire + Hash + Eq + Clone, V: Wire> Wire for FastMap<K, V> {
    const SHAPE: Shape = Shape::FastArray(&Shape::Entry(&K::SHAPE, &V::SHAPE));

    #[inline]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        if out.is_exact() {
            self.entries.capture_exact(spec, out, |(key, value), out| {
                key.capture(&spec.of_keys(), out);
                value.capture(&spec.of_items(), out);
            });
        }
    }

    /// Builds a handler's old value from [`Items::flatten`](super::Items::flatten).
    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        let mut map = Self::new();
        while !input.is_empty() {
            let _id = ItemId::load(spec, input);
            map.insert(load_key(spec, input), V::load(&spec.of_items(), input));
        }
        map
    }

    #[inline]
    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        if !input.is_exact {
            return;
        }
        let mut old: HashMap<K, V> =
            std::mem::take(self).entries.values.into_iter().flatten().collect();
        let mut seen = HashSet::default();
        self.entries = FastArray::load_exact(input, |_, input| {
            let key: K = load_key(spec, input);
            let value = updated(old.remove(&key), &spec.of_items(), input);
            // Only a corrupt packet repeats a key.
            seen.insert(key.clone()).then_some((key, value))
        });
        self.ids = self.entries.iter().map(|(id, (key, _))| (key.clone(), id)).collect();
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
impl<K: Wire + Hash + Eq + Clone, V: Wire> Collection for FastMap<K, V> {
    type Key = K;

    fn has(&self, key: &K) -> bool {
        self.contains_key(key)
    }

    fn put_back(&mut self, key: K, spec: &Spec, value: &mut Restore<'_>) {
        self.insert(key, V::load(&spec.of_items(), value));
    }

    fn take_out(&mut self, key: &K) {
        self.remove(key);
    }
}
