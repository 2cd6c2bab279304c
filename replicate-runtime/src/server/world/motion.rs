//! What clients need in order to smooth an object: its update rate, its teleports, and the time at
//! which a client wrote its values.
//!
//! A teleport or a write time describes particular values, so it waits until those are published.

use std::collections::BTreeMap;
use std::time::Duration;

use super::objects::Objects;
use super::tick_meter::TickMeter;
use crate::base::id::ObjectId;
use crate::protocol::wire::{Rate, Timing};
use crate::schema::Schema;

/// Caps the latency that a writer is credited with. Otherwise a client could have its body
/// forecast ever further ahead by acknowledging late.
const MAX_LATENCY: Duration = Duration::from_millis(250);

/// A client's write, on the server's clock.
#[derive(Clone, Copy)]
pub(crate) struct TimedWrite {
    /// When the write would have arrived, had it met no jitter.
    pub time: Duration,
    /// For how long the object had been moving, if it had rested shortly before.
    pub moving_for: Option<Duration>,
    pub round_trip: Duration,
    /// Whether this is the writer's first write.
    pub is_first: bool,
}

/// What is known of the next values to be published of an object.
#[derive(Default)]
struct Note {
    is_jump: bool,
    write: Option<TimedWrite>,
}

pub(super) struct Motion {
    pub has_smoothed_types: bool,
    pub meter: TickMeter,
    notes: BTreeMap<ObjectId, Note>,
}

impl Motion {
    pub fn new(schema: &Schema) -> Self {
        let has_smoothed_types = schema.types().iter().any(|each| each.layout.is_smoothed);
        Self { has_smoothed_types, meter: TickMeter::default(), notes: BTreeMap::new() }
    }

    pub fn note_jump(&mut self, id: ObjectId) {
        self.notes.entry(id).or_default().is_jump = true;
    }

    pub fn note_write(&mut self, id: ObjectId, write: TimedWrite) {
        let noted = &mut self.notes.entry(id).or_default().write;
        let is_first = write.is_first || noted.is_some_and(|noted| noted.is_first);
        *noted = Some(TimedWrite { is_first, ..write });
    }

    /// Applies the notes of the objects whose values are not held back. It runs after the diff of
    /// `tick`.
    #[inline]
    pub fn publish(&mut self, objects: &mut Objects, tick: u64, now: Duration) {
        self.meter.tick(now);
        if !self.notes.is_empty() {
            self.notes.retain(|&id, note| {
                let is_held = objects.is_paused(id) || objects.slot_details(id).held_copy.is_some();
                if !is_held {
                    note.apply(objects, id, tick, now, self.meter.seconds());
                }
                is_held
            });
        }
    }

    /// Applies the note of an object that is ending. Its final state belongs to the tick after
    /// `last_tick`, whose time can only be estimated.
    #[inline]
    pub fn publish_final(
        &mut self,
        objects: &mut Objects,
        id: ObjectId,
        last_tick: u64,
        last_time: Duration,
    ) {
        if let Some(note) = self.notes.remove(&id) {
            let period = Duration::try_from_secs_f64(self.meter.seconds());
            let now = last_time.saturating_add(period.unwrap_or_default());
            note.apply(objects, id, last_tick + 1, now, self.meter.seconds());
        }
    }
}

impl Note {
    /// Attaches the note to the values that were published at `tick`, whose time is `now`.
    fn apply(
        &self,
        objects: &mut Objects,
        id: ObjectId,
        tick: u64,
        now: Duration,
        tick_seconds: f64,
    ) {
        if self.is_jump {
            objects.log_access_edit(id).expect("the object is live").teleport(tick);
        }
        let (block, storage) = objects.block_and_storage_mut(id.block());
        let has_changed = storage.table.history.row(block.shadow(id.slot())).tick() == tick;
        let Some(write) = self.write.filter(|_| has_changed) else {
            return;
        };
        let ticks = |time: Duration| time.as_secs_f64() / tick_seconds;
        let stored = &mut block.details_mut(id.slot()).client_write;
        let last = stored.map(|(then, timing)| timing.later(tick.saturating_sub(then)));
        let since_last = last.map_or(f64::INFINITY, Timing::lag);
        // A write is never dated before the last one, however the writer's clock runs.
        let lag = Timing::round_lag(ticks(now.saturating_sub(write.time)).min(since_last));
        let span = match (write.moving_for, last) {
            (Some(moving_for), _) => ticks(moving_for).min(since_last - lag),
            (None, Some(_)) => since_last - lag,
            (None, None) => 1.0,
        };
        // The round trip includes an acknowledgement's wait for the next tick: half a tick on
        // average.
        let latency = ((ticks(write.round_trip) - 0.5) / 2.0).min(ticks(MAX_LATENCY));
        let latency = if storage.table.descriptor.read_body.is_some() { latency } else { 0.0 };
        // This bit flips with each new writer.
        let writer = last.is_some_and(|last| last.writer) != write.is_first;
        *stored = Some((tick, Timing::new(lag, span, latency, writer)));
    }
}

/// Has clients told of a live, smoothed object's update rate, if that is not its type's rate.
pub(super) fn announce_rate(objects: &mut Objects, id: ObjectId) {
    let block = objects.block(id.block());
    let (details, table) = (block.details(id.slot()), objects.table(block.object_type()));
    if !table.layout.is_smoothed {
        return;
    }
    let own = details.update_rate.unwrap_or_default();
    let period = own.cadence.map_or(1, |cadence| cadence.period());
    let rate = Rate::new(own.update_hz, period, block.manual & id.bit() != 0);
    let rate = (rate != Rate::declared(table.descriptor)).then_some(rate);
    if details.access.rate != rate {
        objects.log_access_edit(id).expect("the object is live").rate = rate;
    }
}

/// The timing of the last client write to an object, as seen from the tick `now`. There is none if
/// a timed property has changed since that write.
pub(super) fn timing(objects: &Objects, block: usize, slot: usize, now: u64) -> Option<Timing> {
    let block = objects.block(block);
    let (tick, timing) = block.details(slot).client_write?;
    let storage = objects.storage(block.object_type());
    let shadow = storage.table.history.row(block.shadow(slot));
    let is_unchanged = |index| storage.stamps.written_at(block.place(slot), shadow, index) <= tick;
    let is_current = shadow.tick() <= tick || storage.table.timed.iter().all(is_unchanged);
    is_current.then(|| timing.later(now.saturating_sub(tick)))
}
