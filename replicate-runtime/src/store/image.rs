//! Owned copies of an object's properties in wire form, and what a client may write to them.
//!
//! These serve the objects that clients write. They allocate, so the server's diff uses rows.

use super::array::Scanner;
use super::compare::Comparer;
use super::history::History;
use super::table::Table;
use super::values::Store;
use crate::base::mask::PropertySet;
use crate::model::array::{Items, Patch};
use crate::model::declare::Incoming;
use crate::model::layout::{Layout, Node};
use crate::model::row::RowId;
use crate::model::value::{Bound, Capture};

/// One property's value in wire form.
#[derive(Clone, PartialEq)]
pub(crate) enum Value {
    Words(Vec<u32>),
    /// A fast array.
    Items(Box<Items>),
}

/// Some properties, in order, each with a new value.
pub(crate) type Changes = Vec<(usize, Value)>;

/// A value for each property of an object.
#[derive(Clone)]
pub(crate) struct Image(Vec<Value>);

impl Image {
    /// The values of a row, and the type's default for each fast array.
    pub fn new(table: &Table, row: RowId) -> Self {
        let (layout, row) = (&table.layout, table.history.row(row));
        let values = layout.properties.iter().enumerate().map(|(index, property)| {
            match layout.array(index) {
                Some((number, _)) => Value::Items(table.mirrors.defaults[number].clone().into()),
                None => Value::Words(property.node.take(&mut row.value(property)).to_vec()),
            }
        });
        Self(values.collect())
    }

    pub fn get(&self, property: usize) -> &Value {
        &self.0[property]
    }

    /// An estimate of the image's size in words.
    pub fn words(&self) -> usize {
        let words = |value: &Value| match value {
            Value::Words(words) => words.len(),
            Value::Items(items) => {
                items.len() * items.iter().next().map_or(0, |item| 1 + item.1.len())
            }
        };
        self.0.iter().map(words).sum()
    }

    /// Applies the changes, and returns the values that they replace.
    pub fn set(&mut self, mut changes: Changes) -> Changes {
        changes.iter_mut().for_each(|(index, value)| std::mem::swap(&mut self.0[*index], value));
        changes
    }

    pub fn select(&self, properties: &PropertySet) -> impl Iterator<Item = (usize, &Value)> {
        properties.iter().map(|index| (index, &self.0[index]))
    }
}

/// A live value, with the buffers that are needed to read and write it in wire form.
pub(crate) struct Live<'a> {
    pub layout: &'a Layout,
    pub store: &'a mut dyn Store,
    pub place: usize,
    pub history: &'a mut History,
    pub capture: &'a mut Capture,
    pub comparer: &'a mut Comparer,
}

impl<'a> Live<'a> {
    pub fn new(
        table: &'a mut Table,
        place: usize,
        capture: &'a mut Capture,
        comparer: &'a mut Comparer,
    ) -> Self {
        let Table { layout, store, history, .. } = table;
        Self { layout, store: &mut **store, place, history, capture, comparer }
    }

    /// The value at place 0 of another store of this type, such as a scratch value.
    pub fn with_store<'b>(&'b mut self, store: &'b mut dyn Store) -> Live<'b> {
        let Self { layout, history, capture, comparer, .. } = self;
        Live { layout, store, place: 0, history, capture, comparer }
    }

    /// Those of `properties` that differ from an image. The capture is left with any overflows.
    pub fn changes(&mut self, image: &Image, properties: &PropertySet) -> Changes {
        self.store.capture(self.place, Some(properties), self.capture);
        self.capture.hold_oversized(self.layout, |index| match image.get(index) {
            Value::Words(words) => words,
            Value::Items(_) => &[],
        });
        let mut changes = Changes::new();
        for (index, old) in image.select(properties) {
            if let Value::Words(old) = old {
                let (property, new) =
                    (&self.layout.properties[index], self.capture.property(index));
                let new = self.comparer.change(property, old, new);
                changes.extend(new.map(|words| (index, Value::Words(words.to_vec()))));
            }
        }
        // Scanning overwrites the capture's words, so arrays come last.
        for layout in self.layout.arrays.iter().filter(|each| properties.contains(each.property)) {
            if let Value::Items(old) = image.get(layout.property) {
                let mut scanner =
                    Scanner { layout, capture: self.capture, comparer: self.comparer };
                let new = scanner.sendable(self.store.array(self.place, layout.property), old);
                let new = new.filter(|new| *new != **old);
                changes.extend(new.map(|new| (layout.property, Value::Items(new.into()))));
            }
        }
        changes.sort_unstable_by_key(|change| change.0);
        changes
    }

    /// As `changes`, without the changes that a client may not send. The capture is left with an
    /// overflow for each of those.
    pub fn client_changes(&mut self, image: &Image, properties: &PropertySet) -> Changes {
        let mut changes = self.changes(image, properties);
        let (layout, capture) = (self.layout, &mut *self.capture);
        let limit = capture.vocabulary.defaults.client_limit;
        changes.retain(|(index, new)| {
            // A quantized NaN has already become a number, which is not what the game wrote.
            if capture.overflows_of(*index).any(|bound| bound == Bound::Finite) {
                return false;
            }
            let checked = check_client_value(layout, *index, [image.get(*index), new], limit);
            let spec = layout.properties[*index].spec;
            checked.inspect_err(|&bound| capture.note_overflow(*index, spec, bound)).is_ok()
        });
        changes
    }

    /// Overwrites properties. No handler runs.
    pub fn write<'v>(&mut self, values: impl IntoIterator<Item = (usize, &'v Value)>) {
        let (row, mut received) = (self.history.draft(RowId::DEFAULTS, 0), PropertySet::default());
        for (index, value) in values {
            match value {
                Value::Words(words) => {
                    self.history.set(row, index, words);
                    received.insert(index);
                }
                Value::Items(items) => self.write_array(index, items),
            }
        }
        let (values, vocabulary) = (self.history.row(row), &self.capture.vocabulary);
        self.store.write(self.place, &Incoming { received: &received, row: values, vocabulary });
        self.history.discard(row);
    }

    fn write_array(&mut self, property: usize, new: &Items) {
        let (_, layout) = self.layout.array(property).expect("only an array has items");
        let live = self.store.array(self.place, property);
        let mut scanner = Scanner { layout, capture: self.capture, comparer: self.comparer };
        let (old, mut patch) = (scanner.all(live, new).0, Patch::default());
        patch.between(layout, [&old, new], false);
        live.apply(&patch, &layout.spec, &self.capture.vocabulary);
        // Applying a patch records no edits, so the next copy must compare every item.
        live.edits_mut().note_reorder();
    }
}

/// Checks a client's change to a property. The client checks before it sends, and the server on
/// receipt. `limit` is the schema's `client_value_limit`.
pub(crate) fn check_client_value(
    layout: &Layout,
    property: usize,
    [old, new]: [&Value; 2],
    limit: usize,
) -> Result<(), Bound> {
    let (old, new) = match (old, new) {
        (_, Value::Words(words)) => {
            return check_words(&layout.properties[property].node, words, limit);
        }
        (Value::Items(old), Value::Items(new)) => (old, new),
        (Value::Words(_), Value::Items(_)) => unreachable!("an array always has items"),
    };
    let (_, array) = layout.array(property).expect("only an array has items");
    let mut weight = 0;
    for (id, words) in new.iter() {
        weight += array.item.weight(words).max(1);
        // An unchanged item may have come from the server, which has no such limits.
        if old.get(id) != Some(words) {
            check_words(&array.item, words, limit)?;
        }
    }
    let max_weight = array.max_client_weight(limit);
    if weight > max_weight { Err(Bound::Size(max_weight.saturating_mul(4))) } else { Ok(()) }
}

fn check_words(node: &Node, words: &[u32], limit: usize) -> Result<(), Bound> {
    if node.weight(words) > node.max_words_within(limit) {
        return Err(Bound::Size(limit));
    }
    node.is_finite(words).then_some(()).ok_or(Bound::Finite)
}
