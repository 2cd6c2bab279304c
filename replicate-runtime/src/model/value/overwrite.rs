use super::bound::Bound;
use super::sink::Sink;
use super::vocabulary::Vocabulary;
use crate::model::declare::{Field, Spec};
use crate::model::layout::Property;
use crate::model::row::Blobs;

/// Compares an object with a row as it writes the next one, with no buffer between them.
///
/// It follows only changes to properties of fixed size. The type has at most 64 properties.
#[doc(hidden)]
pub struct Overwrite<'a> {
    old: &'a [u32],
    new: &'a mut [u32],
    at: usize,
    /// Not zero if any word of the present property has differed.
    difference: u32,
    changed: u64,
    /// Whether a value was out of bounds, or one of varying size has changed.
    is_beaten: bool,
    setting: OverwriteContext<'a>,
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
    pub(crate) fn new(old: &'a [u32], new: &'a mut [u32], setting: OverwriteContext<'a>) -> Self {
        Self { old, new, at: 0, difference: 0, changed: 0, is_beaten: false, setting }
    }

    /// The properties that have changed, unless the new row is of no use.
    #[inline(always)]
    pub(crate) fn finish(self) -> Option<u64> {
        (!self.is_beaten).then_some(self.changed)
    }

    /// Carries a property over to the new row, and checks that it has not changed.
    #[inline(always)]
    fn keep<V>(&mut self, index: usize, field: &Field<V>, value: &V) {
        let OverwriteContext { properties, blobs, ref mut vocabulary, .. } = self.setting;
        let property = &properties[index];
        self.at = property.words.end;
        let old = &self.old[property.words.clone()];
        copy_words(&mut self.new[property.words.clone()], old);
        let stored = if property.inline { old } else { blobs.resolve(old) };
        let setting = OverwriteContext { properties, irregular: 0, blobs, vocabulary };
        let mut check = Overwrite::new(stored, &mut [], setting);
        check.field(field, value);
        self.is_beaten |= check.is_beaten | (check.difference != 0);
    }
}

/// Most are short strings, for which a call to `memcpy` costs more than the copy.
#[inline(always)]
fn copy_words(to: &mut [u32], from: &[u32]) {
    match (to.as_mut_array::<{ Blobs::SHORT_WORDS }>(), from.as_array()) {
        (Some(to), Some(from)) => *to = *from,
        _ => to.copy_from_slice(from),
    }
}

/// Compares two slices of one length. A short one is covered by its two ends, which spares a call.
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
            None => self.is_beaten = true,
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
        self.is_beaten |= !stored.get(..bytes.len()).is_some_and(|stored| are_equal(stored, bytes));
        self.at += bytes.len().div_ceil(4);
    }

    #[inline(always)]
    fn overflow(&mut self, _: &Spec, _: Bound) {
        self.is_beaten = true;
    }

    #[inline(always)]
    fn vocabulary(&mut self) -> &mut Vocabulary {
        self.setting.vocabulary
    }

    #[inline(always)]
    fn field<V>(&mut self, field: &Field<V>, value: &V) {
        (field.overwrite)(value, &field.spec, self);
    }

    #[inline(always)]
    fn property<V>(&mut self, index: usize, field: &Field<V>, value: &V) {
        let bit = 1_u64.unbounded_shl(index as u32);
        // The shape is a constant, which leaves most fields only one branch.
        if field.shape.is_of_varying_size()
            || !field.shape.is_few_numbers() && self.setting.irregular & bit != 0
        {
            return self.keep(index, field, value);
        }
        self.difference = 0;
        self.field(field, value);
        self.changed |= if self.difference == 0 { 0 } else { bit };
    }
}
