//! Runs: the updates of a block's objects, encoded once a tick for all the connections that have the
//! same encode key. Packets are copied together from them.

use std::ops::Range;

use foldhash::HashMap;

use super::batch::Batch;
use super::encode::{Encoder, Start};
use crate::base::limits::MAX_PACKET_SIZE;
use crate::base::mask::{below, ones, select};
use crate::protocol::wire::{BitWriter, Heading, Slots};
use crate::server::world::{Audience, World};

/// Where one update lies in the tick's bits: its start, and then its length in the low bits.
#[derive(Clone, Copy, Default)]
struct Span(u64);

impl Span {
    const LEN_BITS: u32 = 24;

    /// A length that does not fit is cut, and is still more than any packet's.
    fn new(start: usize, len: usize) -> Self {
        Self((start as u64) << Self::LEN_BITS | (len as u64).min(below(Self::LEN_BITS)))
    }

    fn start(self) -> usize {
        (self.0 >> Self::LEN_BITS) as usize
    }

    fn len(self) -> usize {
        (self.0 & below(Self::LEN_BITS)) as usize
    }
}

/// The updates of one block under one key, as far as connections have asked for them.
struct Record {
    block: usize,
    /// Its objects are those that have been encoded.
    batch: Batch,
    heading: Heading,
    /// The objects that were asked for first. Their bits follow one another in slot order.
    contiguous: u64,
    /// Those bits, and those objects as a section names them. Most connections ask for just these.
    whole: (Range<usize>, Slots),
    /// Where the spans of the encoded objects start. They are in slot order.
    spans: usize,
    /// The bits of the longest update.
    longest: usize,
    /// Each object's bit with each name that its update carries, in order.
    names: Vec<(u64, u32)>,
}

/// A view of one run.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    record: &'a Record,
    spans: &'a Vec<Span>,
}

impl<'a> Run<'a> {
    #[inline]
    pub fn block(self) -> usize {
        self.record.block
    }

    #[inline]
    pub fn heading(self) -> &'a Heading {
        &self.record.heading
    }

    /// The batch of some of its objects.
    #[inline]
    pub fn batch(self, objects: u64) -> Batch {
        Batch { objects, ..self.record.batch }
    }

    /// Whether none of its updates takes more than `bits`, or carries a name.
    #[inline]
    pub fn is_plain(self, bits: usize) -> bool {
        self.record.longest <= bits && self.record.names.is_empty()
    }

    /// Each of `objects` that carries a name, with that name.
    pub fn names(self, objects: u64) -> impl Iterator<Item = (u64, u32)> {
        self.record.names.iter().copied().filter(move |(object, _)| object & objects != 0)
    }

    #[inline]
    fn span(self, slot: u32) -> Span {
        self.spans
            [self.record.spans + (self.record.batch.objects & below(slot)).count_ones() as usize]
    }

    /// The bits of the updates of `objects` in slot order, in as few ranges as is easy to find.
    #[inline]
    fn ranges(self, mut objects: u64) -> impl Iterator<Item = Range<usize>> {
        debug_assert_eq!(objects & !self.record.batch.objects, 0);
        let breaks = self.record.contiguous ^ objects;
        std::iter::from_fn(move || {
            let first = (objects != 0).then(|| objects.trailing_zeros())?;
            let end = (breaks & !below(first)).trailing_zeros().max(first + 1);
            let last = self.span((objects & below(end)).ilog2());
            objects &= !below(end);
            Some(self.span(first).start()..last.start() + last.len())
        })
    }

    /// The bits that the updates of `objects` take.
    #[inline]
    pub fn bits(self, objects: u64) -> usize {
        match objects == self.record.contiguous {
            true => self.record.whole.0.len(),
            false => self.ranges(objects).map(|range| range.len()).sum(),
        }
    }

    /// The code with which a section names `objects`.
    #[inline]
    pub fn slots(self, objects: u64) -> Slots {
        if objects == self.record.contiguous { self.record.whole.1 } else { Slots::new(objects) }
    }

    /// Those of `objects` whose updates take more than `bits`.
    #[inline]
    pub fn longer_than(self, bits: usize, objects: u64) -> u64 {
        if self.record.longest <= bits {
            return 0;
        }
        select(objects, |slot| self.span(slot as u32).len() > bits)
    }
}

/// What tells a run of `tick` from the others, as two numbers that are quick to hash.
#[inline(always)]
fn identify(block: usize, Batch { encode_key: key, ending, .. }: Batch, tick: u64) -> (u64, u32) {
    let (kind, ticks) = match key.start {
        Start::Baselines { baseline, older } => (0, (tick - baseline) << 24 | (tick - older)),
        Start::Since(tick) => (1, tick),
        Start::SpawnState(tick) => (2, tick),
        Start::Nothing => (3, 0),
        Start::Present => (4, 0),
        Start::Level => (5, 0),
        Start::Untouched => (6, 0),
    };
    const { assert!(Audience::COUNT <= 1 << 3) };
    let ending = ending.map_or(0, |ending| 1 + ending as u64);
    (ticks << 9 | ending << 6 | kind << 3 | key.audience.index() as u64, block as u32)
}

/// A run of this tick.
#[derive(Clone, Copy)]
pub(super) struct RunId(u32);

/// This tick's runs, in buffers that serve every tick.
#[derive(Default)]
pub(super) struct Runs {
    tick: u64,
    ids: HashMap<(u64, u32), RunId>,
    records: Vec<Record>,
    spans: Vec<Span>,
    bits: BitWriter,
    /// The names in the update that is being encoded.
    names: Vec<u32>,
}

impl Runs {
    /// The run that has the updates of a batch. Those that it lacks are encoded now.
    #[inline(always)]
    pub fn find(&mut self, world: &World, block: usize, batch: Batch) -> RunId {
        if self.tick != world.tick() {
            self.start_tick(world.tick());
        }
        let id = *self.ids.entry(identify(block, batch, self.tick)).or_insert_with(|| {
            self.records.push(Record {
                block,
                batch: Batch { objects: 0, ..batch },
                heading: batch.heading(world.block(block).object_type()),
                contiguous: 0,
                whole: Default::default(),
                spans: 0,
                longest: 0,
                names: Vec::new(),
            });
            RunId(self.records.len() as u32 - 1)
        });
        let new = batch.objects & !self.records[id.0 as usize].batch.objects;
        if new != 0 {
            self.encode(id, world, new);
        }
        id
    }

    #[inline]
    pub fn get(&self, id: RunId) -> Run<'_> {
        Run { record: &self.records[id.0 as usize], spans: &self.spans }
    }

    /// Writes the updates of `objects`, none of which is longer than a packet.
    #[inline(always)]
    pub fn copy(&self, id: RunId, objects: u64, out: &mut BitWriter) {
        let run = self.get(id);
        if objects == run.record.contiguous {
            return out.append(&self.bits, run.record.whole.0.start, run.record.whole.0.end);
        }
        for range in run.ranges(objects) {
            out.append(&self.bits, range.start, range.end);
        }
    }

    #[cold]
    fn start_tick(&mut self, tick: u64) {
        // A join leaves far more room than later ticks need, and a large map is slow to clear.
        let needed = 256.max(4 * self.records.len());
        if self.records.capacity() > 4 * needed {
            *self = Self::default();
        }
        self.tick = tick;
        self.ids.clear();
        self.records.clear();
        self.spans.clear();
        self.bits.clear();
    }

    /// Adds `new` objects to a run, and lists its spans again with theirs among them.
    #[inline(never)]
    fn encode(&mut self, id: RunId, world: &World, new: u64) {
        let record = &mut self.records[id.0 as usize];
        let encoder = Encoder::new(record.batch.encode_key, world, record.block);
        encoder.prefetch_baselines(new);
        let mut old_span = std::mem::replace(&mut record.spans, self.spans.len());
        let (is_first, first_bit) = (record.batch.objects == 0, self.bits.len());
        if is_first {
            record.contiguous = new;
        }
        record.batch.objects |= new;
        for slot in ones(record.batch.objects) {
            if new >> slot & 1 == 0 {
                self.spans.push(self.spans[old_span]);
                old_span += 1;
                continue;
            }
            let start = self.bits.len();
            encoder.write(slot, &mut self.bits, &mut self.names, |_, _| {});
            let len = self.bits.len() - start;
            self.spans.push(Span::new(start, len));
            record.longest = record.longest.max(len);
            if len > MAX_PACKET_SIZE * 8 {
                // No packet can take it, so only its length is of use.
                self.bits.truncate(start);
                record.contiguous &= !(1 << slot);
            }
            if !self.names.is_empty() {
                record.names.extend(self.names.drain(..).map(|name| (1 << slot, name)));
            }
        }
        if is_first && record.contiguous != 0 {
            record.whole = (first_bit..self.bits.len(), Slots::new(record.contiguous));
        }
        // Names are sent in this order, which must not depend on who asked for what first.
        record.names.sort_unstable();
    }
}
