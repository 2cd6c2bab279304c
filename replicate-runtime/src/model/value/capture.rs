use super::bound::Bound;
use super::sink::Sink;
use super::vocabulary::{MAX_VALUE_BYTES, MAX_VALUE_WORDS, Vocabulary};
use crate::base::mask::PropertySet;
use crate::model::array::LiveArray;
use crate::model::declare::{Field, Replicated, Spec};
use crate::model::layout::{ArrayLayout, Layout, Span};

/// Takes down an object's properties in wire form. Its buffers serve one object after another.
#[doc(hidden)]
pub struct Capture {
    pub(crate) vocabulary: Vocabulary,
    overflows: Vec<Overflow>,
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

impl Overflow {
    /// Whether the value is past the limit, so that its whole property is held back.
    pub fn is_past_limit(&self) -> bool {
        matches!(self.bound, Bound::Size(_))
    }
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

    /// Notes the properties of the last object whose parts are past the limit only together.
    #[inline]
    pub(crate) fn note_oversized(&mut self, layout: &Layout) {
        if self.words.len() <= MAX_VALUE_WORDS {
            return;
        }
        for (index, property) in layout.properties.iter().enumerate() {
            if property.node.unbounded
                && Self::property(self, index).len() > property.node.max_words + MAX_VALUE_WORDS
            {
                self.note_overflow(index, property.spec, Bound::Size(MAX_VALUE_BYTES));
            }
        }
    }

    /// Gives each property of the last object that is past the limit its `old` words instead.
    #[inline]
    pub(crate) fn hold_oversized<'a>(&mut self, layout: &Layout, old: impl Fn(usize) -> &'a [u32]) {
        self.note_oversized(layout);
        if !self.overflows.iter().any(Overflow::is_past_limit) {
            return;
        }
        for (index, property) in layout.properties.iter().enumerate() {
            let place = self.starts[index]..self.starts[index + 1];
            if self.overflows.iter().any(|each| each.property == index && each.is_past_limit()) {
                let (old, len) = (property.node.take(&mut old(index)), place.len());
                self.words.splice(place, old.iter().copied());
                self.starts[index + 1..].iter_mut().for_each(|at| *at = *at - len + old.len());
            }
        }
    }

    /// Captures one item of a fast array, in place of the last object or item. Overflows add up.
    /// Returns false if the item is past its limit.
    #[inline]
    pub(crate) fn item(
        &mut self,
        layout: &ArrayLayout,
        array: &dyn LiveArray,
        slot: usize,
    ) -> bool {
        let known = self.overflows.len();
        self.words.clear();
        array.capture_item(slot, &layout.spec, self);
        if layout.item.unbounded && self.words.len() > layout.item.max_words + MAX_VALUE_WORDS {
            self.note_overflow(layout.property, &layout.spec, Bound::Size(MAX_VALUE_BYTES));
        }
        let added = &mut self.overflows[known..];
        added.iter_mut().for_each(|new| new.property = layout.property);
        !added.iter().any(Overflow::is_past_limit)
    }

    /// All the words of the last object or item.
    #[inline]
    pub(crate) fn words(&self) -> &[u32] {
        &self.words
    }

    /// The values that did not fit their fields.
    #[inline]
    pub(crate) fn overflows(&self) -> &[Overflow] {
        &self.overflows
    }

    #[inline]
    pub(crate) fn clear_overflows(&mut self) {
        self.overflows.clear();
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
