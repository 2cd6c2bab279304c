//! The fast path of the diff, which captures and compares an object in one pass.

use super::capture::Sink;
use super::{Bound, Vocabulary};
use crate::model::declare::{Field, Spec};
use crate::model::layout::Property;
use crate::model::row::Blobs;

/// A sink that writes an object straight into a new row, and compares it with the old row as it
/// goes.
///
/// It handles only changes to properties of fixed size, in a type of at most 64 properties. On
/// anything else it gives up, and the caller falls back to a [`Capture`](super::Capture).
#[doc(hidden)]
pub struct Overwrite<'a> {
    old: &'a [u32],
    new: &'a mut [u32],
    /// The offset of the next word, in both rows.
    at: usize,
    /// Not zero if any word of the present property has differed.
    difference: u32,
    changed: u64,
    /// Whether a value was out of bounds, or one of varying size has changed.
    gave_up: bool,
    context: OverwriteContext<'a>,
}

/// What an [`Overwrite`] needs besides the rows.
pub(crate) struct OverwriteContext<'a> {
    pub properties: &'a [Property],
    /// The properties that do not lie in the row just as they are captured.
    pub irregular: u64,
    pub blobs: &'a Blobs,
    pub vocabulary: &'a mut Vocabulary,
}

impl<'a> Overwrite<'a> {
    #[inline(always)]
    pub(crate) fn new(old: &'a [u32], new: &'a mut [u32], context: OverwriteContext<'a>) -> Self {
        Self { old, new, at: 0, difference: 0, changed: 0, gave_up: false, context }
    }

    /// The properties that have changed, or `None` if it gave up and the new row must be discarded.
    #[inline(always)]
    pub(crate) fn finish(self) -> Option<u64> {
        (!self.gave_up).then_some(self.changed)
    }

    /// Copies an irregular property from the old row to the new one, and gives up if it has
    /// changed.
    #[inline(always)]
    fn keep<V>(&mut self, index: usize, field: &Field<V>, value: &V) {
        let OverwriteContext { properties, blobs, ref mut vocabulary, .. } = self.context;
        let property = &properties[index];
        self.at = property.words.end;
        let old = &self.old[property.words.clone()];
        copy_words(&mut self.new[property.words.clone()], old);
        let stored = if property.inline { old } else { blobs.resolve(old) };
        let context = OverwriteContext { properties, irregular: 0, blobs, vocabulary };
        let mut check = Overwrite::new(stored, &mut [], context);
        check.field(field, value);
        self.gave_up |= check.gave_up | (check.difference != 0);
    }
}

/// Most irregular properties are short strings, for which a call to `memcpy` costs more than the
/// copy.
#[inline(always)]
fn copy_words(to: &mut [u32], from: &[u32]) {
    match (to.as_mut_array::<{ Blobs::SHORT_WORDS }>(), from.as_array()) {
        (Some(to), Some(from)) => *to = *from,
        _ => to.copy_from_slice(from),
    }
}

/// Compares two slices of one length. For a short slice it compares the two overlapping ends, which
/// avoids a call to `memcmp`.
#[inline(always)]
fn are_equal(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
        bytes.first_chunk().zip(bytes.last_chunk())
    }
    match a.len() {
        4..8 => ends::<4>(a) == ends(b),
        8..=16 => ends::<8>(a) == ends(b),
        _ => a == b,
    }
}

impl Sink for Overwrite<'_> {
    #[inline(always)]
    fn word(&mut self, word: u32) {
        match self.old.get(self.at) {
            Some(old) => self.difference |= old ^ word,
            None => self.gave_up = true,
        }
        if let Some(new) = self.new.get_mut(self.at) {
            *new = word;
        }
        self.at += 1;
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len() as u32);
        let stored: &[u8] = bytemuck::cast_slice(self.old.get(self.at..).unwrap_or_default());
        self.gave_up |= !stored.get(..bytes.len()).is_some_and(|stored| are_equal(stored, bytes));
        self.at += bytes.len().div_ceil(4);
    }

    #[inline(always)]
    fn overflow(&mut self, _: &Spec, _: Bound) {
        self.gave_up = true;
    }

    #[inline(always)]
    fn vocabulary(&mut self) -> &mut Vocabulary {
        self.context.vocabulary
    }

    #[inline(always)]
    fn field<V>(&mut self, field: &Field<V>, value: &V) {
        (field.overwrite)(value, &field.spec, self);
    }

    #[inline(always)]
    fn property<V>(&mut self, index: usize, field: &Field<V>, value: &V) {
        let bit = 1_u64.unbounded_shl(index as u32);
        // The shape is a constant, so for most fields this branch is resolved at compile time.
        if field.shape.is_of_varying_size()
            || !field.shape.is_few_numbers() && self.context.irregular & bit != 0
        {
            return self.keep(index, field, value);
        }
        self.difference = 0;
        self.field(field, value);
        self.changed |= if self.difference == 0 { 0 } else { bit };
    }
}
