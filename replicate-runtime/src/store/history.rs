//! The recent versions of a type's objects, in wire form.
//!
//! A version is a row of words. An object's rows form a chain from its newest, the *head*, back
//! in time. On the server the head is the object's shadow. A new row starts as a *draft*, which is
//! in no chain and can be edited. Once linked, a row is kept until the *horizon* reaches the tick
//! at which it was superseded, so an object's state is known at every tick from the horizon on.
//!
//! A value that is too long for a row is a reference-counted *blob*, which rows share.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use crate::base::mask::PropertySet;
use crate::base::prefetch::{LINE_BYTES, prefetch_ends};
use crate::model::declare::Replicated;
use crate::model::layout::Layout;
use crate::model::row::{FLAGS, Flag, MARKS_SHIFT, PREVIOUS, Row, RowFormat, RowId, TICK};
use crate::model::value::{Capture, Comparer, Overwrite, Position};

/// Rows that are about to be reused or dropped are prefetched this many ahead.
const LOOKAHEAD: usize = 8;
const LINE_WORDS: usize = LINE_BYTES / size_of::<u32>();

/// Rows that are no longer heads, oldest first.
#[derive(Default)]
struct Superseded {
    rows: VecDeque<RowId>,
    /// Runs of `rows`: the tick at which a run was superseded, and its length.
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

    /// Moves the rows that were superseded at or before `horizon` to `free`.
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

/// The rows of all the objects of one type. The caller keeps the head of each chain.
pub(crate) struct History {
    format: RowFormat,
    /// The words in a row.
    stride: usize,
    /// The rows start at `origin`, on a cache line, so that each row spans as few lines as it can.
    words: Vec<u32>,
    origin: usize,
    free: Vec<RowId>,
    superseded: Superseded,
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
            blobs.replace(property, defaults.property(index), stored);
        }
        Self {
            format,
            stride: words.len(),
            words,
            origin: 0,
            free: Vec::new(),
            superseded: Superseded::default(),
            horizon: 0,
        }
    }

    #[inline]
    fn start(&self, row: RowId) -> usize {
        self.origin + row.0 as usize * self.stride
    }

    #[inline(always)]
    pub fn row(&self, row: RowId) -> Row<'_> {
        Row::new(&self.format, &self.words[self.start(row)..][..self.stride])
    }

    /// The same as `row(row).values()`, with fewer checks.
    #[inline(always)]
    pub fn values(&self, row: RowId) -> &[u32] {
        let start = self.start(row) + self.format.header_words;
        &self.words[start..start + self.format.layout.row_words]
    }

    #[inline(always)]
    pub fn prefetch(&self, row: RowId) {
        prefetch_ends(&self.words, self.start(row), self.stride);
    }

    /// The version in force at `tick`, in the chain from `head`, unless that version has expired.
    #[inline(always)]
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

    /// A copy of `from` at another tick. The caller must link or discard it.
    #[inline]
    pub fn draft(&mut self, from: RowId, tick: u64) -> RowId {
        if let Some(&soon) = self.free.get(self.free.len().wrapping_sub(LOOKAHEAD)) {
            self.prefetch(soon);
        }
        let row = self.free.pop().unwrap_or_else(|| self.add_row());
        let (source, start) = (self.start(from), self.start(row));
        self.words.copy_within(source..source + self.stride, start);
        self.words[start + TICK..][..2].copy_from_slice(&[tick as u32, (tick >> 32) as u32]);
        let values = start + self.format.header_words;
        for &offset in &self.format.layout.blob_offsets {
            self.format.blobs.share(self.words[values + offset]);
        }
        row
    }

    /// This can move every row, so an earlier result of `start` is then stale.
    #[inline(never)]
    fn add_row(&mut self) -> RowId {
        let used = self.words.len() - self.origin;
        if self.words.capacity() - self.words.len() < self.stride + LINE_WORDS {
            // The rows are a large part of the heap, so they grow by a quarter instead of doubling.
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
        RowId((used / self.stride) as u32)
    }

    /// Writes a live value over the draft `row`, and adds the properties that differ to `changed`.
    /// `capture` is left with the values that did not fit their fields.
    #[inline(always)]
    pub(super) fn overwrite<T: Replicated>(
        &mut self,
        row: RowId,
        value: &T,
        (capture, comparer): (&mut Capture, &mut Comparer),
        changed: &mut PropertySet,
    ) {
        let start = self.start(row) + self.format.header_words;
        let RowFormat { layout, blobs, .. } = &mut self.format;
        let (properties, row) = (&*layout.properties, &mut self.words[start..][..layout.row_words]);
        let position = Position::default();
        capture.clear_overflows();
        value.__capture(&mut Overwrite {
            properties,
            row,
            blobs,
            capture,
            comparer,
            changed,
            position,
        });
    }

    /// Sets what [`Row::written`] gives.
    #[inline]
    pub fn set_written(&mut self, row: RowId, written: u64) {
        let start = self.start(row);
        self.words[start + FLAGS] = written as u32;
    }

    /// Sets one property of a row.
    #[inline]
    pub fn set(&mut self, row: RowId, index: usize, value: &[u32]) {
        debug_assert!(row != RowId::DEFAULTS);
        let property = &self.format.layout.properties[index];
        let values = self.start(row) + self.format.header_words;
        let stored = &mut self.words[values..][property.words.clone()];
        self.format.blobs.replace(property, value, stored);
    }

    /// The values of a draft. Words that name blobs must not change.
    #[inline]
    pub fn values_mut(&mut self, row: RowId) -> &mut [u32] {
        let start = self.start(row);
        &mut self.words[start + self.format.header_words..start + self.stride]
    }

    /// As [`Self::values_mut`], with two other rows to read meanwhile.
    #[inline(always)]
    pub fn edit(&mut self, row: RowId, [a, b]: [RowId; 2]) -> (&mut [u32], [Row<'_>; 2]) {
        let rows = |row| self.start(row)..self.start(row) + self.stride;
        let (draft, a, b) = (rows(row), rows(a), rows(b));
        let (before, rest) = self.words.split_at_mut(draft.start);
        let (values, after) = rest.split_at_mut(self.stride);
        let (before, after, format) = (&*before, &*after, &self.format);
        let other = |words: Range<usize>| match words.start.checked_sub(draft.end) {
            Some(start) => Row::new(format, &after[start..][..words.len()]),
            None => Row::new(format, &before[words]),
        };
        (&mut values[format.header_words..], [other(a), other(b)])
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

    /// Whether the type's updates and rows say when a client wrote them.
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
        debug_assert!(row != *head && self.row(*head).tick() <= self.row(row).tick());
        self.link(row, *head);
        if *head != RowId::DEFAULTS {
            self.superseded.push(now, *head);
        }
        *head = row;
    }

    /// Puts the draft `row` in its place behind `head`, whose tick is later. The draft is discarded
    /// if the chain has its tick already, or no longer reaches back to that tick.
    pub fn insert_behind(&mut self, head: RowId, row: RowId, now: u64) {
        let tick = self.row(row).tick();
        debug_assert!(tick <= self.row(head).tick());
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

    /// Replaces a row's blobs with the default's, to free memory once they will not be read again.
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

    /// Frees a draft, or the head of a chain that will not be read again. The chain's older rows
    /// expire by themselves.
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

    /// Shows every word that can hold a name. Free rows are shown too.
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

    /// Frees the rows that were no longer in force at `horizon`. The horizon never goes back.
    pub fn expire(&mut self, horizon: u64) {
        self.horizon = self.horizon.max(horizon);
        let first = self.free.len();
        self.superseded.expire(horizon, &mut self.free);
        // Finding a row's blobs means reading the row, so this is skipped if there are none at all.
        if self.format.blobs.any_in_use() {
            for place in first..self.free.len() {
                if let Some(&later) = self.free.get(place + LOOKAHEAD) {
                    self.prefetch(later);
                }
                self.drop_references(self.free[place]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use replicate_derive::Replicated;

    use super::*;
    use crate::model::layout::{Content, Form, Node};
    use crate::model::value::{Defaults, Names, Vocabulary};

    #[derive(Default, Replicated)]
    #[rep(crate = crate)]
    struct Sign {
        text: String,
    }

    fn history() -> History {
        let nodes = vec![Node::new(Form::Bytes { max_len: None, content: Content::Text })];
        let properties = Sign::descriptor().properties();
        let layout = Layout::new(properties, nodes, Vec::new(), PropertySet::default());
        let defaults = Defaults { array_size: None, max_len: None, client_limit: 0 };
        let mut capture =
            Capture::new(Vocabulary { defaults, types: [].into(), names: Names::default() });
        capture.object(&Sign::default(), None);
        History::new(Arc::new(layout), &capture)
    }

    /// A draft whose text is long enough to be a blob, and is marked with `tick`.
    fn draft(history: &mut History, tick: u64) -> RowId {
        let row = history.draft(RowId::DEFAULTS, tick);
        history.set(row, 0, &[20, tick as u32, 0, 0, 0, 0]);
        row
    }

    fn push(history: &mut History, head: &mut RowId, tick: u64) {
        let row = draft(history, tick);
        history.push(head, row, tick);
    }

    fn mark_at(history: &History, head: RowId, tick: u64) -> Option<u64> {
        Some(history.row(history.at(head, tick)?).property(0)[1].into())
    }

    fn rows_in_use(history: &History) -> usize {
        (history.words.len() - history.origin) / history.stride - history.free.len() - 1
    }

    #[test]
    fn a_row_expires_when_the_horizon_reaches_its_successor() {
        let (history, mut head) = (&mut history(), RowId::DEFAULTS);
        [2, 5].into_iter().for_each(|tick| push(history, &mut head, tick));
        history.expire(4);
        assert_eq!((mark_at(history, head, 4), rows_in_use(history)), (Some(2), 2));
        history.expire(5);
        assert_eq!((mark_at(history, head, 4), rows_in_use(history)), (None, 1));
        history.expire(1000);
        assert_eq!(mark_at(history, head, 1000), Some(5));
    }

    #[test]
    fn a_late_version_goes_into_its_place_and_a_duplicate_is_dropped() {
        let (history, mut head) = (&mut history(), RowId::DEFAULTS);
        [2, 6, 8].into_iter().for_each(|tick| push(history, &mut head, tick));
        for tick in [4, 6] {
            let late = draft(history, tick);
            history.insert_behind(head, late, 8);
        }
        assert_eq!([3, 5, 7, 9].map(|tick| mark_at(history, head, tick)), [2, 4, 6, 8].map(Some));
        assert_eq!(rows_in_use(history), 4);
    }

    #[test]
    fn a_blob_lasts_until_the_last_row_that_shares_it_is_freed() {
        let history = &mut history();
        let first = draft(history, 1);
        let second = history.draft(first, 2);
        history.discard(first);
        assert!(history.format.blobs.any_in_use());
        assert_eq!(mark_at(history, second, 2), Some(1));
        history.discard(second);
        assert!(!history.format.blobs.any_in_use());
    }

    #[test]
    fn two_blobs_with_one_value_do_not_differ() {
        let history = &mut history();
        let [a, same, other] = [1, 1, 2].map(|tick| draft(history, tick));
        assert!(history.differences(a, same).is_empty());
        assert!(history.differences(a, other).contains(0));
    }

    #[test]
    fn random_chains_are_known_back_to_the_horizon_and_leak_nothing() {
        let (history, mut random) = (&mut history(), fastrand::Rng::with_seed(1));
        let mut chains = vec![(RowId::DEFAULTS, BTreeMap::new()); 20];
        for now in 1..200_u64 {
            for (head, marks) in &mut chains {
                if now == 1 || random.u8(..4) == 0 {
                    push(history, head, now);
                }
                marks.insert(now, history.row(*head).tick());
            }
            history.expire(now.saturating_sub(10));
            for (head, marks) in &chains {
                for (&tick, &mark) in marks.range(history.horizon()..) {
                    assert_eq!(mark_at(history, *head, tick), Some(mark));
                }
            }
        }
        chains.iter().for_each(|&(head, _)| history.discard(head));
        history.expire(200);
        assert!(rows_in_use(history) == 0 && !history.format.blobs.any_in_use());
    }
}
