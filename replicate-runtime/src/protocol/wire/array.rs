//! A fast array's part of an update.
//!
//! It holds either every item, or the items that were removed, placed or changed since some tick.
//! Values are whole, not differences. So a reader can apply them to any state that it has reached
//! since that tick, and keeps no history of the array.

use super::bits::{BitReader, BitWriter, at_most, unzigzag, width, zigzag};
use super::names::NameReader;
use super::number::Lead;
use super::value::{ValueReader, ValueWriter};
use crate::base::error::PacketError;
use crate::model::array::{ItemId, Items, Patch};
use crate::model::layout::{ArrayLayout, Node};
use crate::model::value::Names;
use crate::store::{Change, Log};

/// More ids than an array can give out in years.
const MAX_ID: u64 = 1 << 52;
/// This many changes are merged without an allocation.
const FEW_CHANGES: usize = 16;

/// Codes rising numbers by their gaps, and expects each gap to be about as wide as the last.
struct AscendingCoder {
    next: u64,
    low_bits: u32,
}

impl AscendingCoder {
    /// The first gap is from zero, and so of the order of the array's length.
    const START: Self = Self { next: 0, low_bits: 7 };

    #[inline]
    fn write(&mut self, value: u64, out: &mut BitWriter) {
        let gap = value - self.next;
        out.small(gap >> self.low_bits);
        out.bits(gap & ((1 << self.low_bits) - 1), self.low_bits);
        *self = Self { next: value + 1, low_bits: width(gap >> 1) };
    }

    #[inline]
    fn read(&mut self, input: &mut BitReader<'_>) -> Result<u64, PacketError> {
        let high = input.small(MAX_ID >> self.low_bits)?;
        let gap = high << self.low_bits | input.bits(self.low_bits)?;
        let value = at_most(self.next + gap, MAX_ID)?;
        *self = Self { next: value + 1, low_bits: width(gap >> 1) };
        Ok(value)
    }
}

/// Codes ids in any order. An id that is one more than the last takes one bit.
#[derive(Default)]
struct IdCoder {
    last: u64,
}

impl IdCoder {
    fn write(&mut self, ItemId(id): ItemId, out: &mut BitWriter) {
        out.small(zigzag(id as i64 - self.last as i64 - 1));
        self.last = id;
    }

    fn read(&mut self, input: &mut BitReader<'_>) -> Result<ItemId, PacketError> {
        let step = unzigzag(input.small(4 * MAX_ID)?);
        self.last = at_most(self.last.wrapping_add_signed(step), MAX_ID - 1)? + 1;
        Ok(ItemId(self.last))
    }
}

/// The lists of an update, in their order, each with the number by which it is sorted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Listed {
    Removed(ItemId),
    Placed(usize),
    Changed(ItemId),
}

pub(crate) struct ArrayWriter<'a> {
    pub layout: &'a ArrayLayout,
    pub items: &'a Items,
    pub out: &'a mut BitWriter,
    /// Collects the names that were written.
    pub names: &'a mut Vec<u32>,
    pub texts: &'a Names,
}

impl ArrayWriter<'_> {
    /// Writes every item, as a spawn does.
    pub fn all(&mut self) {
        self.out.small(self.items.len() as u64);
        let mut ids = IdCoder::default();
        for (id, words) in self.items.iter() {
            ids.write(id, self.out);
            self.value(&self.layout.item, words);
        }
    }

    /// Writes every item for a reader that already has the object. If that reader may not know that
    /// the array was replaced, `reset_age` is how many ticks ago that happened.
    pub fn replace_all(&mut self, reset_age: Option<u64>) {
        self.out.bits(0b11, 2);
        if self.out.flag(reset_age.is_some()) {
            self.out.small(reset_age.unwrap_or(0));
        }
        self.all();
    }

    /// Writes what has happened between the ticks `since` and `now`.
    #[inline]
    pub fn since(&mut self, log: &Log, since: u64, now: u64) {
        let Some(changes) = log.since(since) else {
            return self.replace_all((log.reset_at() > since).then(|| now - log.reset_at()));
        };
        let blank = (Listed::Placed(0), Change::default());
        let (mut few, mut many) = ([blank; FEW_CHANGES], Vec::new());
        let entries = few.get_mut(..changes.len()).unwrap_or_else(|| {
            many.resize(changes.len(), blank);
            &mut many
        });
        entries.iter_mut().zip(changes).for_each(|(entry, change)| entry.1 = change);
        let entries = self.sort_into_lists(entries);
        let count = |list: fn(&Listed) -> bool| entries.iter().filter(|e| list(&e.0)).count();
        let removed = count(|listed| matches!(listed, Listed::Removed(_)));
        let changed = count(|listed| matches!(listed, Listed::Changed(_)));
        if removed > self.items.len() {
            return self.replace_all(None);
        }
        if self.out.flag(changed < entries.len() || changed == 0) {
            self.out.flag(false);
            for count in [removed, entries.len() - removed - changed, changed] {
                self.out.small(count as u64);
            }
        } else {
            self.out.small(changed as u64 - 1);
        }
        self.lists(entries);
    }

    /// Merges each item's changes into one.
    #[inline]
    fn sort_into_lists<'a>(&self, entries: &'a mut [(Listed, Change)]) -> &'a [(Listed, Change)] {
        entries.sort_unstable_by_key(|(_, change)| change.id);
        let mut len = 0;
        for position in 0..entries.len() {
            let change = entries[position].1;
            if len > 0 && entries[len - 1].1.id == change.id {
                entries[len - 1].1.what |= change.what;
            } else {
                entries[len].1 = change;
                len += 1;
            }
        }
        let entries = &mut entries[..len];
        for (listed, Change { id, what }) in entries.iter_mut() {
            *listed = match *what & !ArrayLayout::ALL_MEMBERS {
                0 => Listed::Changed(*id),
                _ => self.items.index_of(*id).map_or(Listed::Removed(*id), Listed::Placed),
            };
        }
        entries.sort_unstable_by_key(|&(listed, _)| listed);
        entries
    }

    #[inline]
    fn lists(&mut self, entries: &[(Listed, Change)]) {
        let [mut removed, mut indices, mut changed] = [AscendingCoder::START; 3];
        let (mut placed, items) = (IdCoder::default(), self.items);
        for &(listed, Change { id, what }) in entries {
            let words = || items.get(id).expect("an item that goes is logged as removed");
            let members = what & ArrayLayout::ALL_MEMBERS;
            match listed {
                Listed::Removed(_) => removed.write(id.0, self.out),
                Listed::Placed(index) => {
                    indices.write(index as u64, self.out);
                    placed.write(id, self.out);
                    if self.out.flag(what & Change::ADDED != 0) {
                        self.value(&self.layout.item, words());
                    } else if self.out.flag(members != 0) {
                        self.members(members, words());
                    }
                }
                Listed::Changed(_) => {
                    changed.write(id.0, self.out);
                    self.members(members, words());
                }
            }
        }
    }

    #[inline]
    fn members(&mut self, set: u64, mut words: &[u32]) {
        let is_alone = self.layout.members().len() == 1;
        for (bit, member) in self.layout.members() {
            let value = member.take(&mut words);
            if is_alone || self.out.flag(set & bit != 0) {
                self.value(member, value);
            }
        }
    }

    #[inline]
    fn value(&mut self, node: &Node, words: &[u32]) {
        ValueWriter { out: self.out, names: self.names, texts: self.texts, lead: Lead::default() }
            .whole(node, words);
    }
}

/// A reader's buffers, which are reused for each array.
#[derive(Default)]
pub(crate) struct ArrayBuffers {
    words: Vec<u32>,
    ids: Vec<ItemId>,
    /// For a client's array, how many more words its items may take.
    room: Option<usize>,
}

impl ArrayBuffers {
    pub fn with_room(room: Option<usize>) -> Self {
        Self { room, ..Self::default() }
    }
}

/// Decodes an array's part into a patch that is sure to fit. It allocates only for what it has read.
pub(crate) struct ArrayReader<'a, 'b> {
    pub layout: &'a ArrayLayout,
    /// The items to which the patch will apply. It is `None` for an update that is only being
    /// skipped, whose patch is meaningless.
    pub items: Option<&'a Items>,
    pub input: &'a mut BitReader<'b>,
    pub names: &'a mut NameReader,
    pub buffers: &'a mut ArrayBuffers,
    pub patch: &'a mut Patch,
}

impl ArrayReader<'_, '_> {
    /// Reads what [`ArrayWriter::all`] wrote.
    pub fn all(&mut self, replaced: bool) -> Result<(), PacketError> {
        let (mut new, mut ids) = (Items::new(self.layout), IdCoder::default());
        for _ in 0..self.count()? {
            let id = ids.read(self.input)?;
            self.item()?;
            if new.contains(id) {
                return Err(PacketError::Inconsistent);
            }
            new.push(id, &self.buffers.words);
        }
        if let Some(old) = self.items {
            self.patch.between(self.layout, [old, &new], replaced);
        }
        Ok(())
    }

    /// Reads what `replace_all` or `since` wrote, for a state that is `age` ticks behind the
    /// update.
    pub fn update(&mut self, age: u64) -> Result<(), PacketError> {
        let counts = if !self.input.flag()? {
            [0, 0, self.count()? + 1]
        } else if self.input.flag()? {
            let replaced = self.input.flag()? && self.input.small(u64::MAX)? < age;
            return self.all(replaced);
        } else {
            [self.count()?, self.count()?, self.count()?]
        };
        self.lists(counts)?;
        self.buffers.ids.sort_unstable();
        if self.buffers.ids.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(PacketError::Inconsistent);
        }
        if let Some(old) = self.items {
            let len = old.len() - self.patch.removed.len() + self.patch.added().len();
            at_most(len as u64, self.layout.max_len as u64)?;
            if self.patch.placed.last().is_some_and(|&(index, _)| index >= len) {
                return Err(PacketError::Inconsistent);
            }
            self.patch.drop_idle_moves(old);
        }
        Ok(())
    }

    fn count(&mut self) -> Result<u64, PacketError> {
        self.input.small(self.layout.max_len.min(self.buffers.room.unwrap_or(usize::MAX)) as u64)
    }

    fn lists(&mut self, [removed, placed, changed]: [u64; 3]) -> Result<(), PacketError> {
        let [mut removed_ids, mut indices, mut changed_ids] = [AscendingCoder::START; 3];
        let mut placed_ids = IdCoder::default();
        self.buffers.ids.clear();
        for _ in 0..removed {
            let id = ItemId(removed_ids.read(self.input)?);
            self.patch.removed.extend(self.items.and_then(|old| old.get(id)).map(|_| id));
            self.buffers.ids.push(id);
        }
        for _ in 0..placed {
            let index = at_most(indices.read(self.input)?, self.layout.max_len as u64)?;
            let id = placed_ids.read(self.input)?;
            self.patch.placed.push((index as usize, id));
            self.buffers.ids.push(id);
            if self.input.flag()? {
                self.added(id)?;
            } else if self.input.flag()? {
                self.changed(id)?;
            } else {
                self.known(id)?;
            }
        }
        for _ in 0..changed {
            let id = ItemId(changed_ids.read(self.input)?);
            self.buffers.ids.push(id);
            self.changed(id)?;
        }
        Ok(())
    }

    /// Reads an added item. If an earlier update has added it already, this is a change.
    fn added(&mut self, id: ItemId) -> Result<(), PacketError> {
        self.item()?;
        let new = &self.buffers.words;
        match self.items.and_then(|old| old.get(id)) {
            Some(old) => self.patch.change(id, self.layout.differing(old, new), new),
            None => self.patch.add(id, new),
        }
        Ok(())
    }

    fn changed(&mut self, id: ItemId) -> Result<(), PacketError> {
        self.known(id)?;
        let (layout, old) = (self.layout, self.items.and_then(|old| old.get(id)));
        let (is_alone, mut rest) = (layout.members().len() == 1, old);
        self.buffers.words.clear();
        for (_, member) in layout.members() {
            let unchanged = rest.as_mut().map_or(&[][..], |rest| member.take(rest));
            match is_alone || self.input.flag()? {
                true => self.value(member)?,
                false => self.buffers.words.extend_from_slice(unchanged),
            }
        }
        if let Some(old) = old {
            self.patch.change(id, layout.differing(old, &self.buffers.words), &self.buffers.words);
        }
        Ok(())
    }

    fn known(&self, id: ItemId) -> Result<(), PacketError> {
        match self.items.is_none_or(|old| old.contains(id)) {
            true => Ok(()),
            false => Err(PacketError::Inconsistent),
        }
    }

    fn item(&mut self) -> Result<(), PacketError> {
        self.buffers.words.clear();
        self.value(&self.layout.item)
    }

    fn value(&mut self, node: &Node) -> Result<(), PacketError> {
        let ArrayBuffers { words, room, .. } = self.buffers;
        let (start, lead) = (words.len(), Lead::default());
        let max_words = room.map_or(usize::MAX, |room| room.saturating_add(start));
        ValueReader { input: self.input, words, names: self.names, lead, max_words }
            .within_limit(node, |reader| reader.whole(node))?;
        if let Some(room) = room {
            *room = room.checked_sub(words.len() - start).ok_or(PacketError::OutOfBounds)?;
        }
        Ok(())
    }
}
