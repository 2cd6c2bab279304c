//! One object's update. Its bits depend on no other object's, so runs of them can be cut anywhere.

use std::ops::Range;

use super::bits::{BitReader, BitWriter};
use super::number::Lead;
use super::value::{Listing, ValueReader, ValueWriter};
use super::{MAX_HISTORY_TICKS, PacketError};
use crate::mask::PropertySet;
use crate::schema::Layout;
use crate::state::Row;

/// What an update without a base says about an object, apart from its values.
#[derive(Clone, Copy, Default)]
pub(crate) struct Standing {
    /// Set in a spawn.
    pub generation: Option<u32>,
    pub owned: bool,
    pub autonomous: bool,
}

/// What an update without a base says about one property.
#[derive(Clone, Copy)]
pub(crate) struct Absolute {
    /// Whether the connection may see it from now on.
    pub permitted: bool,
    /// Whether its value follows. In a spawn, every permitted value does, and those that are
    /// permitted only at first sight. In a patch, only permitted ones can.
    pub carried: bool,
}

pub(crate) struct UpdateWriter<'a> {
    pub layout: &'a Layout,
    pub out: &'a mut BitWriter,
    /// Collects the names that were written.
    pub names: &'a mut Vec<u32>,
}

impl UpdateWriter<'_> {
    fn values(&mut self, lead: Lead) -> ValueWriter<'_> {
        ValueWriter { out: self.out, names: self.names, lead }
    }

    pub fn absolute(
        &mut self,
        standing: Standing,
        row: Row<'_>,
        choose: impl Fn(usize) -> Absolute,
    ) {
        if let Some(generation) = standing.generation {
            self.out.small((generation - 1).into());
        }
        if self.out.flag(standing.owned) {
            self.out.flag(standing.autonomous);
        }
        for (index, property) in self.layout.properties.iter().enumerate() {
            let Absolute { permitted, carried } = choose(index);
            if property.conditional.is_some() {
                self.out.flag(permitted);
            }
            if permitted != standing.generation.is_some() {
                self.out.flag(carried);
            }
            if carried {
                self.values(Lead::default()).whole(&property.node, row.value(property));
            }
        }
    }

    /// A property that differs between the bases is *moving*, and is carried unannounced. The
    /// update starts by listing the others that have changed. It also lists, with their age,
    /// those that were written since the base and have returned to its value.
    ///
    /// `rewritten` gives that age in ticks, for a property that equals the base.
    #[inline]
    pub fn delta(
        &mut self,
        [new, base, older]: [Row<'_>; 3],
        lead: Lead,
        permitted: impl Fn(usize) -> bool,
        rewritten: impl Fn(usize) -> Option<u64>,
    ) {
        let (mut listing, mut carried) = (Listing::default(), PropertySet::default());
        for (index, property) in self.layout.properties.iter().enumerate() {
            if property.conditional.is_some() && !permitted(index) {
                continue;
            }
            let changed = !new.agrees(base, property);
            if let Some(age) = if changed { None } else { rewritten(index) } {
                listing.write(Some(index), self.out);
                self.out.flag(true);
                self.out.small(age);
            } else if !base.agrees(older, property) {
                carried.insert(index);
            } else if changed {
                listing.write(Some(index), self.out);
                self.out.flag(false);
                carried.insert(index);
            }
        }
        listing.write(None, self.out);
        for index in carried.iter() {
            let property = &self.layout.properties[index];
            let bases = [base.value(property), older.value(property)];
            self.values(lead).change(&property.node, new.value(property), bases);
        }
    }
}

/// An update that has been read and not yet applied.
#[derive(Default)]
pub(crate) struct Update {
    /// In an update without a base, also the properties that are permitted.
    pub standing: Option<(Standing, PropertySet)>,
    /// Its entries in [`Decoded`].
    values: Range<usize>,
    /// Properties written since the copy's tick, though their values equal the base's.
    pub rewritten: PropertySet,
}

impl Update {
    /// The object's generation, if this is a spawn.
    pub fn generation(&self) -> Option<u32> {
        self.standing.as_ref()?.0.generation
    }
}

/// The values of a packet's updates, in wire form.
#[derive(Default)]
pub(crate) struct Decoded {
    words: Vec<u32>,
    /// Each value's property and its place in `words`.
    values: Vec<(usize, Range<usize>)>,
    /// The names that were read, until the caller clears them.
    pub names: Vec<u32>,
}

impl Decoded {
    pub fn clear(&mut self) {
        self.words.clear();
        self.values.clear();
        self.names.clear();
    }

    /// Each property that an update carries, with its value.
    pub fn values(&self, update: &Update) -> impl Iterator<Item = (usize, &[u32])> {
        let values = self.values[update.values.clone()].iter();
        values.map(|(index, words)| (*index, &self.words[words.clone()]))
    }

    #[inline]
    fn read_value(
        &mut self,
        index: usize,
        lead: Lead,
        input: &mut BitReader<'_>,
        read: impl FnOnce(&mut ValueReader<'_, '_>) -> Result<(), PacketError>,
    ) -> Result<(), PacketError> {
        let (start, words, names) = (self.words.len(), &mut self.words, &mut self.names);
        read(&mut ValueReader { input, words, names, lead })?;
        self.values.push((index, start..self.words.len()));
        Ok(())
    }

    pub fn read_absolute(
        &mut self,
        layout: &Layout,
        spawn: bool,
        input: &mut BitReader<'_>,
    ) -> Result<Update, PacketError> {
        let mut standing = Standing::default();
        if spawn {
            standing.generation = Some(input.small((u32::MAX - 1).into())? as u32 + 1);
        }
        standing.owned = input.flag()?;
        standing.autonomous = standing.owned && input.flag()?;
        let (first, mut permitted_set) = (self.values.len(), PropertySet::default());
        for (index, property) in layout.properties.iter().enumerate() {
            let permitted = property.conditional.is_none() || input.flag()?;
            if permitted {
                permitted_set.insert(index);
            }
            if if permitted != spawn { input.flag()? } else { spawn } {
                self.read_value(index, Lead::default(), input, |reader| {
                    reader.whole(&property.node)
                })?;
            }
        }
        Ok(Update {
            standing: Some((standing, permitted_set)),
            values: first..self.values.len(),
            rewritten: PropertySet::default(),
        })
    }

    /// `copy_age` is how many ticks the update is ahead of the client's copy.
    #[inline]
    pub fn read_delta(
        &mut self,
        layout: &Layout,
        [base, older]: [Row<'_>; 2],
        lead: Lead,
        copy_age: u64,
        input: &mut BitReader<'_>,
    ) -> Result<Update, PacketError> {
        let [mut changed, mut returned, mut rewritten] = Default::default();
        let mut listing = Listing::default();
        while let Some(index) = listing.read(layout.properties.len(), input)? {
            if !base.permits(&layout.properties[index]) {
                return Err(PacketError::Inconsistent);
            }
            if !input.flag()? {
                PropertySet::insert(&mut changed, index);
                continue;
            }
            returned.insert(index);
            if input.small(MAX_HISTORY_TICKS)? < copy_age {
                rewritten.insert(index);
            }
        }
        let first = self.values.len();
        for (index, property) in layout.properties.iter().enumerate() {
            let moving = base.permits(property) && !base.agrees(older, property);
            if changed.contains(index) || moving && !returned.contains(index) {
                let bases = [base.value(property), older.value(property)];
                self.read_value(index, lead, input, |reader| reader.change(&property.node, bases))?;
            }
        }
        Ok(Update { standing: None, values: first..self.values.len(), rewritten })
    }
}
