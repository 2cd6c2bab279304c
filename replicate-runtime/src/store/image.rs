//! Owned copies of an object's properties in wire form, and what a client may write to them.
//!
//! These serve the objects that clients write. A short value needs no allocation, and a fast array
//! changes by a patch, so a write costs what it changes.

use smallvec::SmallVec;

use super::array::Scanner;
use super::table::Table;
use super::values::Store;
use crate::base::mask::PropertySet;
use crate::base::prefetch::prefetch;
use crate::model::array::{Items, Patch};
use crate::model::declare::Incoming;
use crate::model::layout::{ArrayLayout, Layout, Node};
use crate::model::row::RowId;
use crate::model::value::{Bound, Capture, Comparer};

pub(crate) type Words = SmallVec<[u32; 4]>;

/// One property's value in wire form.
pub(crate) enum Value {
    Words(Words),
    /// A fast array, with the sum of its items' [weights](item_weight).
    Items(Box<Items>, usize),
}

/// A change to one property.
#[derive(Clone)]
pub(crate) enum Delta {
    /// The whole new value.
    Words(Words),
    Patch(Box<Patch>),
}

/// The changes to some properties of an image, in order.
pub(crate) type Changes = SmallVec<[(usize, Delta); 2]>;

/// The properties that `changes` names.
pub(crate) fn changed(changes: &Changes) -> PropertySet {
    changes.iter().map(|change| change.0).collect()
}

/// A value for each property of an object.
pub(crate) struct Image(Box<[Value]>);

impl Image {
    /// The values of a row, and the type's default for each fast array.
    pub fn new(table: &Table, row: RowId) -> Self {
        Self::with_arrays(table, row, |number| table.mirrors.defaults[number].clone())
    }

    /// The values of a row, and what `items` gives for the number of each fast array.
    pub fn with_arrays(table: &Table, row: RowId, items: impl Fn(usize) -> Items) -> Self {
        let (layout, row) = (&table.layout, table.history.row(row));
        let values = layout.properties.iter().enumerate().map(|(index, property)| {
            let Some((number, array)) = layout.array(index) else {
                return Value::Words(property.node.take(&mut row.value(property)).into());
            };
            let items = items(number);
            let weight = items.iter().map(|(_, words)| item_weight(array, words)).sum();
            Value::Items(items.into(), weight)
        });
        Self(values.collect())
    }

    pub fn get(&self, property: usize) -> &Value {
        &self.0[property]
    }

    /// The items of a property that is a fast array.
    pub fn items(&self, property: usize) -> &Items {
        let Value::Items(items, _) = self.get(property) else { unreachable!("it is an array") };
        items
    }

    pub fn select(&self, properties: &PropertySet) -> impl Iterator<Item = (usize, &Value)> {
        properties.iter().map(|index| (index, &self.0[index]))
    }

    pub fn prefetch(&self) {
        self.0.first().into_iter().for_each(prefetch);
    }

    /// An estimate of the image's size in words.
    pub fn words(&self) -> usize {
        let words = |value: &Value| match value {
            Value::Words(words) => words.len(),
            Value::Items(items, weight) => items.len() + weight,
        };
        self.0.iter().map(words).sum()
    }

    /// Applies the changes. They are left with their patches, and with the words that they replace.
    pub fn apply(&mut self, layout: &Layout, changes: &mut Changes) {
        for (property, delta) in changes {
            match (&mut self.0[*property], delta) {
                (Value::Words(old), Delta::Words(new)) => std::mem::swap(old, new),
                (Value::Items(items, weight), Delta::Patch(patch)) => {
                    *weight = weight_after(array(layout, *property), items, *weight, patch);
                    items.apply(patch);
                }
                _ => unreachable!("only an array has patches"),
            }
        }
    }

    /// Whether a change would leave its property as it is.
    pub fn has(&self, property: usize, delta: &Delta) -> bool {
        match delta {
            Delta::Words(new) => matches!(self.get(property), Value::Words(old) if old == new),
            Delta::Patch(patch) => patch.is_empty(),
        }
    }

    /// The most words that are read of a client's write to a property. The client may be sending back
    /// a value from the server, which has no such `limit`.
    pub fn room(&self, layout: &Layout, property: usize, limit: usize) -> usize {
        let node = &layout.properties[property].node;
        match self.get(property) {
            Value::Words(words) => node.max_words_within(limit).max(node.weight(words)),
            Value::Items(_, weight) => {
                array(layout, property).max_client_weight(limit).max(*weight)
            }
        }
    }

    /// Checks a client's change to a property. The client checks before it sends, and the server on
    /// receipt. `limit` is the schema's `client_value_limit`.
    pub fn check_client_change(
        &self,
        layout: &Layout,
        (property, delta): &(usize, Delta),
        limit: usize,
    ) -> Result<(), Bound> {
        match (self.get(*property), delta) {
            (_, Delta::Words(new)) => check_words(&layout.properties[*property].node, new, limit),
            (Value::Items(items, weight), Delta::Patch(patch)) => {
                // An unchanged item may have come from the server, which has no such limits.
                let array = array(layout, *property);
                new_words(patch).try_for_each(|words| check_words(&array.item, words, limit))?;
                let max_weight = array.max_client_weight(limit);
                let fits = weight_after(array, items, *weight, patch) <= max_weight;
                fits.then_some(()).ok_or(Bound::Size(max_weight.saturating_mul(4)))
            }
            _ => unreachable!("only an array has patches"),
        }
    }
}

fn check_words(node: &Node, words: &[u32], limit: usize) -> Result<(), Bound> {
    if node.weight(words) > node.max_words_within(limit) {
        return Err(Bound::Size(limit));
    }
    node.is_finite(words).then_some(()).ok_or(Bound::Finite)
}

fn array(layout: &Layout, property: usize) -> &ArrayLayout {
    layout.array(property).expect("the property is an array").1
}

/// What an item counts towards a client's limit for its array.
fn item_weight(array: &ArrayLayout, words: &[u32]) -> usize {
    array.item.weight(words).max(1)
}

/// The values of a patch's added and changed items.
fn new_words(patch: &Patch) -> impl Iterator<Item = &[u32]> {
    patch.added().map(|item| item.1).chain(patch.changed().map(|item| item.2))
}

/// The weight of `items` once they are patched, given their present `weight`.
fn weight_after(array: &ArrayLayout, items: &Items, weight: usize, patch: &Patch) -> usize {
    let replaced = patch.removed.iter().copied().chain(patch.changed().map(|item| item.0));
    let weigh = |words| item_weight(array, words);
    weight + new_words(patch).map(weigh).sum::<usize>()
        - replaced.filter_map(|id| items.get(id)).map(weigh).sum::<usize>()
}

/// A live value, with the buffers that are needed to read and write it in wire form.
pub(crate) struct Live<'a> {
    pub table: &'a mut Table,
    /// Set if the value is no object's, and is at place 0 of a store of its own.
    scratch: Option<&'a mut dyn Store>,
    place: usize,
    pub capture: &'a mut Capture,
    comparer: &'a mut Comparer,
}

impl<'a> Live<'a> {
    pub fn new(
        table: &'a mut Table,
        place: usize,
        capture: &'a mut Capture,
        comparer: &'a mut Comparer,
    ) -> Self {
        Self { table, scratch: None, place, capture, comparer }
    }

    /// The value at place 0 of another store of this type.
    pub fn in_store(self, store: &'a mut dyn Store) -> Self {
        Self { scratch: Some(store), place: 0, ..self }
    }

    /// The value's store and place.
    pub fn location(&self) -> (&dyn Store, usize) {
        (self.scratch.as_deref().unwrap_or(&*self.table.store), self.place)
    }

    /// Those of `properties` that differ from an image. The capture is left with any overflows.
    pub fn changes(&mut self, image: &Image, properties: &PropertySet) -> Changes {
        self.compare(image, properties, false)
    }

    /// As `changes`, but looks only at the items that the arrays have recorded as edited. So the
    /// image must be a state that the value has had since its arrays were last linked to their
    /// mirrors.
    pub fn edits(&mut self, image: &Image, properties: &PropertySet) -> Changes {
        self.compare(image, properties, self.scratch.is_none())
    }

    fn compare(&mut self, image: &Image, properties: &PropertySet, uses_edits: bool) -> Changes {
        let (Table { layout, store, mirrors, .. }, place) = (&mut *self.table, self.place);
        let store = self.scratch.as_deref().unwrap_or(&**store);
        store.capture(place, Some(properties), self.capture);
        self.capture.hold_oversized(layout, |index| match image.get(index) {
            Value::Words(words) => words,
            Value::Items(..) => &[],
        });
        let mut changes = Changes::new();
        for (index, old) in image.select(properties) {
            let (property, new) = (&layout.properties[index], self.capture.property(index));
            if let Value::Words(old) = old
                && let Some(new) = self.comparer.change(property, old, new)
            {
                changes.push((index, Delta::Words(Words::from_slice(new))));
            }
        }
        // Scanning overwrites the capture's words, so arrays come last.
        let arrays = layout.arrays.iter().enumerate();
        for (number, array) in arrays.filter(|(_, array)| properties.contains(array.property)) {
            let (property, mut patch) = (array.property, Patch::default());
            let (live, old) = (store.array_ref(place, property), image.items(property));
            let mut scanner =
                Scanner { layout: array, capture: self.capture, comparer: self.comparer };
            // No record shows a write through a shared reference.
            let is_recorded = uses_edits
                && !layout.swept.contains(property)
                && mirrors.get_mut(place, number).check_link(live);
            if !is_recorded || scanner.edits(live, old, &mut patch).is_none() {
                let Some(new) = scanner.sendable(live, old) else { continue };
                patch.between(array, [old, &new], false);
            }
            if !patch.is_empty() {
                let position = changes.partition_point(|change| change.0 < property);
                changes.insert(position, (property, Delta::Patch(patch.into())));
            }
        }
        changes
    }

    /// As `edits`, without the changes that a client may not send. The capture is left with an
    /// overflow for each of those.
    pub fn client_edits(&mut self, image: &Image, properties: &PropertySet) -> Changes {
        let mut changes = self.edits(image, properties);
        let (layout, capture) = (&self.table.layout, &mut *self.capture);
        let limit = capture.vocabulary.defaults.client_limit;
        changes.retain(|change| {
            // A quantized NaN has already become a number, which is not what the game wrote.
            if capture.overflows_of(change.0).any(|bound| bound == Bound::Finite) {
                return false;
            }
            let (checked, spec) = (
                image.check_client_change(layout, change, limit),
                layout.properties[change.0].spec,
            );
            checked.inspect_err(|&bound| capture.note_overflow(change.0, spec, bound)).is_ok()
        });
        changes
    }

    /// Whether a fast array has an image's items and no others. The image is as for `edits`.
    pub fn has_items(&mut self, image: &Image, property: usize) -> bool {
        let is_equal = self.edits(image, &[property].into_iter().collect()).is_empty();
        let (store, place) = self.location();
        // A comparison passes over the items that cannot be sent.
        is_equal
            && store.array_ref(place, property).order().len() == image.items(property).len()
            && !self.capture.overflows().iter().any(|overflow| overflow.is_past_limit())
    }

    /// Makes changes both to an image and to the value. The image is as for `edits`.
    pub fn apply(&mut self, image: &mut Image, mut changes: Changes) {
        let mut whole = PropertySet::default();
        for &(property, ref delta) in &changes {
            match delta {
                Delta::Patch(patch) if self.has_items(image, property) => {
                    self.edit(property, patch)
                }
                _ => whole.insert(property),
            }
        }
        image.apply(&self.table.layout, &mut changes);
        self.write(image, &whole);
    }

    /// Overwrites properties with those of an image. No handler runs.
    pub fn write(&mut self, image: &Image, properties: &PropertySet) {
        let row = self.table.history.draft(RowId::DEFAULTS, 0);
        let mut received = PropertySet::default();
        for (property, value) in image.select(properties) {
            match value {
                Value::Words(words) => {
                    self.table.history.set(row, property, words);
                    received.insert(property);
                }
                Value::Items(new, _) => {
                    let store = self.scratch.as_deref().unwrap_or(&*self.table.store);
                    let (layout, mut patch) =
                        (array(&self.table.layout, property), Patch::default());
                    let mut scanner =
                        Scanner { layout, capture: self.capture, comparer: self.comparer };
                    let (old, _) = scanner.all(store.array_ref(self.place, property), new);
                    patch.between(layout, [&old, new], false);
                    self.edit(property, &patch);
                }
            }
        }
        let Table { store, history, .. } = &mut *self.table;
        let (values, vocabulary) = (history.row(row), &self.capture.vocabulary);
        let incoming = Incoming { received: &received, row: values, vocabulary };
        self.scratch.as_deref_mut().unwrap_or(&mut **store).write(self.place, &incoming);
        history.discard(row);
    }

    fn edit(&mut self, property: usize, patch: &Patch) {
        let Table { store, layout, .. } = &mut *self.table;
        let live = self.scratch.as_deref_mut().unwrap_or(&mut **store).array(self.place, property);
        live.edit(patch, &array(layout, property).spec, &self.capture.vocabulary);
    }
}
