//! An object's properties in wire form, and how a live value comes to differ from them.

use super::array::Scanner;
use super::client_limits::check_client_value;
use super::compare::Comparer;
use super::history::History;
use super::table::Table;
use super::values::Store;
use crate::base::mask::PropertySet;
use crate::model::array::{Items, Patch};
use crate::model::declare::Incoming;
use crate::model::layout::Layout;
use crate::model::row::RowId;
use crate::model::value::{Bound, Capture};

#[derive(Clone, PartialEq)]
pub(crate) enum Value {
    Words(Vec<u32>),
    Items(Box<Items>),
}

/// Some properties, in order, each with a new value.
pub(crate) type Changes = Vec<(usize, Value)>;

/// A value for each property.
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

    /// About how many words it has.
    pub fn words(&self) -> usize {
        let words = |value: &Value| match value {
            Value::Words(words) => words.len(),
            Value::Items(items) => {
                items.len() * items.iter().next().map_or(0, |item| 1 + item.1.len())
            }
        };
        self.0.iter().map(words).sum()
    }

    /// Returns the values that the changes replace.
    pub fn set(&mut self, mut changes: Changes) -> Changes {
        changes.iter_mut().for_each(|(index, value)| std::mem::swap(&mut self.0[*index], value));
        changes
    }

    pub fn select(&self, properties: &PropertySet) -> impl Iterator<Item = (usize, &Value)> {
        properties.iter().map(|index| (index, &self.0[index]))
    }
}

/// A live value, with what it takes to read and write it.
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

    /// The same for the first value of another store of this type.
    pub fn with_store<'b>(&'b mut self, store: &'b mut dyn Store) -> Live<'b> {
        let Self { layout, history, capture, comparer, .. } = self;
        Live { layout, store, place: 0, history, capture, comparer }
    }

    /// Those of `properties` that differ from an image. The capture is left with the overflows.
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

    /// As `changes`, without those that a client may not send. The capture has an overflow for each.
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
        // A patch leaves no marks, so the array's mirror must look at every item.
        live.edits_mut().note_reorder();
    }
}
