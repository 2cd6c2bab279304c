//! Runs: the updates of a block's objects, encoded once a tick for all the connections that have the
//! same encode key. Packets are copied together from them.

use std::ops::Range;

use foldhash::HashMap;

use super::encode::EncodeKey;

use crate::base::id::BLOCK_SIZE;
use crate::base::limits::MAX_PACKET_SIZE;
use crate::base::mask::{below, ones};
use crate::protocol::wire::BitWriter;
use crate::server::world::World;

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
#[repr(C)] // A sparse world reads only the first fields and one span.
pub(super) struct Run {
    encoded: u64,
    /// The objects that were asked for first. Their bits follow one another in slot order.
    joined: u64,
    /// The bits of the longest update.
    longest: usize,
    /// Each object with each name that its update carries, in order.
    names: Vec<(u64, u32)>,
    spans: [Span; BLOCK_SIZE],
}

impl Run {
    const EMPTY: Self =
        Self { encoded: 0, joined: 0, longest: 0, names: Vec::new(), spans: [Span(0); BLOCK_SIZE] };

    /// Each of `objects` that carries a name, with that name.
    pub fn names(&self, objects: u64) -> impl Iterator<Item = (u64, u32)> {
        self.names.iter().copied().filter(move |(object, _)| object & objects != 0)
    }

    /// The bits of the updates of `objects` in slot order, in as few ranges as is easy to find.
    #[inline]
    fn ranges(&self, mut objects: u64) -> impl Iterator<Item = Range<usize>> {
        debug_assert_eq!(objects & !self.encoded, 0);
        let breaks = self.joined ^ objects;
        std::iter::from_fn(move || {
            let first = (objects != 0).then(|| objects.trailing_zeros())?;
            let end = (breaks & !below(first)).trailing_zeros().max(first + 1);
            let last = self.spans[(objects & below(end)).ilog2() as usize];
            objects &= !below(end);
            Some(self.spans[first as usize].start()..last.start() + last.len())
        })
    }

    /// The bits that the updates of `objects` take.
    #[inline]
    pub fn bits(&self, objects: u64) -> usize {
        self.ranges(objects).map(|range| range.len()).sum()
    }

    pub fn bits_of_slot(&self, slot: usize) -> usize {
        self.spans[slot].len()
    }

    /// Those of `objects` whose updates take more than `bits`.
    #[inline]
    pub fn longer_than(&self, bits: usize, objects: u64) -> u64 {
        if self.longest <= bits {
            return 0;
        }
        ones(objects).filter(|&slot| self.bits_of_slot(slot) > bits).map(|slot| 1 << slot).sum()
    }
}

/// A run of this tick.
#[derive(Clone, Copy)]
pub(super) struct RunId(u32);

/// This tick's runs, in buffers that serve every tick.
#[derive(Default)]
pub(super) struct Runs {
    tick: u64,
    ids: HashMap<(usize, EncodeKey), RunId>,
    /// The first `ids.len()` are in use.
    runs: Vec<Run>,
    bits: BitWriter,
    /// Those of the update that is being encoded.
    names: Vec<u32>,
}

impl Runs {
    /// The run that has the updates of `objects`. Those that it lacks are encoded now.
    #[inline]
    pub fn find(&mut self, world: &World, block: usize, key: EncodeKey, objects: u64) -> RunId {
        if self.tick != world.tick() {
            self.start_tick(world.tick());
        }
        let id = self.ids.get(&(block, key)).copied().unwrap_or_else(|| self.add(block, key));
        if objects & !self[id].encoded != 0 {
            self.encode(id, world, (block, key), objects);
        }
        id
    }

    /// Writes the updates of `objects`, none of which is longer than a packet.
    #[inline]
    pub fn copy(&self, id: RunId, objects: u64, out: &mut BitWriter) {
        self[id].ranges(objects).for_each(|range| out.append(&self.bits, range.start, range.end));
    }

    fn start_tick(&mut self, tick: u64) {
        // A join leaves far more runs than later ticks need.
        let kept = 256.max(4 * self.ids.len());
        if self.runs.len() > 2 * kept {
            self.runs.truncate(kept);
            self.runs.shrink_to_fit();
            self.ids = HashMap::default();
        }
        self.tick = tick;
        self.ids.clear();
        self.bits.clear();
    }

    fn add(&mut self, block: usize, key: EncodeKey) -> RunId {
        let id = RunId(self.ids.len() as u32);
        match self.runs.get_mut(id.0 as usize) {
            Some(run) => {
                (run.encoded, run.joined, run.longest) = (0, 0, 0);
                run.names.clear();
            }
            None => self.runs.push(Run::EMPTY),
        }
        self.ids.insert((block, key), id);
        id
    }

    fn encode(&mut self, id: RunId, world: &World, (block, key): (usize, EncodeKey), objects: u64) {
        let (run, encode) = (&mut self.runs[id.0 as usize], key.encoder(world, block));
        let new = objects & !run.encoded;
        if run.encoded == 0 {
            run.joined = new;
        }
        run.encoded |= new;
        for slot in ones(new) {
            let start = self.bits.len();
            encode(slot, &mut self.bits, &mut self.names);
            let len = self.bits.len() - start;
            run.spans[slot] = Span::new(start, len);
            run.longest = run.longest.max(len);
            if len > MAX_PACKET_SIZE * 8 {
                // No packet can take it, so only its length is of use.
                self.bits.truncate(start);
                run.joined &= !(1 << slot);
            }
            if !self.names.is_empty() {
                run.names.extend(self.names.drain(..).map(|name| (1 << slot, name)));
            }
        }
        // Names are sent in this order, which must not depend on who asked for what first.
        run.names.sort_unstable();
    }
}

impl std::ops::Index<RunId> for Runs {
    type Output = Run;

    fn index(&self, id: RunId) -> &Run {
        &self.runs[id.0 as usize]
    }
}
