//! One object's update. Its bits depend on no other object's, so runs of them can be cut anywhere.
//! Its fast arrays follow it: see `array`.

use super::bits::{BitReader, BitWriter, at_most, unzigzag, zigzag};
use super::motion::{Marks, Timing};
use super::number::Lead;
use super::value::{Listing, ValueWriter};
use crate::base::error::PacketError;
use crate::base::id::{BLOCK_SIZE, MAX_BLOCKS, ObjectId};
use crate::base::mask::ones;
use crate::model::layout::{Group, Layout, Number, Property};
use crate::model::row::{Row, RowFormat};
use crate::model::value::Names;

const SLOT_BITS: u32 = BLOCK_SIZE.ilog2();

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

    /// A subobject is usually spawned with its parent. Blocks fill in order, so the two then tend
    /// to have nearby blocks, and the same slot and generation. A parent is therefore coded against
    /// `own`, the id of the object that is spawned.
    fn write(self, own: ObjectId, out: &mut BitWriter) {
        match self {
            Self::None => out.bits(0, 1),
            Self::Parent(parent) => {
                out.bits(0b01, 2);
                out.small(zigzag(parent.block() as i64 - own.block() as i64));
                if out.flag(parent.slot() != own.slot()) {
                    out.bits(parent.slot() as u64, SLOT_BITS);
                }
                if out.flag(parent.generation != own.generation) {
                    out.small((parent.generation - 1).into());
                }
            }
            Self::PoolSlot(pool_slot) => {
                out.bits(0b11, 2);
                out.sized(pool_slot.into(), 32);
            }
        }
    }

    pub(super) fn read(own: ObjectId, input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        Ok(if !input.flag()? {
            Self::None
        } else if input.flag()? {
            Self::PoolSlot(input.sized(32)? as u32)
        } else {
            let block = own.block() as i64 + unzigzag(input.small(2 * MAX_BLOCKS as u64)?);
            let block = at_most(block as u64, MAX_BLOCKS as u64 - 1)? as usize;
            let slot = if input.flag()? { input.bits(SLOT_BITS)? as usize } else { own.slot() };
            let generation = if input.flag()? { read_generation(input)? } else { own.generation };
            Self::Parent(ObjectId::new(block, slot, generation))
        })
    }
}

pub(super) fn read_generation(input: &mut BitReader<'_>) -> Result<u32, PacketError> {
    Ok(input.small((u32::MAX - 1).into())? as u32 + 1)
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
        id: ObjectId,
        header: ObjectHeader,
        row: Row<'_>,
        choose: impl Fn(usize) -> Absolute,
    ) {
        if let Some(generation) = header.generation {
            self.out.small((generation - 1).into());
            header.origin.write(id, self.out);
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
            let [new, baseline, older] = words.map(|words| &words[property.words.clone()]);
            for ((&new, &baseline), &older) in new.iter().zip(baseline).zip(older) {
                Number::WHOLE_WORD.write_change(
                    [new, baseline, older].map(u64::from),
                    lead,
                    self.out,
                );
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

#[cfg(test)]
mod tests {
    use super::*;

    fn written(parent: ObjectId, own: ObjectId) -> BitWriter {
        let mut out = BitWriter::default();
        SpawnOrigin::Parent(parent).write(own, &mut out);
        out
    }

    #[test]
    fn any_parent_reads_back_and_one_that_was_spawned_in_step_takes_a_byte() {
        let ids = [(0, 0, 1), (1, 0, 1), (1, 63, 2), (MAX_BLOCKS - 1, 5, u32::MAX)]
            .map(|(block, slot, generation)| ObjectId::new(block, slot, generation));
        for (parent, own) in ids.into_iter().flat_map(|parent| ids.map(|own| (parent, own))) {
            let read = SpawnOrigin::read(own, &mut BitReader::new(written(parent, own).finish()));
            assert!(read == Ok(SpawnOrigin::Parent(parent)));
        }
        assert!(written(ids[0], ids[1]).len() <= 8);
    }

    #[test]
    fn a_parent_before_the_first_block_is_refused() {
        let [first, second] = [0, 1].map(|block| ObjectId::new(block, 0, 1));
        let read = SpawnOrigin::read(first, &mut BitReader::new(written(first, second).finish()));
        assert!(read == Err(PacketError::OutOfBounds));
    }
}
