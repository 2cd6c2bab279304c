use super::{Sink, Vocabulary};
use crate::array::LiveArray;
use crate::declare::{Field, Replicated, Spec};
use crate::mask::PropertySet;
use crate::notify::Bound;
use crate::schema::ArrayLayout;
use crate::schema::Span;

/// Takes down an object's properties in wire form. Its buffers serve one object after another.
#[doc(hidden)]
pub struct Capture {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) overflows: Vec<Overflow>,
    words: Vec<u32>,
    /// Where each property starts in `words`, and where the last one ends.
    starts: Vec<usize>,
    only: Option<PropertySet>,
}

/// A value that did not fit its field.
#[derive(Clone, Copy)]
pub(crate) struct Overflow {
    pub property: usize,
    pub owner: &'static str,
    pub field: &'static str,
    pub bound: Bound,
}

impl Capture {
    pub(crate) fn new(vocabulary: Vocabulary) -> Self {
        Self {
            vocabulary,
            overflows: Vec::new(),
            words: Vec::new(),
            starts: Vec::new(),
            only: None,
        }
    }

    /// Captures the properties in `only`, or all of them, in place of the last object's.
    #[inline]
    pub(crate) fn object<T: Replicated>(&mut self, object: &T, only: Option<&PropertySet>) {
        self.overflows.clear();
        self.words.clear();
        self.starts.clear();
        self.starts.push(0);
        self.only = only.cloned();
        object.__capture(self);
    }

    /// The words of some of the last object's properties.
    #[inline]
    pub(crate) fn span(&self, span: &Span) -> &[u32] {
        &self.words[self.starts[span.first_property]..][..span.words.len()]
    }

    /// Captures one item of a fast array, in place of the last object or item. Overflows add up.
    #[inline]
    pub(crate) fn item(&mut self, layout: &ArrayLayout, array: &dyn LiveArray, slot: usize) {
        let known = self.overflows.len();
        self.words.clear();
        array.capture_item(slot, &layout.spec, self);
        self.overflows[known..].iter_mut().for_each(|new| new.property = layout.property);
    }

    #[inline]
    pub(crate) fn last_item(&self) -> &[u32] {
        &self.words
    }

    /// The bounds that a property of the last object went past.
    #[inline]
    pub(crate) fn overflows_of(&self, property: usize) -> impl Iterator<Item = Bound> {
        self.overflows.iter().filter(move |each| each.property == property).map(|each| each.bound)
    }

    #[inline]
    pub(crate) fn property(&self, index: usize) -> &[u32] {
        &self.words[self.starts[index]..self.starts[index + 1]]
    }

    pub(crate) fn note_overflow(&mut self, property: usize, spec: &Spec, bound: Bound) {
        self.overflows.push(Overflow { property, owner: spec.owner, field: spec.field, bound });
    }
}

impl Sink for Capture {
    #[inline]
    fn word(&mut self, word: u32) {
        self.words.push(word);
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len() as u32);
        let (whole, rest) = bytes.as_chunks();
        self.words.extend(whole.iter().map(|&word| u32::from_ne_bytes(word)));
        if !rest.is_empty() {
            let byte = |index| rest.get(index).copied().unwrap_or(0);
            self.word(u32::from_ne_bytes([byte(0), byte(1), byte(2), 0]));
        }
    }

    #[cold]
    fn overflow(&mut self, spec: &Spec, bound: Bound) {
        self.note_overflow(self.starts.len() - 1, spec, bound);
    }

    #[inline]
    fn vocabulary(&mut self) -> &mut Vocabulary {
        &mut self.vocabulary
    }

    #[inline(always)]
    fn field<V>(&mut self, field: &Field<V>, value: &V) {
        (field.capture)(value, &field.spec, self);
    }

    #[inline(always)]
    fn property<V>(&mut self, index: usize, field: &Field<V>, value: &V) {
        if self.only.as_ref().is_none_or(|only| only.contains(index)) {
            self.field(field, value);
        }
        self.starts.push(self.words.len());
    }
}

/// Appends the wire form of `len` bytes, a length and then zero-padded words, to be filled in.
#[inline]
pub(crate) fn push_bytes(words: &mut Vec<u32>, len: usize) -> &mut [u8] {
    words.push(len as u32);
    let start = words.len();
    words.resize(start + len.div_ceil(4), 0);
    &mut bytemuck::cast_slice_mut(&mut words[start..])[..len]
}

/// The bytes whose wire form starts `words`.
#[inline]
pub(crate) fn bytes_of(words: &[u32]) -> &[u8] {
    &bytemuck::cast_slice(&words[1..])[..words[0] as usize]
}
