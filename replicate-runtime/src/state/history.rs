//! The recent versions of a type's objects, in wire form.
//!
//! A version is a row of words. An object's rows form a chain from its newest, the *head*, back
//! in time. On the server the head is the object's shadow. A row is kept until the one after it
//! falls behind the *horizon*, so an object's state is known at every tick since then.

use std::collections::VecDeque;
use std::sync::Arc;

use super::blobs::Blobs;
use crate::mask::{PropertySet, ones};
use crate::prefetch::prefetch;
use crate::schema::{Group, Layout, Property};
use crate::value::Capture;

// A row is its tick (two words), the link to the one before, its flags and then the properties.
const TICK: usize = 0;
const PREVIOUS: usize = 2;
const FLAGS: usize = 3;
/// The flags that come before those of the conditional properties.
const OBJECT_FLAGS: usize = 3;
/// How many rows ahead of their use those that are reused or dropped are prefetched.
const LOOKAHEAD: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RowId(u32);

impl RowId {
    /// The type's `Default`, at tick 0. It ends every chain, and is the head of an empty one.
    pub const DEFAULTS: Self = Self(0);
}

/// What a client knows about a version, apart from its values. The server sets none.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// The client holds a copy at this version.
    Alive,
    Owned,
    Autonomous,
    /// The client may see this conditional property, by its place among them.
    Permitted(usize),
}

impl Flag {
    #[inline]
    fn word_and_bit(self) -> (usize, u32) {
        let position = match self {
            Self::Alive => 0,
            Self::Owned => 1,
            Self::Autonomous => 2,
            Self::Permitted(place) => OBJECT_FLAGS + place,
        };
        (FLAGS + position / 32, 1 << (position % 32))
    }
}

/// A row that is no longer a head.
#[derive(Clone, Copy)]
struct Superseded {
    /// No older than the tick of the row after it.
    tick: u64,
    row: RowId,
    /// If not, the row after it has taken over its references to blobs, and outlasts it.
    has_blobs: bool,
}

pub(crate) struct History {
    layout: Arc<Layout>,
    header_words: usize,
    stride: usize,
    words: Vec<u32>,
    free: Vec<RowId>,
    blobs: Blobs,

    superseded: VecDeque<Superseded>,
    horizon: u64,
}

/// One version of an object.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    history: &'a History,
    header: &'a [u32; FLAGS],
    flags: &'a [u32],
    values: &'a [u32],
}

impl<'a> Row<'a> {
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
        self.flags[word - FLAGS] & bit != 0
    }

    /// A property's wire form, perhaps with zeros after it.
    #[inline]
    pub fn property(self, index: usize) -> &'a [u32] {
        self.value(&self.history.layout.properties[index])
    }

    #[inline]
    pub fn value(self, property: &Property) -> &'a [u32] {
        match property.inline {
            true => &self.values[property.offset..][..property.node.max_words],
            false => self.history.blobs.get(self.values[property.offset]),
        }
    }

    /// The words of all its properties.
    #[inline]
    pub fn values(self) -> &'a [u32] {
        self.values
    }

    /// The properties of a group that differ between two rows of one history.
    #[inline]
    pub fn differences(self, other: Self, group: &Group) -> u64 {
        let (layout, start) = (&self.history.layout, group.words.start);
        let differing =
            layout.differing(&group.words, &self.values[start..], &other.values[start..]);
        // Two blobs can hold one value.
        ones(differing & group.out_of_line).fold(differing, |differing, position| {
            let index = group.properties.start + position;
            differing & !(u64::from(self.property(index) == other.property(index)) << position)
        })
    }

    /// The differences from `base`, and those of that from `older`.
    #[inline(always)]
    pub fn steps(self, base: Self, older: Self, group: &Group) -> (u64, u64) {
        let words = [self, base, older].map(|row| &row.values[group.words.clone()]);
        let steps = self.history.layout.differing_twice(&group.words, words);
        match (steps.0 | steps.1) & group.out_of_line {
            0 => steps,
            _ => (self.differences(base, group), base.differences(older, group)),
        }
    }

    /// The properties of a group that the client could not see at this version.
    #[inline]
    pub fn withheld(self, group: &Group) -> u64 {
        let properties = &self.history.layout.properties;
        group.select(group.conditional, |index| {
            properties[index].conditional.is_some_and(|place| !self.has(Flag::Permitted(place)))
        })
    }
}

impl History {
    /// `defaults` has just captured the type's `Default`.
    pub fn new(layout: Arc<Layout>, defaults: &Capture) -> Self {
        let header_words = FLAGS + (OBJECT_FLAGS + layout.conditional.len()).div_ceil(32);
        let mut words = vec![0; header_words + layout.row_words];
        let mut blobs = Blobs::default();
        for (index, property) in layout.properties.iter().enumerate() {
            let (value, place) = (defaults.property(index), header_words + property.offset);
            match property.inline {
                true => words[place..][..value.len()].copy_from_slice(value),
                false => words[place] = blobs.insert(value),
            }
        }
        Self {
            layout,
            header_words,
            stride: words.len(),
            words,
            free: Vec::new(),
            blobs,
            superseded: VecDeque::new(),
            horizon: 0,
        }
    }

    #[inline]
    fn start(&self, row: RowId) -> usize {
        row.0 as usize * self.stride
    }

    #[inline(always)]
    pub fn row(&self, row: RowId) -> Row<'_> {
        let words = &self.words[self.start(row)..][..self.stride];
        let (header, flags) = words.split_first_chunk().expect("a row has a header");
        Row { history: self, header, flags, values: &words[self.header_words..] }
    }

    /// As `at`, for a tick that is known to be within the history.
    #[inline(always)]
    pub fn row_at<'a>(&'a self, mut row: Row<'a>, tick: u64) -> Row<'a> {
        debug_assert!(tick >= self.horizon);
        while row.tick() > tick {
            row = self.row(row.previous());
        }
        row
    }

    #[inline]
    pub fn prefetch(&self, row: RowId) {
        let start = self.start(row);
        for word in [start, start + self.stride - 1] {
            self.words.get(word).into_iter().for_each(prefetch);
        }
    }

    /// Prefetches the values that a row keeps out of line.
    #[inline]
    pub fn prefetch_blobs(&self, row: RowId) {
        for &offset in &self.layout.blob_offsets {
            self.blobs.prefetch(self.words[self.start(row) + self.header_words + offset]);
        }
    }

    /// The version in force at `tick`, in the chain from `head`, unless it has been dropped.
    #[inline]
    pub fn at(&self, head: RowId, tick: u64) -> Option<RowId> {
        let mut id = head;
        loop {
            let row = self.row(id);
            if row.tick() <= tick {
                return Some(id);
            }
            if row.tick() <= self.horizon {
                return None;
            }
            id = row.previous();
        }
    }

    /// The properties in which two rows differ.
    pub fn differences(&self, a: RowId, b: RowId) -> PropertySet {
        let mut differing = PropertySet::default();
        for (index, group) in self.layout.groups.iter().enumerate() {
            differing.add_group(index, self.row(a).differences(self.row(b), group));
        }
        differing
    }

    /// A copy of `from` at another tick, in no chain. Link or discard it.
    #[inline]
    pub fn draft(&mut self, from: RowId, tick: u64) -> RowId {
        let row = self.copy_row(from, tick);
        let values = self.start(row) + self.header_words;
        for &offset in &self.layout.blob_offsets {
            self.blobs.share(self.words[values + offset]);
        }
        row
    }

    /// Puts a copy of the head, which is not the defaults, in its place, and returns its values.
    /// Those that name blobs must stay the same, and the chain must be kept until it has expired.
    #[inline(always)]
    pub fn supersede(&mut self, head: &mut RowId, tick: u64) -> &mut [u32] {
        let row = self.copy_row(*head, tick);
        let old = std::mem::replace(head, row);
        self.superseded.push_back(Superseded { tick, row: old, has_blobs: false });
        let start = self.start(row);
        let words = &mut self.words[start..][..self.stride];
        words[PREVIOUS] = old.0;
        &mut words[self.header_words..]
    }

    #[inline(always)]
    fn copy_row(&mut self, from: RowId, tick: u64) -> RowId {
        let source = self.start(from)..self.start(from) + self.stride;
        if let Some(&soon) = self.free.get(self.free.len().wrapping_sub(LOOKAHEAD)) {
            self.prefetch(soon);
        }
        let row = match self.free.pop() {
            Some(row) => {
                let start = self.start(row);
                self.words.copy_within(source, start);
                row
            }
            None => {
                let row = RowId((self.words.len() / self.stride) as u32);
                self.words.extend_from_within(source);
                row
            }
        };
        let start = self.start(row);
        self.words[start + TICK..][..2].copy_from_slice(&[tick as u32, (tick >> 32) as u32]);
        row
    }

    #[inline]
    pub fn set(&mut self, row: RowId, index: usize, value: &[u32]) {
        let property = &self.layout.properties[index];
        let place = self.start(row) + self.header_words + property.offset;
        if !property.inline {
            self.blobs.release(self.words[place]);
            self.words[place] = self.blobs.insert(value);
            return;
        }
        let stored = &mut self.words[place..][..property.node.max_words];
        for (position, word) in stored.iter_mut().enumerate() {
            *word = value.get(position).copied().unwrap_or(0);
        }
    }

    /// Overwrites the words of a row from `offset` on. Any that name blobs must stay the same.
    #[inline]
    pub fn set_words(&mut self, row: RowId, offset: usize, words: &[u32]) {
        let start = self.start(row) + self.header_words + offset;
        self.words[start..][..words.len()].copy_from_slice(words);
    }

    #[inline]
    pub fn set_flag(&mut self, row: RowId, flag: Flag, on: bool) {
        let (word, bit) = flag.word_and_bit();
        let place = self.start(row) + word;
        self.words[place] = self.words[place] & !bit | if on { bit } else { 0 };
    }

    /// Makes the draft `row` the head of the chain from `head`, whose tick is not later.
    /// `now` is the newest tick of any row.
    #[inline]
    pub fn push(&mut self, head: &mut RowId, row: RowId, now: u64) {
        self.link(row, *head);
        if *head != RowId::DEFAULTS {
            self.superseded.push_back(Superseded { tick: now, row: *head, has_blobs: true });
        }
        *head = row;
    }

    /// Puts the draft `row` in its place behind `head`, whose tick is later. It is dropped if
    /// the chain has that tick already, or no longer reaches back to it.
    pub fn insert_behind(&mut self, head: RowId, row: RowId, now: u64) {
        let tick = self.row(row).tick();
        let Some(before) = self.at(head, tick).filter(|&id| self.row(id).tick() < tick) else {
            return self.discard(row);
        };
        let mut after = head;
        while self.row(after).previous() != before {
            after = self.row(after).previous();
        }
        self.link(row, before);
        self.link(after, row);
        self.superseded.push_back(Superseded { tick: now, row, has_blobs: true });
    }

    #[inline]
    fn link(&mut self, row: RowId, previous: RowId) {
        let start = self.start(row);
        self.words[start + PREVIOUS] = previous.0;
    }

    /// Gives a row the default's long values, once its own will not be read again.
    pub fn release_blobs(&mut self, row: RowId) {
        for &offset in &self.layout.blob_offsets {
            let (default, place) = (
                self.words[self.header_words + offset],
                self.start(row) + self.header_words + offset,
            );
            self.blobs.share(default);
            self.blobs.release(std::mem::replace(&mut self.words[place], default));
        }
    }

    /// Frees a draft, or the head of a chain that will not be read again.
    #[inline]
    pub fn discard(&mut self, row: RowId) {
        if row == RowId::DEFAULTS {
            return;
        }
        let values = self.start(row) + self.header_words;
        for &offset in &self.layout.blob_offsets {
            self.blobs.release(self.words[values + offset]);
        }
        self.free.push(row);
    }

    /// The oldest tick at which every object's state is known.
    pub fn horizon(&self) -> u64 {
        self.horizon
    }

    /// Drops the rows that were no longer in force at `horizon`.
    pub fn expire(&mut self, horizon: u64) {
        self.horizon = horizon;
        while let Some(old) = self.superseded.pop_front_if(|old| old.tick <= horizon) {
            if !old.has_blobs || self.layout.blob_offsets.is_empty() {
                self.free.push(old.row);
                continue;
            }
            if let Some(later) = self.superseded.get(LOOKAHEAD) {
                self.prefetch(later.row);
            }
            self.discard(old.row);
        }
    }
}
