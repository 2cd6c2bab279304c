//! Reads what [`UpdateWriter`](super::UpdateWriter) wrote, straight into a draft of the history.
//!
//! After an error the draft holds a mix of old and new values, and the caller discards it.

use std::ops::Range;

use super::bits::BitReader;
use super::motion::{Marks, Timing};
use super::names::NameReader;
use super::number::Lead;
use super::update::{ObjectHeader, SpawnOrigin, read_generation};
use super::value::{Listing, ValueReader};
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::limits::MAX_HISTORY_TICKS;
use crate::base::mask::{PropertySet, ones};
use crate::model::layout::{Layout, Number, Property};
use crate::model::row::{Flag, Row, RowId};
use crate::store::History;

/// The row that an update is read into. It starts as a copy of the version that the update builds
/// on.
pub(crate) struct Draft<'a> {
    pub history: &'a mut History,
    pub layout: &'a Layout,
    pub row: RowId,
}

#[derive(Default)]
pub(crate) struct UpdateReader {
    pub names: NameReader,
    /// The values of one update that are more than plain numbers, on their way into the draft.
    words: Vec<u32>,
    /// The property of each such value, and its range of `words`.
    values: Vec<(usize, Range<usize>)>,
}

impl UpdateReader {
    /// Reads a spawn or a patch. Returns its header, and the properties that it carries.
    pub fn absolute(
        &mut self,
        mut draft: Draft<'_>,
        (block, slot): (usize, usize),
        is_spawn: bool,
        input: &mut BitReader<'_>,
    ) -> Result<(ObjectHeader, PropertySet), PacketError> {
        let (layout, row, mut header) = (draft.layout, draft.row, ObjectHeader::default());
        if is_spawn {
            let generation = *header.generation.insert(read_generation(input)?);
            header.origin = SpawnOrigin::read(ObjectId::new(block, slot, generation), input)?;
        }
        header.owned = input.flag()?;
        header.autonomous = header.owned && input.flag()?;
        draft.history.set_flag(row, Flag::Alive, true);
        draft.history.set_flag(row, Flag::Owned, header.owned);
        draft.history.set_flag(row, Flag::Autonomous, header.autonomous);
        if layout.is_smoothed {
            header.marks = Marks::read(input)?;
            draft.history.set_marks(row, header.marks.stored());
        }
        draft.read_timing(input)?;

        let mut carried = PropertySet::default();
        for (index, property) in layout.properties.iter().enumerate() {
            let is_permitted = property.conditional.is_none() || input.flag()?;
            if let Some(place) = property.conditional {
                draft.history.set_flag(row, Flag::Permitted(place), is_permitted);
            }
            if !if is_permitted == is_spawn { is_spawn } else { input.flag()? } {
                continue;
            }
            carried.insert(index);
            for &(offset, ref number) in &property.numbers {
                number.put(number.read(input)?, &mut draft.history.values_mut(row)[offset..]);
            }
            if property.numbers.is_empty() {
                self.words.clear();
                let (words, names, lead) = (&mut self.words, &mut self.names, Lead::default());
                ValueReader { input, words, names, lead, max_words: usize::MAX }
                    .within_limit(&property.node, |reader| reader.whole(&property.node))?;
                draft.history.set(row, index, &self.words);
            }
        }
        Ok((header, carried))
    }

    /// Reads a delta that is `copy_age` ticks ahead of the client's copy. Returns the properties
    /// that were written since the copy's tick, though their values equal the baseline's.
    #[inline(always)]
    pub fn delta(
        &mut self,
        mut draft: Draft<'_>,
        baselines: [RowId; 2],
        (lead, copy_age): (Lead, u64),
        source: &mut BitReader<'_>,
    ) -> Result<PropertySet, PacketError> {
        let (new, [baseline, older]) = draft.history.edit(draft.row, baselines);
        if !(baseline.has(Flag::Alive) && older.has(Flag::Alive)) {
            return Err(PacketError::Inconsistent);
        }
        // A copy of the reader can stay in registers.
        let (mut input, mut rewritten) = (*source, PropertySet::default());
        self.words.clear();
        self.values.clear();
        for (number, group) in draft.layout.groups.iter().enumerate() {
            let (mut listing, mut listed, mut returned) = (Listing::default(), 0, 0);
            while let Some(position) = listing.read(group.properties.len(), &mut input)? {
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
            for position in ones((listed | moving) & !returned) {
                let index = group.properties.start + position;
                let property = &draft.layout.properties[index];
                if property.numbers.is_empty() {
                    let baselines = [baseline.value(property), older.value(property)];
                    input.lend(|it| self.composite(index, property, baselines, lead, it))?;
                } else {
                    read_numbers(property, new, older, lead, &mut input)?;
                }
            }
        }
        *source = input;
        // Storing these can add blobs, so it waits until the baselines are no longer read.
        for (index, words) in &self.values {
            draft.history.set(draft.row, *index, &self.words[words.clone()]);
        }
        draft.read_timing(source)?;
        Ok(rewritten)
    }

    fn composite(
        &mut self,
        index: usize,
        Property { node, .. }: &Property,
        baselines: [&[u32]; 2],
        lead: Lead,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let (start, words, names) = (self.words.len(), &mut self.words, &mut self.names);
        ValueReader { input, words, names, lead, max_words: usize::MAX }
            .within_limit(node, |reader| reader.change(node, baselines))?;
        self.values.push((index, start..self.words.len()));
        Ok(())
    }
}

/// Reads the change to each of a property's plain numbers. `new` starts with the baseline's.
#[inline(always)]
fn read_numbers(
    property: &Property,
    new: &mut [u32],
    older: Row<'_>,
    lead: Lead,
    input: &mut BitReader<'_>,
) -> Result<(), PacketError> {
    let older = older.values();
    if property.is_whole_words {
        // Exact floats are the commonest numbers, and a constant width makes their code shorter.
        for (word, &older) in
            new[property.words.clone()].iter_mut().zip(&older[property.words.clone()])
        {
            *word =
                Number::WHOLE_WORD.read_change([(*word).into(), older.into()], lead, input)? as u32;
        }
        return Ok(());
    }
    for &(offset, ref number) in &property.numbers {
        let baselines = [number.get(&new[offset..]), number.get(&older[offset..])];
        number.put(number.read_change(baselines, lead, input)?, &mut new[offset..]);
    }
    Ok(())
}

impl Draft<'_> {
    #[inline]
    fn read_timing(&mut self, input: &mut BitReader<'_>) -> Result<(), PacketError> {
        if self.layout.has_timing() {
            self.history.set_timing(self.row, Timing::stored(Timing::read(input)?));
        }
        Ok(())
    }
}
