//! One object's update. Its bits depend on no other object's, so runs of them can be cut anywhere.
//! Its fast arrays follow it: see `array`.

use std::ops::Range;

use super::bits::{BitReader, BitWriter};
use super::motion::{Marks, Timing};
use super::names::NameReader;
use super::number::Lead;
use super::plain::read_plain_delta;
use super::value::{Listing, ValueReader, ValueWriter};
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::limits::MAX_HISTORY_TICKS;
use crate::base::mask::{PropertySet, ones};
use crate::model::layout::{Group, Layout, Node, Number, Property};
use crate::model::row::{Row, RowFormat};
use crate::model::value::Names;

/// What a spawn says about where its object comes from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum SpawnOrigin {
    #[default]
    None,
    /// The object is a subobject of this parent.
    Parent(ObjectId),
    /// The object is a life of the pooled object in this slot of its type's pool.
    PoolSlot(u32),
}

impl SpawnOrigin {
    #[inline]
    pub fn parent(self) -> Option<ObjectId> {
        match self {
            Self::Parent(parent) => Some(parent),
            Self::None | Self::PoolSlot(_) => None,
        }
    }

    fn write(self, out: &mut BitWriter) {
        match self {
            Self::None => out.bits(0, 1),
            Self::Parent(parent) => {
                out.bits(0b01, 2);
                out.small((parent.generation - 1).into());
                out.sized(parent.index.into(), 32);
            }
            Self::PoolSlot(pool_slot) => {
                out.bits(0b11, 2);
                out.sized(pool_slot.into(), 32);
            }
        }
    }

    fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        Ok(if !input.flag()? {
            Self::None
        } else if input.flag()? {
            Self::PoolSlot(input.sized(32)? as u32)
        } else {
            let generation = input.small((u32::MAX - 1).into())? as u32 + 1;
            Self::Parent(ObjectId { generation, index: input.sized(32)? as u32 })
        })
    }
}

/// What an update without a baseline says about an object, apart from its values.
#[derive(Clone, Copy, Default)]
pub(crate) struct ObjectHeader {
    /// Set in a spawn.
    pub generation: Option<u32>,
    /// Sent only in a spawn.
    pub origin: SpawnOrigin,
    pub owned: bool,
    pub autonomous: bool,
    /// Sent only for a type that is smoothed.
    pub marks: Marks,
    /// Sent only for a smoothed type that clients can write.
    pub timing: Option<Timing>,
}

/// What an update without a baseline says about one property.
#[derive(Clone, Copy)]
pub(crate) struct Absolute {
    /// Whether the connection may see it from now on.
    pub permitted: bool,
    /// Whether the value follows. A spawn carries every permitted value, and also those that are
    /// permitted only at first sight. A patch can carry only permitted values.
    pub carried: bool,
}

/// Is called with the index of each property that is written, and the bits that it took.
pub(crate) trait Meter: Copy + Fn(usize, usize) {}

impl<F: Copy + Fn(usize, usize)> Meter for F {}

pub(crate) struct UpdateWriter<'a, M> {
    pub meter: M,
    pub layout: &'a Layout,
    pub out: &'a mut BitWriter,
    /// Collects the names that were written.
    pub names: &'a mut Vec<u32>,
    pub texts: &'a Names,
}

impl<M: Meter> UpdateWriter<'_, M> {
    fn values(&mut self, lead: Lead) -> ValueWriter<'_> {
        ValueWriter { out: self.out, names: self.names, texts: self.texts, lead }
    }

    pub fn absolute(
        &mut self,
        header: ObjectHeader,
        row: Row<'_>,
        choose: impl Fn(usize) -> Absolute,
    ) {
        if let Some(generation) = header.generation {
            self.out.small((generation - 1).into());
            header.origin.write(self.out);
        }
        if self.out.flag(header.owned) {
            self.out.flag(header.autonomous);
        }
        if self.layout.is_smoothed {
            header.marks.write(self.out);
        }
        if self.layout.has_timing() {
            Timing::write(header.timing, self.out);
        }
        for (index, property) in self.layout.properties.iter().enumerate() {
            // A spawn says nothing of a property that everyone gets.
            if property.conditional.is_some() || header.generation.is_none() {
                let Absolute { permitted, carried } = choose(index);
                if property.conditional.is_some() {
                    self.out.flag(permitted);
                }
                if permitted != header.generation.is_some() {
                    self.out.flag(carried);
                }
                if !carried {
                    continue;
                }
            }
            let start = self.out.len();
            for &(offset, ref number) in &property.numbers {
                number.write(number.get(&row.values()[offset..]), self.out);
            }
            if property.numbers.is_empty() {
                self.values(Lead::default()).whole(&property.node, row.value(property));
            }
            (self.meter)(index, self.out.len() - start);
        }
    }

    /// Writes a delta, one group of properties at a time. A property that differs between the two
    /// baselines is *moving*, and is always carried. A group starts by listing the other properties
    /// that have changed. It also lists, with their age, those that were written since the baseline
    /// but have *returned* to the baseline's value.
    ///
    /// `words` are the values of the new row, the baseline and the older baseline.
    /// `candidates` gives the properties of a group that the connection may see, and that were
    /// written since the older baseline. No other can differ, so no other is read. `written_ago`
    /// gives a property's age in ticks, if it was written since the baseline. If the type has a
    /// [`Timing`], the caller writes that next.
    #[inline(always)]
    pub fn delta(
        &mut self,
        format: &RowFormat,
        words: [&[u32]; 3],
        lead: Lead,
        candidates: impl Fn(&Group) -> u64,
        written_ago: impl Fn(usize) -> Option<u64>,
    ) {
        for group in &self.layout.groups {
            let properties = &self.layout.properties[group.properties.clone()];
            let (candidates, mut changed, mut moving) = (candidates(group) & !group.arrays, 0, 0);
            for position in ones(candidates) {
                let (is_changed, is_moving) = steps(&properties[position], words, format);
                changed |= u64::from(is_changed) << position;
                moving |= u64::from(is_moving) << position;
            }
            let (mut listing, mut carried) = (Listing::default(), changed | moving);
            for position in ones(candidates & !(changed & moving)) {
                if changed >> position & 1 == 1 {
                    listing.write(Some(position), self.out);
                    self.out.flag(false);
                } else if let Some(age) = written_ago(group.properties.start + position) {
                    listing.write(Some(position), self.out);
                    self.out.flag(true);
                    self.out.small(age);
                    carried &= !(1 << position);
                }
            }
            listing.write(None, self.out);
            for position in ones(carried) {
                let start = self.out.len();
                self.change(&properties[position], words, format, lead);
                (self.meter)(group.properties.start + position, self.out.len() - start);
            }
        }
    }

    #[inline(always)]
    fn change(&mut self, property: &Property, words: [&[u32]; 3], format: &RowFormat, lead: Lead) {
        let word = |offset: usize| words.map(|words| u64::from(words[offset]));
        if property.is_whole_words {
            // Exact floats are the commonest numbers, and a constant width makes their code shorter.
            for offset in property.words.clone() {
                Number::WHOLE_WORD.write_change(word(offset), lead, self.out);
            }
        } else if property.numbers.is_empty() {
            let [new, baseline, older] = words.map(|words| format.value(property, words));
            self.values(lead).change(&property.node, new, [baseline, older]);
        } else {
            for &(offset, ref number) in &property.numbers {
                let (low, high) =
                    (word(offset), if number.wide { word(offset + 1) } else { [0; 3] });
                number.write_change([0, 1, 2].map(|i| low[i] | high[i] << 32), lead, self.out);
            }
        }
    }
}

/// Whether a property differs between the new row and the baseline, and between the baseline and
/// the older row.
#[inline(always)]
fn steps(
    property: &Property,
    [new, baseline, older]: [&[u32]; 3],
    format: &RowFormat,
) -> (bool, bool) {
    if !property.inline {
        // Two blobs can hold one value.
        let [new, baseline, older] =
            [new, baseline, older].map(|words| format.value(property, words));
        return (new != baseline, baseline != older);
    }
    let (mut change, mut motion) = (0, 0);
    for offset in property.words.clone() {
        change |= new[offset] ^ baseline[offset];
        motion |= baseline[offset] ^ older[offset];
        // The first word of what moves usually settles both.
        if change.min(motion) != 0 {
            break;
        }
    }
    (change != 0, motion != 0)
}

/// An update that has been read and not yet applied.
#[derive(Default)]
pub(crate) struct Update {
    /// Its entry in [`Decoded::preambles`], if it has no baseline.
    preamble: Option<u32>,
    /// Where its row starts in [`Decoded::words`], if it has a baseline.
    row: Option<u32>,
    /// Its entries in [`Decoded::values`].
    values: Range<u32>,
    /// Properties written since the copy's tick, though their values equal the baseline's.
    pub rewritten: PropertySet,
    /// The update's [`Timing`], as a row stores it.
    pub timing: u32,
}

#[inline]
fn read_timing(layout: &Layout, input: &mut BitReader<'_>) -> Result<u32, PacketError> {
    if layout.has_timing() { Timing::read(input).map(Timing::stored) } else { Ok(0) }
}

/// What an update without a baseline says, apart from its values.
pub(crate) struct Preamble {
    pub header: ObjectHeader,
    pub permitted: PropertySet,
}

/// The contents of a packet's updates, in wire form.
#[derive(Default)]
pub(crate) struct Decoded {
    words: Vec<u32>,
    /// Each value's property and its place in `words`.
    values: Vec<(usize, Range<usize>)>,
    preambles: Vec<Preamble>,
    pub names: NameReader,
}

impl Decoded {
    pub fn clear(&mut self) {
        self.words.clear();
        self.values.clear();
        self.preambles.clear();
    }

    #[inline]
    pub fn preamble(&self, update: &Update) -> Option<&Preamble> {
        update.preamble.map(|index| &self.preambles[index as usize])
    }

    /// The object's generation, if the update is a spawn.
    #[inline]
    pub fn generation(&self, update: &Update) -> Option<u32> {
        self.preamble(update)?.header.generation
    }

    /// The words of a delta's baseline, with the changes to plain numbers made.
    #[inline]
    pub fn row(&self, update: &Update, layout: &Layout) -> Option<&[u32]> {
        update.row.map(|start| &self.words[start as usize..][..layout.row_words])
    }

    /// Each other property that an update carries, with its value.
    #[inline]
    pub fn values(&self, update: &Update) -> impl Iterator<Item = (usize, &[u32])> {
        let values = self.values[update.values.start as usize..update.values.end as usize].iter();
        values.map(|(index, words)| (*index, &self.words[words.clone()]))
    }

    fn read_value(
        &mut self,
        (index, node): (usize, &Node),
        lead: Lead,
        input: &mut BitReader<'_>,
        read: impl FnOnce(&mut ValueReader<'_, '_>) -> Result<(), PacketError>,
    ) -> Result<(), PacketError> {
        let (start, words, names) = (self.words.len(), &mut self.words, &mut self.names);
        ValueReader { input, words, names, lead }.within_limit(node, read)?;
        self.values.push((index, start..self.words.len()));
        Ok(())
    }

    pub fn read_absolute(
        &mut self,
        layout: &Layout,
        spawn: bool,
        input: &mut BitReader<'_>,
    ) -> Result<Update, PacketError> {
        let mut preamble =
            Preamble { header: ObjectHeader::default(), permitted: PropertySet::default() };
        if spawn {
            preamble.header.generation = Some(input.small((u32::MAX - 1).into())? as u32 + 1);
            preamble.header.origin = SpawnOrigin::read(input)?;
        }
        preamble.header.owned = input.flag()?;
        preamble.header.autonomous = preamble.header.owned && input.flag()?;
        if layout.is_smoothed {
            preamble.header.marks = Marks::read(input)?;
        }
        let timing = read_timing(layout, input)?;
        let first = self.values.len() as u32;
        for (index, property) in layout.properties.iter().enumerate() {
            let permitted = property.conditional.is_none() || input.flag()?;
            if permitted {
                preamble.permitted.insert(index);
            }
            let carried = if permitted == spawn { spawn } else { input.flag()? };
            if carried {
                self.read_value((index, &property.node), Lead::default(), input, |reader| {
                    reader.whole(&property.node)
                })?;
            }
        }
        self.preambles.push(preamble);
        let (preamble, values) =
            (Some(self.preambles.len() as u32 - 1), first..self.values.len() as u32);
        Ok(Update { preamble, values, timing, ..Update::default() })
    }

    /// As `read_delta`, for a small type and a delta that `read_plain_delta` takes. It also gives
    /// the new row. `withheld` is as of the baseline.
    #[inline(always)]
    pub fn read_plain_delta(
        &mut self,
        layout: &Layout,
        baselines: [Row<'_>; 2],
        withheld: u64,
        lead: Lead,
        input: &mut BitReader<'_>,
    ) -> Option<(Update, &[u32])> {
        let (baselines, row) = ([baselines[0].values(), baselines[1].values()], self.words.len());
        let excluded = layout.groups[0].composite | withheld;
        let sets = (layout.differing_rows(baselines) & !withheld, excluded);
        self.words.extend_from_slice(baselines[0]);
        let new = &mut self.words[row..];
        read_plain_delta(&layout.properties, (new, baselines), sets, lead, input)?;
        Some((Update { row: Some(row as u32), ..Update::default() }, new))
    }

    /// `copy_age` is how many ticks the update is ahead of the client's copy.
    #[inline]
    pub fn read_delta(
        &mut self,
        layout: &Layout,
        [baseline, older]: [Row<'_>; 2],
        lead: Lead,
        copy_age: u64,
        input: &mut BitReader<'_>,
    ) -> Result<Update, PacketError> {
        let (row, first) = (self.words.len(), self.values.len() as u32);
        self.words.extend_from_slice(baseline.values());
        let mut rewritten = PropertySet::default();
        for (number, group) in layout.groups.iter().enumerate() {
            let (mut listing, mut listed, mut returned) = (Listing::default(), 0, 0);
            while let Some(position) = listing.read(group.properties.len(), input)? {
                listed |= 1 << position;
                if input.flag()? {
                    returned |= 1 << position;
                    let is_news = input.small(MAX_HISTORY_TICKS)? < copy_age;
                    rewritten.add_group(number, u64::from(is_news) << position);
                }
            }
            let withheld = baseline.withheld(group);
            if listed & (withheld | group.arrays) != 0 {
                return Err(PacketError::Inconsistent);
            }
            let moving = baseline.differences(older, group) & !withheld;
            for index in ones((listed | moving) & !returned)
                .map(|position| group.properties.start + position)
            {
                let property = &layout.properties[index];
                for &(offset, ref number) in &property.numbers {
                    let value = |row: Row<'_>| number.get(&row.values()[offset..]);
                    let new = number.read_change([value(baseline), value(older)], lead, input)?;
                    number.put(new, &mut self.words[row + offset..]);
                }
                if property.numbers.is_empty() {
                    let baselines = [baseline.value(property), older.value(property)];
                    self.read_value((index, &property.node), lead, input, |reader| {
                        reader.change(&property.node, baselines)
                    })?;
                }
            }
        }
        Ok(Update {
            preamble: None,
            row: Some(row as u32),
            values: first..self.values.len() as u32,
            rewritten,
            timing: read_timing(layout, input)?,
        })
    }
}
