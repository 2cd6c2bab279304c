//! The diff of one object: writes its live value over a row, and notes which properties change.

use super::capture::{Capture, Sink};
use super::compare::Comparer;
use super::{Bound, Vocabulary};
use crate::base::mask::PropertySet;
use crate::model::declare::{Field, Spec};
use crate::model::layout::{Property, same_value};
use crate::model::row::Blobs;

/// A sink that brings a row up to date with an object, in one pass over the object.
///
/// A [flat](Property::is_flat) property is compared as its words go into the row. Any other is
/// collected in `capture` first, since it may not fit the row, or may have to keep its old value.
#[doc(hidden)]
pub struct Overwrite<'a> {
    pub(crate) properties: &'a [Property],
    pub(crate) row: &'a mut [u32],
    pub(crate) blobs: &'a mut Blobs,
    /// It is left with the values that did not fit their fields.
    pub(crate) capture: &'a mut Capture,
    pub(crate) comparer: &'a mut Comparer,
    pub(crate) changed: &'a mut PropertySet,
    pub(crate) position: Position,
}

/// How far an [`Overwrite`] has come.
#[derive(Default)]
pub(crate) struct Position {
    property: usize,
    /// The offset of the next word in the row.
    word: usize,
    /// Not zero if any word of the property has differed.
    difference: u32,
}

/// Stores the captured value of a property in `row`. Returns true if that is a change.
fn store(
    property: &Property,
    new: &[u32],
    row: &mut [u32],
    blobs: &mut Blobs,
    comparer: &mut Comparer,
) -> bool {
    let stored = &mut row[property.words.clone()];
    let old = if property.inline { &*stored } else { blobs.resolve(stored) };
    !same_value(old, new)
        && comparer
            .change(property, old, new)
            .map(|new| blobs.replace(property, new, stored))
            .is_some()
}

impl Sink for Overwrite<'_> {
    #[inline(always)]
    fn word(&mut self, word: u32) {
        let old = std::mem::replace(&mut self.row[self.position.word], word);
        self.position.difference |= old ^ word;
        self.position.word += 1;
    }

    fn bytes(&mut self, _: &[u8]) {
        unreachable!("a flat property has only numbers");
    }

    fn buffer(&mut self) -> &mut Capture {
        unreachable!("a flat property has only numbers");
    }

    #[inline(always)]
    fn overflow(&mut self, spec: &Spec, bound: Bound) {
        self.capture.note_overflow(self.position.property, spec, bound);
    }

    #[inline(always)]
    fn vocabulary(&mut self) -> &mut Vocabulary {
        &mut self.capture.vocabulary
    }

    #[inline(always)]
    fn field<V>(&mut self, field: &Field<V>, value: &V) {
        (field.overwrite)(value, &field.spec, self);
    }

    // The shape is a constant, so for most fields only one of the branches is compiled.
    #[inline(always)]
    fn property<V>(&mut self, index: usize, field: &Field<V>, value: &V) {
        let is_changed = if field.shape.is_few_numbers()
            || !field.shape.has_length() && self.properties[index].is_flat
        {
            (self.position.property, self.position.difference) = (index, 0);
            self.field(field, value);
            // A short variant is padded with zeros.
            while !field.shape.is_few_numbers()
                && self.position.word < self.properties[index].words.end
            {
                self.word(0);
            }
            self.position.difference != 0
        } else {
            let property = &self.properties[index];
            self.position.word = property.words.end;
            self.capture.part(index, &property.node, property.spec, |out| out.field(field, value))
                && store(property, self.capture.words(), self.row, self.blobs, self.comparer)
        };
        self.changed.add_group(index / 64, u64::from(is_changed) << (index % 64));
    }
}
