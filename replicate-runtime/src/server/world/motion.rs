//! What clients need to know of an object's motion: its rate, its jumps, and when it was written.
//!
//! A jump or a writer's time belongs to some values, so it waits until those are published.

use std::collections::BTreeMap;
use std::time::Duration;

use super::tick_meter::TickMeter;
use super::world::World;
use crate::base::id::ObjectId;
use crate::protocol::wire::{Rate, Reading, Timing};
use crate::schema::Schema;

/// A client's write, on the server's clock.
#[derive(Clone, Copy)]
pub(crate) struct TimedWrite {
    /// When it would have arrived, had it met no jitter.
    pub time: Duration,
    /// For how long the object had been moving, if it had rested shortly before.
    pub moving_for: Option<Duration>,
    pub round_trip: Duration,
    /// Whether it is the writer's first.
    pub is_first: bool,
}

/// A client cannot put its body further ahead of its updates by answering late.
const MAX_LATENCY: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Unpublished {
    is_jump: bool,
    write: Option<TimedWrite>,
}

pub(super) struct Motion {
    has_smoothed_types: bool,
    meter: TickMeter,
    unpublished: BTreeMap<ObjectId, Unpublished>,
}

impl Motion {
    pub fn new(schema: &Schema) -> Self {
        let has_smoothed_types = schema.types().iter().any(|each| each.layout.is_smoothed);
        Self { has_smoothed_types, meter: TickMeter::default(), unpublished: BTreeMap::new() }
    }
}

impl World {
    #[inline]
    pub fn has_smoothed_types(&self) -> bool {
        self.motion.has_smoothed_types
    }

    /// What a client is told of the server's clock at `now`.
    pub fn read_clock(&self, now: Duration) -> Reading {
        Reading::new(now, self.motion.meter.length())
    }

    pub fn is_smoothed(&self, id: ObjectId) -> bool {
        self.storages[self.blocks[id.block()].object_type].table.layout.is_smoothed
    }

    /// Has clients told of a live object's update rate, once that is not its type's.
    pub(super) fn note_rate(&mut self, id: ObjectId) {
        let block = &self.blocks[id.block()];
        let (details, is_manual) = (&block.details[id.slot()], block.manual & id.bit() != 0);
        let pace = details.pace.unwrap_or_default();
        let rate = Rate::new(pace.update_hz, pace.cadence.map_or(1, |it| it.period()), is_manual);
        let declared = Rate::declared(self.storages[block.object_type].table.descriptor);
        let rate = Some(rate).filter(|&rate| rate != declared && self.is_smoothed(id));
        if details.access.rate != rate {
            self.edit_access(id).expect("the object is live").rate = rate;
        }
    }

    /// Says that the next values to be published of a live object are a jump.
    pub fn note_jump(&mut self, id: ObjectId) {
        self.motion.unpublished.entry(id).or_default().is_jump = true;
    }

    /// Says that they are a client's.
    pub fn note_write(&mut self, id: ObjectId, write: TimedWrite) {
        let noted = &mut self.motion.unpublished.entry(id).or_default().write;
        let is_first = write.is_first || noted.is_some_and(|noted| noted.is_first);
        *noted = Some(TimedWrite { is_first, ..write });
    }

    /// Runs once a tick's objects are copied.
    #[inline]
    pub fn publish_motion(&mut self) {
        self.motion.meter.tick(self.now);
        if !self.motion.unpublished.is_empty() {
            let mut all = std::mem::take(&mut self.motion.unpublished);
            all.retain(|&id, unpublished| {
                let block = &self.blocks[id.block()];
                let is_held =
                    block.paused & id.bit() != 0 || block.details[id.slot()].held_copy.is_some();
                if !is_held {
                    self.mark(id, unpublished, self.tick, self.now);
                }
                is_held
            });
            self.motion.unpublished = all;
        }
    }

    /// The same for an object that is ending, whose final state belongs to the next tick.
    #[inline]
    pub(super) fn publish_final_motion(&mut self, id: ObjectId) {
        if let Some(unpublished) = self.motion.unpublished.remove(&id) {
            let period = Duration::try_from_secs_f64(self.motion.meter.seconds());
            let now = self.now.saturating_add(period.unwrap_or_default());
            self.mark(id, &unpublished, self.tick + 1, now);
        }
    }

    fn mark(&mut self, id: ObjectId, unpublished: &Unpublished, tick: u64, now: Duration) {
        if unpublished.is_jump {
            self.edit_access(id).expect("the object is live").teleport(tick);
        }
        let block = &mut self.blocks[id.block()];
        let table = &self.storages[block.object_type].table;
        let has_changed = table.history.row(block.slots[id.slot()].shadow).tick() == tick;
        let Some(write) = unpublished.write.filter(|_| has_changed) else {
            return;
        };
        let ticks = |time: Duration| time.as_secs_f64() / self.motion.meter.seconds();
        let written = &mut block.details[id.slot()].written;
        let last = written.map(|(then, timing)| timing.later(tick.saturating_sub(then)));
        let since_last = last.map_or(f64::INFINITY, Timing::lag);
        // However the writer's clock runs, its writes keep their order.
        let lag = Timing::round_lag(ticks(now.saturating_sub(write.time)).min(since_last));
        let span = match (write.moving_for, last) {
            (Some(moving_for), _) => ticks(moving_for).min(since_last - lag),
            (None, Some(_)) => since_last - lag,
            (None, None) => 1.0,
        };
        // An acknowledgement waits for the next tick, which is half of one away on average.
        let latency = ((ticks(write.round_trip) - 0.5) / 2.0).min(ticks(MAX_LATENCY));
        let latency = if table.descriptor.read_body.is_some() { latency } else { 0.0 };
        let writer = last.is_some_and(|last| last.writer) != write.is_first;
        *written = Some((tick, Timing::new(lag, span, latency, writer)));
    }

    /// When a client wrote the values of an object's shadow, unless the server has moved it since.
    pub fn timing(&self, block: usize, slot: usize) -> Option<Timing> {
        let block = &self.blocks[block];
        let (tick, timing) = block.details[slot].written?;
        let storage = &self.storages[block.object_type];
        let shadow = storage.table.history.row(block.slots[slot].shadow);
        let is_current =
            |index| storage.stamps.written_at(block.place(slot), shadow, index) <= tick;
        let is_current = shadow.tick() <= tick || storage.table.timed.iter().all(is_current);
        is_current.then(|| timing.later(self.tick.saturating_sub(tick)))
    }
}
