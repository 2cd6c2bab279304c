//! One version of an object, as a row of words.
//!
//! ```text
//! tick (2 words) | previous row | flags (1 or more) | timing (0 or 1) | properties
//! ```
//!
//! The versions of an object form a chain, from the newest back through `previous`. A smoothed type
//! keeps its marks in the top bits of its last word of flags, and has the word of timing if clients
//! can write it. This module only reads rows: the history in `store` owns and writes them.

mod blobs;

use std::sync::Arc;

pub(crate) use blobs::Blobs;

use super::layout::{Group, Layout, Property};
use crate::base::mask::ones;

// The offsets of the header's words.
pub(crate) const TICK: usize = 0;
pub(crate) const PREVIOUS: usize = 2;
pub(crate) const FLAGS: usize = 3;
/// The flags that come before those of the conditional properties.
pub(crate) const OBJECT_FLAGS: usize = 3;
/// How many of the flags' bits the marks take.
pub(crate) const MARK_BITS: u32 = 15;
pub(crate) const MARKS_SHIFT: u32 = u32::BITS - MARK_BITS;

/// What all the rows of one type share, and what it takes to read one.
pub(crate) struct RowFormat {
    pub layout: Arc<Layout>,
    /// The last word of a row that has flags.
    pub last_flags: usize,
    /// The words that come before the properties.
    pub header_words: usize,
    /// The values that are too long for a row, which holds their indices instead.
    pub blobs: Blobs,
}

impl RowFormat {
    pub fn new(layout: Arc<Layout>) -> Self {
        let marks = if layout.is_smoothed { MARK_BITS as usize } else { 0 };
        let last_flags = FLAGS + (OBJECT_FLAGS + layout.conditional.len() + marks - 1) / 32;
        let header_words = last_flags + 1 + usize::from(layout.has_timing());
        Self { layout, last_flags, header_words, blobs: Blobs::default() }
    }

    /// A property's wire form, perhaps with zeros after it, from the [values](Row::values) of a row.
    #[inline]
    pub fn value<'a>(&'a self, property: &Property, values: &'a [u32]) -> &'a [u32] {
        let words = &values[property.words.clone()];
        if property.inline { words } else { self.blobs.resolve(words) }
    }

    #[inline]
    pub fn has_timing(&self) -> bool {
        self.header_words > self.last_flags + 1
    }
}

/// The index of a row in its type's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RowId(pub(crate) u32);

impl RowId {
    /// The row with the type's `Default`, at tick 0. It ends every chain, and is the head of an
    /// empty chain.
    pub const DEFAULTS: Self = Self(0);
}

/// What a client knows about a version, apart from its values. The server has no flags, and keeps
/// [`Row::written`] in the same word.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// The client holds a copy at this version.
    Alive,
    Owned,
    Autonomous,
    /// The client may see the property with this index among the conditional ones.
    Permitted(usize),
}

impl Flag {
    #[inline]
    pub(crate) fn word_and_bit(self) -> (usize, u32) {
        let position = match self {
            Self::Alive => 0,
            Self::Owned => 1,
            Self::Autonomous => 2,
            Self::Permitted(place) => OBJECT_FLAGS + place,
        };
        (FLAGS + position / 32, 1 << (position % 32))
    }
}

/// One version of an object.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) format: &'a RowFormat,
    pub(crate) header: &'a [u32; FLAGS + 1],
    pub(crate) flags: &'a [u32],
    pub(crate) values: &'a [u32],
}

impl<'a> Row<'a> {
    /// How many properties [`written`](Self::written) covers.
    pub const WRITTEN_BITS: usize = 32;

    #[inline(always)]
    pub(crate) fn new(format: &'a RowFormat, words: &'a [u32]) -> Self {
        let (header, flags) = words.split_first_chunk().expect("a row has a header");
        Self { format, header, flags, values: &words[format.header_words..] }
    }

    /// On the server, the properties that changed with this version, among the first
    /// [`WRITTEN_BITS`](Self::WRITTEN_BITS).
    #[inline]
    pub fn written(self) -> u64 {
        self.header[FLAGS].into()
    }

    #[inline]
    pub fn tick(self) -> u64 {
        u64::from(self.header[TICK + 1]) << 32 | u64::from(self.header[TICK])
    }

    #[inline]
    pub fn previous(self) -> RowId {
        RowId(self.header[PREVIOUS])
    }

    #[inline]
    pub fn has(self, flag: Flag) -> bool {
        let (word, bit) = flag.word_and_bit();
        self.header_word(word) & bit != 0
    }

    #[inline]
    fn header_word(self, word: usize) -> u32 {
        if word == FLAGS { self.header[FLAGS] } else { self.flags[word - FLAGS - 1] }
    }

    /// The stored form of the version's marks, if its type is smoothed.
    #[inline]
    pub fn marks(self) -> u32 {
        self.header_word(self.format.last_flags) >> MARKS_SHIFT
    }

    /// The stored form of its timing, which is 0 if its type has none.
    #[inline]
    pub fn timing(self) -> u32 {
        if self.format.has_timing() { self.header_word(self.format.last_flags + 1) } else { 0 }
    }

    /// A property's wire form, perhaps with zeros after it.
    #[inline]
    pub fn property(self, index: usize) -> &'a [u32] {
        self.value(&self.format.layout.properties[index])
    }

    #[inline]
    pub fn value(self, property: &Property) -> &'a [u32] {
        self.format.value(property, self.values)
    }

    /// The words of all its properties.
    #[inline]
    pub fn values(self) -> &'a [u32] {
        self.values
    }

    /// The properties of a group that differ between two rows of one history.
    #[inline(always)]
    pub fn differences(self, other: Self, group: &Group) -> u64 {
        let differing = self.format.layout.differing(group, [self.values, other.values]);
        // Two blobs can hold one value.
        ones(differing & group.out_of_line).fold(differing, |differing, position| {
            let index = group.properties.start + position;
            differing & !(u64::from(self.property(index) == other.property(index)) << position)
        })
    }

    /// Whether the client could see a property at this version.
    #[inline]
    pub fn permits(self, index: usize) -> bool {
        let conditional = self.format.layout.properties[index].conditional;
        conditional.is_none_or(|place| self.has(Flag::Permitted(place)))
    }

    /// The properties of a group that the client could not see at this version.
    #[inline(always)]
    pub fn withheld(self, group: &Group) -> u64 {
        let places = ones(group.conditional).zip(group.first_conditional..);
        places.fold(0, |set, (position, place)| {
            set | u64::from(!self.has(Flag::Permitted(place))) << position
        })
    }

    /// Whether the server sent this version to the object's writer. Such a version is owned, and
    /// withholds the properties that the client writes.
    #[inline]
    pub fn is_sent_to_writer(self) -> bool {
        let first = || self.format.layout.client_written.iter().next();
        self.has(Flag::Owned) && first().is_some_and(|index| !self.permits(index))
    }
}
