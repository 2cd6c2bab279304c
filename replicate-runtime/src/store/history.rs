//! The recent versions of a type's objects, in wire form.
//!
//! A version is a row of words. An object's rows form a chain from its newest, the *head*, back
//! in time. On the server the head is the object's shadow. A row is kept until the one after it
//! falls behind the *horizon*, so an object's state is known at every tick since then.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::base::mask::PropertySet;
use crate::base::prefetch::{LINE_BYTES, prefetch_ends};
use crate::model::layout::Layout;
use crate::model::row::{
    FLAGS, Flag, Flags, MARKS_SHIFT, PREVIOUS, Row, RowFormat, RowId, TICK, write_padded,
};
use crate::model::value::{Capture, Overwrite, OverwriteContext, Vocabulary};

/// How many rows ahead of their use those that are reused or dropped are prefetched.
const LOOKAHEAD: usize = 8;
const LINE_WORDS: usize = LINE_BYTES / size_of::<u32>();

/// Rows that are no longer heads, oldest first.
#[derive(Default)]
struct Superseded {
    rows: VecDeque<RowId>,
    /// How many there are of each tick, which is no older than that of the rows after them.
    ticks: VecDeque<(u64, usize)>,
}

impl Superseded {
    #[inline(always)]
    fn push(&mut self, tick: u64, row: RowId) {
        self.rows.push_back(row);
        match self.ticks.back_mut() {
            Some((last, count)) if *last == tick => *count += 1,
            _ => self.ticks.push_back((tick, 1)),
        }
    }

    /// Moves those that were superseded by `horizon` to `free`.
    fn expire(&mut self, horizon: u64, free: &mut Vec<RowId>) {
        while let Some((_, count)) = self.ticks.pop_front_if(|(tick, _)| *tick <= horizon) {
            let (front, back) = self.rows.as_slices();
            let in_front = count.min(front.len());
            free.extend_from_slice(&front[..in_front]);
            free.extend_from_slice(&back[..count - in_front]);
            self.rows.drain(..count);
        }
    }
}

pub(crate) struct History {
    format: RowFormat,
    stride: usize,
    /// The rows start at `origin`, on a cache line, so that each lies across as few as it can.
    words: Vec<u32>,
    origin: usize,
    free: Vec<RowId>,
    superseded: Superseded,
    /// The same, for rows whose references to blobs the next row has taken over.
    inherited: Superseded,
    horizon: u64,
}

impl History {
    /// `defaults` has just captured the type's `Default`.
    pub fn new(layout: Arc<Layout>, defaults: &Capture) -> Self {
        let mut format = RowFormat::new(layout);
        let RowFormat { layout, header_words, blobs, .. } = &mut format;
        let mut words = vec![0; *header_words + layout.row_words];
        for (index, property) in layout.properties.iter().enumerate() {
            let stored = &mut words[*header_words..][property.words.clone()];
            match property.inline {
                true => write_padded(defaults.property(index), stored),
                false => blobs.store(defaults.property(index), stored),
            }
        }
        Self {
            format,
            stride: words.len(),
            words,
            origin: 0,
            free: Vec::new(),
            superseded: Superseded::default(),
            inherited: Superseded::default(),
            horizon: 0,
        }
    }

    #[inline]
    fn start(&self, row: RowId) -> usize {
        self.origin + row.0 as usize * self.stride
    }

    #[inline(always)]
    pub fn row(&self, row: RowId) -> Row<'_> {
        let words = &self.words[self.start(row)..][..self.stride];
        let (header, flags) = words.split_first_chunk().expect("a row has a header");
        Row { format: &self.format, header, flags, values: &words[self.format.header_words..] }
    }

    #[inline(always)]
    pub fn previous(&self, row: RowId) -> RowId {
        RowId(self.words[self.start(row) + PREVIOUS])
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

    #[inline(always)]
    pub fn prefetch(&self, row: RowId) {
        prefetch_ends(&self.words, self.start(row), self.stride);
    }

    /// Prefetches the values that a row keeps out of line.
    #[inline]
    pub fn prefetch_blobs(&self, row: RowId) {
        for &offset in &self.format.layout.blob_offsets {
            self.format
                .blobs
                .prefetch(self.words[self.start(row) + self.format.header_words + offset]);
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
        for (index, group) in self.format.layout.groups.iter().enumerate() {
            differing.add_group(index, self.row(a).differences(self.row(b), group));
        }
        differing
    }

    /// A copy of `from` at another tick, in no chain. Link or discard it.
    #[inline]
    pub fn draft(&mut self, from: RowId, tick: u64) -> RowId {
        let row = self.copy_row(from, tick);
        let values = self.start(row) + self.format.header_words;
        for &offset in &self.format.layout.blob_offsets {
            self.format.blobs.share(self.words[values + offset]);
        }
        row
    }

    /// A row that nothing uses. It stays the same one until a row is taken or freed.
    #[inline(always)]
    fn spare(&mut self) -> RowId {
        if let Some(&soon) = self.free.get(self.free.len().wrapping_sub(LOOKAHEAD)) {
            self.prefetch(soon);
        }
        match self.free.last() {
            Some(&row) => row,
            None => self.add_spare(),
        }
    }

    /// It can move every row, so a row's start is only good until the next call.
    #[inline(never)]
    fn add_spare(&mut self) -> RowId {
        let used = self.words.len() - self.origin;
        if self.words.capacity() - self.words.len() < self.stride + LINE_WORDS {
            // It is a large part of the heap, so it does not double.
            self.words.reserve_exact(used / 4 + self.stride + LINE_WORDS);
        }
        let origin = self.words.as_ptr().addr().wrapping_neg() / size_of::<u32>() % LINE_WORDS;
        if origin != self.origin {
            self.words.resize(self.words.len().max(origin + used), 0);
            self.words.copy_within(self.origin..self.origin + used, origin);
            self.words.truncate(origin + used);
            self.origin = origin;
        }
        self.words.extend_from_within(origin..origin + self.stride);
        let row = RowId((used / self.stride) as u32);
        self.free.push(row);
        row
    }

    /// Starts the version after `head`, in a spare row, for a type whose properties are one group.
    #[inline(always)]
    pub fn overwrite<'a>(
        &'a mut self,
        head: RowId,
        vocabulary: &'a mut Vocabulary,
    ) -> Overwrite<'a> {
        let (spare, len) = (self.spare(), self.format.layout.row_words);
        let (old, new) = (
            self.start(head) + self.format.header_words,
            self.start(spare) + self.format.header_words,
        );
        let (low, high) = self.words.split_at_mut(old.max(new));
        let (low, high) = (&mut low[old.min(new)..][..len], &mut high[..len]);
        let (old, new) = if old < new { (low, high) } else { (high, low) };
        let (properties, irregular) =
            (&self.format.layout.properties[..], self.format.layout.groups[0].irregular);
        let setting =
            OverwriteContext { properties, irregular, blobs: &self.format.blobs, vocabulary };
        Overwrite::new(&old[..len], &mut new[..len], setting)
    }

    /// Puts the row that `overwrite` has just filled in the place of `head`, which is not the
    /// defaults. The chain must be kept until it has expired.
    #[inline(always)]
    pub fn supersede(&mut self, head: RowId, tick: u64, written: u64) -> RowId {
        let row = self.free.pop().expect("a spare row has been filled");
        let start = self.start(row);
        let header = [tick as u32, (tick >> 32) as u32, head.0, written as u32];
        self.words[start..][..=FLAGS].copy_from_slice(&header);
        self.inherited.push(tick, head);
        row
    }

    /// Its rows, if each one's flags are one word.
    #[inline(always)]
    pub fn short_rows(&self) -> Option<ShortRows<'_>> {
        let (words, stride) = (&self.words[self.origin..], self.stride);
        (self.format.header_words == FLAGS + 1 && stride > FLAGS).then_some(ShortRows {
            format: &self.format,
            words,
            stride,
        })
    }

    /// Puts a version with a short header in the place of `head`, which is not the defaults.
    /// `now` is the newest tick of any row.
    #[inline(always)]
    pub fn append(
        &mut self,
        head: &mut RowId,
        (tick, flags, values): (u64, Flags, &[u32]),
        now: u64,
    ) -> Row<'_> {
        let row = self.spare();
        self.free.pop();
        let start = self.start(row);
        let (header, stored) =
            self.words[start..][..FLAGS + 1 + values.len()].split_at_mut(FLAGS + 1);
        header.copy_from_slice(&[tick as u32, (tick >> 32) as u32, head.0, flags.0]);
        stored.copy_from_slice(values);
        self.format
            .layout
            .blob_offsets
            .iter()
            .for_each(|&offset| self.format.blobs.share(values[offset]));
        self.superseded.push(now, std::mem::replace(head, row));
        Row::short(&self.format, &self.words[start..][..FLAGS + 1 + values.len()])
    }

    /// Sets what [`Row::written`] gives.
    #[inline]
    pub fn set_written(&mut self, row: RowId, written: u64) {
        let start = self.start(row);
        self.words[start + FLAGS] = written as u32;
    }

    #[inline(always)]
    fn copy_row(&mut self, from: RowId, tick: u64) -> RowId {
        let row = self.spare();
        self.free.pop();
        let (source, start) = (self.start(from), self.start(row));
        self.words.copy_within(source..source + self.stride, start);
        self.words[start + TICK..][..2].copy_from_slice(&[tick as u32, (tick >> 32) as u32]);
        row
    }

    #[inline]
    pub fn set(&mut self, row: RowId, index: usize, value: &[u32]) {
        let property = &self.format.layout.properties[index];
        let values = self.start(row) + self.format.header_words;
        let stored = &mut self.words[values..][property.words.clone()];
        if property.inline {
            return write_padded(value, stored);
        }
        self.format.blobs.release(stored[0]);
        self.format.blobs.store(value, stored);
    }

    /// Overwrites the words of a row from `offset` on. Any that name blobs must stay the same.
    #[inline]
    pub fn set_words(&mut self, row: RowId, offset: usize, words: &[u32]) {
        let start = self.start(row) + self.format.header_words + offset;
        self.words[start..][..words.len()].copy_from_slice(words);
    }

    #[inline]
    pub fn set_flag(&mut self, row: RowId, flag: Flag, on: bool) {
        let (word, bit) = flag.word_and_bit();
        let place = self.start(row) + word;
        self.words[place] = self.words[place] & !bit | if on { bit } else { 0 };
    }

    pub fn set_marks(&mut self, row: RowId, marks: u32) {
        let place = self.start(row) + self.format.last_flags;
        self.words[place] = (self.words[place] % (1 << MARKS_SHIFT)) | (marks << MARKS_SHIFT);
    }

    /// Whether the type's updates and rows have a [`Timing`].
    #[inline]
    pub fn has_timing(&self) -> bool {
        self.format.has_timing()
    }

    /// `timing` is in its stored form.
    #[inline]
    pub fn set_timing(&mut self, row: RowId, timing: u32) {
        if self.has_timing() {
            let place = self.start(row) + self.format.last_flags + 1;
            self.words[place] = timing;
        }
    }

    /// Makes the draft `row` the head of the chain from `head`, whose tick is not later.
    /// `now` is the newest tick of any row.
    #[inline]
    pub fn push(&mut self, head: &mut RowId, row: RowId, now: u64) {
        self.link(row, *head);
        if *head != RowId::DEFAULTS {
            self.superseded.push(now, *head);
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
        self.superseded.push(now, row);
    }

    #[inline]
    fn link(&mut self, row: RowId, previous: RowId) {
        let start = self.start(row);
        self.words[start + PREVIOUS] = previous.0;
    }

    /// Gives a row the default's long values, once its own will not be read again.
    pub fn release_blobs(&mut self, row: RowId) {
        let [defaults, values] =
            [RowId::DEFAULTS, row].map(|row| self.start(row) + self.format.header_words);
        for property in self.format.layout.properties.iter().filter(|property| !property.inline) {
            let (default, place) = (defaults + property.words.start, values + property.words.start);
            self.format.blobs.share(self.words[default]);
            self.format.blobs.release(self.words[place]);
            self.words.copy_within(default..default + property.words.len(), place);
        }
    }

    /// Frees a draft, or the head of a chain that will not be read again.
    #[inline]
    pub fn discard(&mut self, row: RowId) {
        if row != RowId::DEFAULTS {
            self.drop_references(row);
            self.free.push(row);
        }
    }

    #[inline]
    fn drop_references(&mut self, row: RowId) {
        let values = self.start(row) + self.format.header_words;
        for &offset in &self.format.layout.blob_offsets {
            self.format.blobs.release(self.words[values + offset]);
        }
    }

    /// Shows every word that can hold a name. Rows that are free are not told from the others.
    pub fn visit_names(&self, show: &mut dyn FnMut(&[u32])) {
        for property in
            self.format.layout.naming.iter().map(|index| &self.format.layout.properties[index])
        {
            for row in self.words[self.origin..].chunks_exact(self.stride) {
                show(&row[self.format.header_words..][property.words.clone()]);
            }
        }
        self.format.blobs.values().for_each(show);
    }

    /// The oldest tick at which every object's state is known.
    pub fn horizon(&self) -> u64 {
        self.horizon
    }

    /// Drops the rows that were no longer in force at `horizon`.
    pub fn expire(&mut self, horizon: u64) {
        self.horizon = horizon;
        let first = self.free.len();
        self.superseded.expire(horizon, &mut self.free);
        // Only reading a row tells whether it names a blob.
        if self.format.blobs.any_in_use() {
            for place in first..self.free.len() {
                self.free
                    .get(place + LOOKAHEAD)
                    .into_iter()
                    .for_each(|&later| self.prefetch(later));
                self.drop_references(self.free[place]);
            }
        }
        self.inherited.expire(horizon, &mut self.free);
    }
}

/// The rows of a history in which each one's flags are one word. They are found with fewer checks.
#[derive(Clone, Copy)]
pub(crate) struct ShortRows<'a> {
    format: &'a RowFormat,
    words: &'a [u32],
    stride: usize,
}

impl<'a> ShortRows<'a> {
    #[inline(always)]
    pub fn get(self, row: RowId) -> Row<'a> {
        Row::short(self.format, &self.words[row.0 as usize * self.stride..][..self.stride])
    }

    /// The version in force at `tick`, which is within the history, in the chain from `from`.
    #[inline(always)]
    pub fn at(self, mut from: (RowId, Row<'a>), tick: u64) -> (RowId, Row<'a>) {
        while from.1.tick() > tick {
            from = (from.1.previous(), self.get(from.1.previous()));
        }
        from
    }
}
