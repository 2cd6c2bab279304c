//! One object's update. Its bits depend on no other object's, so runs of them can be cut anywhere.
//! Its fast arrays follow it: see `array`.

use super::bits::{BitReader, BitWriter};
use super::motion::{Marks, Timing};
use super::number::Lead;
use super::value::{Listing, ValueWriter};
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::model::layout::{Group, Layout, Number, Property};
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

    pub(super) fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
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
