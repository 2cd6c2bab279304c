//! The two ends of wire form: a [`Sink`] takes a value's words, and a [`Restore`] reads them back.

use super::{Bound, MAX_VALUE_BYTES, MAX_VALUE_WORDS, Vocabulary, Wire};
use crate::base::mask::PropertySet;
use crate::model::array::LiveArray;
use crate::model::declare::{Field, Replicated, Spec};
use crate::model::layout::{ArrayLayout, Layout, Node};

/// Takes a value's wire form, word by word.
#[doc(hidden)]
pub trait Sink: Sized {
    fn word(&mut self, word: u32);

    /// Takes a length, and then the bytes in zero-padded words.
    fn bytes(&mut self, bytes: &[u8]);

    /// Notes that the value did not fit its field.
    fn overflow(&mut self, spec: &Spec, bound: Bound);

    fn vocabulary(&mut self) -> &mut Vocabulary;

    /// The buffer that takes a map, whose entries are sorted once they are all there.
    fn buffer(&mut self) -> &mut Capture;

    /// Takes a field of a derived value.
    fn field<V>(&mut self, field: &Field<V>, value: &V);

    /// Takes a field as property `index` of an object. They come in order.
    fn property<V>(&mut self, index: usize, field: &Field<V>, value: &V);

    /// Whether it takes the exact form.
    #[inline(always)]
    fn is_exact(&self) -> bool {
        false
    }

    /// In the exact form, notes that the float which follows is as good as one within `distance`.
    fn tolerate(&mut self, _distance: f64, _wide: bool) {}

    /// Takes which variant of an enum follows.
    #[inline(always)]
    fn variant(&mut self, index: u32) {
        self.word(index);
    }

    /// Takes a number as two words if `wide`, and otherwise as one.
    #[inline(always)]
    fn number(&mut self, value: u64, wide: bool) {
        self.word(value as u32);
        if wide {
            self.word((value >> 32) as u32);
        }
    }

    /// The `max_len` in force for a field, if it has one.
    #[inline(always)]
    fn max_len(&mut self, spec: &Spec) -> Option<usize> {
        spec.max_len.or(self.vocabulary().defaults.max_len)
    }

    /// Takes the bytes of a value that declares no bound. A value past the size limit is reported,
    /// and taken as empty.
    #[inline(always)]
    fn unbounded_bytes(&mut self, spec: &Spec, bytes: &[u8]) {
        if bytes.len() > MAX_VALUE_BYTES {
            self.overflow(spec, Bound::Size(MAX_VALUE_BYTES));
            return self.word(0);
        }
        self.bytes(bytes);
    }
}

/// A sink that collects an object's wire form in a buffer. It is reused for one object after
/// another, and "the last object" is the one that it holds.
#[doc(hidden)]
pub struct Capture {
    pub(crate) vocabulary: Vocabulary,
    overflows: Vec<Overflow>,
    words: Vec<u32>,
    /// Where each property starts in `words`, and where the last one ends.
    starts: Vec<usize>,
    /// If set, the other properties are skipped and take no words.
    only: Option<PropertySet>,
    /// The entries of the maps that are being captured, the innermost last.
    entries: Vec<EntrySpan>,
    /// Set if it takes the exact form.
    tolerances: Option<Vec<Tolerance>>,
}

/// How far the float at a `position` in a capture's words may be off.
#[derive(Clone, Copy)]
struct Tolerance {
    position: usize,
    distance: f64,
    wide: bool,
}

/// Where an entry of a map lies in a capture's words.
struct EntrySpan {
    start: usize,
    key_end: usize,
    end: usize,
}

/// A value that did not fit its field.
#[derive(Clone, Copy)]
pub(crate) struct Overflow {
    pub property: usize,
    /// The type that declares the field.
    pub owner: &'static str,
    pub field: &'static str,
    pub bound: Bound,
}

impl Overflow {
    /// Returns true if the value is past the size limit. Such a value is not cut: its whole
    /// property keeps the last value that fitted.
    pub fn is_past_limit(&self) -> bool {
        matches!(self.bound, Bound::Size(_))
    }
}

impl Capture {
    pub(crate) fn new(vocabulary: Vocabulary) -> Self {
        let (overflows, words, only, entries) = Default::default();
        Self { vocabulary, overflows, words, starts: vec![0], only, entries, tolerances: None }
    }

    /// A capture that takes the exact form.
    pub(crate) fn exact(vocabulary: Vocabulary) -> Self {
        Self { tolerances: Some(Vec::new()), ..Self::new(vocabulary) }
    }

    /// Whether a property of the last object differs from `other` only in floats that have a
    /// `precision`, and by no more than rounding to it would change them.
    pub(crate) fn is_near(&self, index: usize, other: &[u32]) -> bool {
        let (start, own) = (self.starts[index], self.property(index));
        let tolerances = self.tolerances.as_deref().unwrap_or_default();
        let is_tolerated = |offset: usize| {
            let earlier = tolerances.partition_point(|it| it.position <= start + offset);
            let &Tolerance { position, distance, wide } = tolerances[..earlier].last()?;
            let first =
                position.checked_sub(start).filter(|at| offset <= at + usize::from(wide))?;
            let [a, b] = [own, other].map(|words| match wide {
                true => f64::from_bits(u64::from(words[first + 1]) << 32 | u64::from(words[first])),
                false => f32::from_bits(words[first]).into(),
            });
            Some((a - b).abs() <= distance)
        };
        own.len() == other.len()
            && (0..own.len()).all(|at| own[at] == other[at] || is_tolerated(at) == Some(true))
    }

    /// Captures the properties in `only`, or all of them, in place of the last object's.
    #[inline]
    pub(crate) fn object<T: Replicated>(&mut self, object: &T, only: Option<&PropertySet>) {
        self.overflows.clear();
        self.words.clear();
        self.starts.clear();
        self.starts.push(0);
        self.tolerances.iter_mut().for_each(Vec::clear);
        self.only = only.cloned();
        object.__capture(self);
    }

    /// Adds an overflow for each property whose parts each fit the size limit, but together do not.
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

    /// Replaces each property that is past the size limit with its `old` words.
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

    /// Captures one value of `node` with `write`, in place of the last object or part. The value is
    /// `property`, or an item of it. Earlier overflows are kept. Returns false if the value is past
    /// the size limit.
    #[inline(always)]
    pub(crate) fn part(
        &mut self,
        property: usize,
        node: &Node,
        spec: &Spec,
        write: impl FnOnce(&mut Self),
    ) -> bool {
        let known = self.overflows.len();
        self.words.clear();
        write(self);
        if self.words.len() > node.max_words + MAX_VALUE_WORDS && node.unbounded {
            self.note_overflow(property, spec, Bound::Size(MAX_VALUE_BYTES));
        }
        self.overflows.len() == known || self.blame(property, known)
    }

    /// Puts the overflows from `first` on down to `property`. Returns true if none is past the size
    /// limit.
    #[cold]
    fn blame(&mut self, property: usize, first: usize) -> bool {
        let added = &mut self.overflows[first..];
        added.iter_mut().for_each(|new| new.property = property);
        !added.iter().any(Overflow::is_past_limit)
    }

    /// As `part`, for one item of a fast array.
    #[inline]
    pub(crate) fn item(
        &mut self,
        layout: &ArrayLayout,
        array: &dyn LiveArray,
        slot: usize,
    ) -> bool {
        let ArrayLayout { property, item, spec, .. } = layout;
        self.part(*property, item, spec, |out| array.capture_item(slot, spec, out))
    }

    /// Takes a map's length and its entries, in the order of their words.
    pub(super) fn map<'a, K: Wire, V: Wire>(
        &mut self,
        spec: &Spec,
        entries: impl ExactSizeIterator<Item = (&'a K, &'a V)>,
    ) {
        self.word(0);
        if entries.len() > MAX_VALUE_WORDS {
            return self.overflow(spec, Bound::Size(MAX_VALUE_BYTES));
        }
        let (first_word, first_entry) = (self.words.len(), self.entries.len());
        for (key, value) in entries {
            let start = self.words.len();
            key.capture(&spec.of_keys(), self);
            let key_end = self.words.len();
            value.capture(spec, self);
            self.entries.push(EntrySpan { start, key_end, end: self.words.len() });
        }
        self.sort_entries(first_word, first_entry);
    }

    /// Sorts the last map, and fills in its length. Keys can have one wire form, as when they were
    /// cut. Only the first of those stays.
    fn sort_entries(&mut self, first_word: usize, first_entry: usize) {
        let (words, entries) = (&mut self.words, &mut self.entries[first_entry..]);
        entries.sort_unstable_by(|a, b| words[a.start..a.end].cmp(&words[b.start..b.end]));
        let (unsorted, mut last_key) = (first_word..words.len(), None);
        let mut tolerances = self.tolerances.as_mut().map(|all| {
            let moving = all.split_off(all.partition_point(|it| it.position < first_word));
            (all, moving)
        });
        for &EntrySpan { start, key_end, end } in &*entries {
            if last_key
                .replace(start..key_end)
                .is_none_or(|last| words[last] != words[start..key_end])
            {
                if let Some((all, moving)) = &mut tolerances {
                    let sorted_start = words.len() - unsorted.len();
                    let first = moving.partition_point(|it| it.position < start);
                    let own = moving[first..].iter().take_while(|it| it.position < end);
                    all.extend(own.map(|&it| Tolerance {
                        position: it.position - start + sorted_start,
                        ..it
                    }));
                }
                words.extend_from_within(start..end);
                words[first_word - 1] += 1;
            }
        }
        words.drain(unsorted);
        self.entries.truncate(first_entry);
    }

    /// All the words of the last object or part.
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

    /// The words of one property of the last object.
    #[inline]
    pub(crate) fn property(&self, index: usize) -> &[u32] {
        &self.words[self.starts[index]..self.starts[index + 1]]
    }

    #[cold]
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
        for &word in whole {
            self.word(u32::from_ne_bytes(word));
        }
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

    #[inline]
    fn buffer(&mut self) -> &mut Capture {
        self
    }

    #[inline(always)]
    fn is_exact(&self) -> bool {
        self.tolerances.is_some()
    }

    fn tolerate(&mut self, distance: f64, wide: bool) {
        let position = self.words.len();
        self.tolerances.get_or_insert_default().push(Tolerance { position, distance, wide });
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

/// Appends the wire form of `len` zero bytes: the length, then padded words. Returns the bytes, for
/// the caller to fill in.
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

/// Reads a value back from wire form. The words were captured here or have been validated.
#[derive(Clone)]
#[doc(hidden)]
pub struct Restore<'a> {
    words: &'a [u32],
    pub(crate) vocabulary: &'a Vocabulary,
    pub(crate) is_exact: bool,
}

impl<'a> Restore<'a> {
    #[inline]
    pub(crate) fn new(words: &'a [u32], vocabulary: &'a Vocabulary) -> Self {
        Self { words, vocabulary, is_exact: false }
    }

    /// A reader of the exact form.
    pub(crate) fn exact(words: &'a [u32], vocabulary: &'a Vocabulary) -> Self {
        Self { words, vocabulary, is_exact: true }
    }

    /// Reads which variant of an enum follows. It is one that the enum has.
    #[inline]
    pub fn variant(&mut self) -> u32 {
        self.word()
    }

    /// As [`variant`](Self::variant), but leaves it to be read again.
    #[inline]
    pub fn peek_variant(&self) -> u32 {
        self.words[0]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[inline]
    pub(crate) fn word(&mut self) -> u32 {
        let word = self.words[0];
        self.words = &self.words[1..];
        word
    }

    #[inline]
    pub(crate) fn number(&mut self, wide: bool) -> u64 {
        let low = self.word();
        let high = if wide { self.word() } else { 0 };
        u64::from(high) << 32 | u64::from(low)
    }

    #[inline]
    pub(crate) fn bytes(&mut self) -> &'a [u8] {
        let bytes = bytes_of(self.words);
        self.words = &self.words[1 + bytes.len().div_ceil(4)..];
        bytes
    }
}
