//! What the server sends in each tick to a client that predicts.
//!
//! A *report* has the exact state of all that the client predicts, from one tick. It is coded as a
//! change from the last report that the client acknowledged, so an object at rest takes two bits, and
//! the client still learns that it is unchanged.

use std::ops::Range;
use std::sync::Arc;

use super::bits::{BitReader, BitWriter, at_most, unzigzag, zigzag};
use super::inputs::{read_earlier, read_short_tick, write_short_tick};
use super::names::NameReader;
use super::number::Lead;
use super::value::{ValueReader, ValueWriter};
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::sort::sort_by_key;
use crate::model::layout::Node;
use crate::model::value::Names;
use crate::schema::Schema;

/// The exact state of the objects that one client predicts, in one tick.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub tick: u64,
    /// In order of id.
    entries: Vec<SnapshotEntry>,
    /// Where each entry's properties are in `words`. A withheld one is nowhere.
    spans: Vec<Option<Range<u32>>>,
    words: Vec<u32>,
}

#[derive(Clone)]
pub(crate) struct SnapshotEntry {
    pub id: ObjectId,
    pub object_type: usize,
    pub teleports: u16,
    spans: Range<usize>,
}

impl Snapshot {
    /// The most that one may weigh. It then fits an unreliable message, with the deeds.
    pub const MAX_WEIGHT: usize = 32_000;
    /// What an entry weighs besides its properties, each of which weighs its words and one more.
    const ENTRY_WEIGHT: usize = 4;

    pub fn restart(&mut self, tick: u64) {
        self.tick = tick;
        self.entries.clear();
        self.spans.clear();
        self.words.clear();
    }

    fn weight(&self) -> usize {
        self.entries.len() * Self::ENTRY_WEIGHT + self.spans.len() + self.words.len()
    }

    /// Adds an object whose id is above all before it. Returns false if there is no room.
    pub fn push<'a>(
        &mut self,
        (id, object_type, teleports): (ObjectId, usize, u16),
        properties: impl Iterator<Item = Option<&'a [u32]>>,
    ) -> bool {
        let (first, words) = (self.spans.len(), self.words.len());
        for property in properties {
            let start = self.words.len() as u32;
            self.words.extend_from_slice(property.unwrap_or_default());
            self.spans.push(property.map(|_| start..self.words.len() as u32));
        }
        let fits = self.weight() + Self::ENTRY_WEIGHT <= Self::MAX_WEIGHT;
        if fits {
            self.entries.push(SnapshotEntry {
                id,
                object_type,
                teleports,
                spans: first..self.spans.len(),
            });
        } else {
            self.spans.truncate(first);
            self.words.truncate(words);
        }
        fits
    }

    pub fn entries(&self) -> &[SnapshotEntry] {
        &self.entries
    }

    pub fn get(&self, id: ObjectId) -> Option<&SnapshotEntry> {
        Some(&self.entries[self.entries.binary_search_by_key(&id, |entry| entry.id).ok()?])
    }

    /// The words of each of an entry's properties, unless it is withheld.
    pub fn properties(&self, entry: &SnapshotEntry) -> impl Iterator<Item = Option<&[u32]>> {
        let words = |span: &Range<u32>| &self.words[span.start as usize..span.end as usize];
        self.spans[entry.spans.clone()].iter().map(move |span| span.as_ref().map(words))
    }

    fn write(&self, baseline: &Self, schema: &Schema, out: &mut BitWriter) {
        let (names, texts) = (&mut Vec::new(), &Names::default());
        let writer = &mut ValueWriter { out, names, texts, lead: Lead::default() };
        for old in &baseline.entries {
            let new = self.get(old.id);
            writer.out.flag(new.is_some());
            let Some(new) = new else { continue };
            let is_same =
                new.teleports == old.teleports && self.properties(new).eq(baseline.properties(old));
            if !writer.out.flag(is_same) {
                self.write_entry(new, baseline.properties(old), schema, writer);
            }
        }
        for new in self.entries.iter().filter(|new| baseline.get(new.id).is_none()) {
            writer.out.flag(true);
            new.id.write(writer.out);
            writer.out.small(new.object_type as u64);
            self.write_entry(new, std::iter::repeat(None), schema, writer);
        }
        writer.out.flag(false);
    }

    fn write_entry<'a>(
        &self,
        entry: &SnapshotEntry,
        old: impl Iterator<Item = Option<&'a [u32]>>,
        schema: &Schema,
        writer: &mut ValueWriter<'_>,
    ) {
        writer.out.small(entry.teleports.into());
        let nodes = schema.exact_nodes(entry.object_type).expect("the type is predicted");
        for ((node, new), old) in nodes.iter().zip(self.properties(entry)).zip(old) {
            if writer.out.flag(new == old) {
                continue;
            }
            match (new, old) {
                (Some(new), None) => writer.whole(node, new),
                (Some(new), Some(old)) => {
                    writer.out.flag(true);
                    writer.change(node, new, [old; 2]);
                }
                (None, _) => _ = writer.out.flag(false),
            }
        }
    }

    fn read(
        &mut self,
        baseline: &Self,
        schema: &Schema,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        for old in &baseline.entries {
            if !input.flag()? {
                continue;
            }
            if input.flag()? {
                let fits =
                    self.push((old.id, old.object_type, old.teleports), baseline.properties(old));
                fits.then_some(()).ok_or(PacketError::OutOfBounds)?;
            } else {
                self.read_entry(
                    (old.id, old.object_type),
                    baseline.properties(old),
                    schema,
                    input,
                )?;
            }
        }
        while input.flag()? {
            let object = (ObjectId::read(input)?, input.small(u32::MAX.into())? as usize);
            self.read_entry(object, std::iter::repeat(None), schema, input)?;
        }
        if !self.entries.is_sorted_by_key(|entry| entry.id) {
            sort_by_key(&mut self.entries, |entry| entry.id);
        }
        let is_valid = self.entries.array_windows().all(|[a, b]| a.id != b.id);
        is_valid.then_some(()).ok_or(PacketError::Inconsistent)
    }

    fn read_entry<'a>(
        &mut self,
        (id, object_type): (ObjectId, usize),
        old: impl Iterator<Item = Option<&'a [u32]>>,
        schema: &Schema,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let nodes: &[Node] = schema.exact_nodes(object_type).ok_or(PacketError::OutOfBounds)?;
        let (teleports, first) = (input.small(u16::MAX.into())? as u16, self.spans.len());
        self.entries.push(SnapshotEntry {
            id,
            object_type,
            teleports,
            spans: first..first + nodes.len(),
        });
        let names = &mut NameReader::default();
        for (node, old) in nodes.iter().zip(old) {
            let (start, is_same) = (self.words.len() as u32, input.flag()?);
            let is_present = if is_same { old.is_some() } else { old.is_none() || input.flag()? };
            let (words, lead) = (&mut self.words, Lead::default());
            let mut reader = ValueReader { input, words, names, lead, max_words: Self::MAX_WEIGHT };
            match old {
                _ if !is_present => {}
                Some(old) if is_same => reader.words.extend_from_slice(old),
                Some(old) => reader.change(node, [old; 2])?,
                None => reader.whole(node)?,
            }
            self.spans.push(is_present.then_some(start..self.words.len() as u32));
            at_most(self.words.len() as u64, Self::MAX_WEIGHT as u64)?;
        }
        at_most(self.weight() as u64, Self::MAX_WEIGHT as u64).map(|_| ())
    }
}

/// A spawn or an effect that the server has had, of an object that the client predicts.
#[derive(Clone)]
pub(crate) struct Deed {
    pub tick: u64,
    pub kind: DeedKind,
}

#[derive(Clone)]
pub(crate) enum DeedKind {
    Spawn {
        source: ObjectId,
        object_type: usize,
        object: ObjectId,
    },
    /// The message of a call.
    Effect {
        bytes: Arc<[u8]>,
        reliable: bool,
    },
}

impl Deed {
    pub const MAX_EFFECT_BYTES: usize = 1024;
    /// The most that the deeds of one report may weigh.
    pub const MAX_WEIGHT: usize = 32_000;

    /// An upper bound on its bytes.
    pub fn weight(&self) -> usize {
        match &self.kind {
            DeedKind::Spawn { .. } => 36,
            DeedKind::Effect { bytes, .. } => 8 + bytes.len(),
        }
    }

    fn write(&self, tick: u64, out: &mut BitWriter) {
        out.small(tick - self.tick);
        out.flag(matches!(self.kind, DeedKind::Spawn { .. }));
        match self.kind {
            DeedKind::Spawn { source, object_type, object } => {
                source.write(out);
                out.small(object_type as u64);
                object.write(out);
            }
            DeedKind::Effect { ref bytes, reliable } => {
                out.flag(reliable);
                out.counted_bytes(bytes, Self::MAX_EFFECT_BYTES);
            }
        }
    }

    fn read(tick: u64, input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        let tick = read_earlier(tick, 0, input)?;
        let kind = if input.flag()? {
            let (source, object_type) =
                (ObjectId::read(input)?, input.small(u32::MAX.into())? as usize);
            DeedKind::Spawn { source, object_type, object: ObjectId::read(input)? }
        } else {
            let reliable = input.flag()?;
            let mut bytes = vec![0; input.byte_count(Self::MAX_EFFECT_BYTES)?];
            input.bytes(&mut bytes)?;
            DeedKind::Effect { bytes: bytes.into(), reliable }
        };
        Ok(Self { tick, kind })
    }
}

/// What a report has besides its snapshot.
#[derive(Default)]
pub(crate) struct Report {
    /// The server has every press up to this tick. It is 0 before the first input.
    pub presses_through: u64,
    /// The oldest input that the server first heard of just before this tick. It steers the clock.
    pub first_heard: Option<u64>,
    /// All since the last report that the client acknowledged, in order.
    pub deeds: Vec<Deed>,
}

impl Report {
    pub fn write(
        &self,
        snapshot: &Snapshot,
        baseline: Option<&Snapshot>,
        schema: &Schema,
        out: &mut BitWriter,
    ) {
        let tick = snapshot.tick;
        write_short_tick(tick, out);
        out.small(baseline.map_or(0, |baseline| tick - baseline.tick));
        for other in [Some(self.presses_through).filter(|&tick| tick != 0), self.first_heard] {
            out.small(other.map_or(0, |other| 1 + zigzag(other as i64 - tick as i64)));
        }
        out.small(self.deeds.len() as u64);
        self.deeds.iter().for_each(|deed| deed.write(tick, out));
        snapshot.write(baseline.unwrap_or(&Snapshot::default()), schema, out);
    }

    /// Reads a report into `snapshot`. It must be of one of `ticks`, whose end is one past the newest
    /// tick of any packet. The error is `Stale` for an older one, or if `baseline` finds none.
    pub fn read<'a>(
        bytes: &[u8],
        schema: &Schema,
        ticks: Range<u64>,
        baseline: impl FnOnce(u64) -> Option<&'a Snapshot>,
        snapshot: &mut Snapshot,
    ) -> Result<Self, PacketError> {
        let input = &mut BitReader::new(bytes);
        let tick = read_short_tick(ticks.end, input)?;
        ticks.contains(&tick).then_some(()).ok_or(PacketError::Stale)?;
        let none = Snapshot::default();
        let baseline = match read_earlier(tick, 0, input)? {
            earlier if earlier == tick => &none,
            earlier => baseline(earlier).ok_or(PacketError::Stale)?,
        };
        let mut read_tick = || {
            let Some(offset) = input.small(u64::MAX)?.checked_sub(1) else { return Ok(None) };
            tick.checked_add_signed(unzigzag(offset)).map(Some).ok_or(PacketError::OutOfBounds)
        };
        let (presses_through, first_heard) = (read_tick()?.unwrap_or(0), read_tick()?);
        let count = input.small(Deed::MAX_WEIGHT as u64)?;
        let deeds = (0..count).map(|_| Deed::read(tick, input)).collect::<Result<_, _>>()?;
        snapshot.restart(tick);
        snapshot.read(baseline, schema, input)?;
        input.finish().map(|()| Self { presses_through, first_heard, deeds })
    }
}
