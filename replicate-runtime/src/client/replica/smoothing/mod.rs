//! The copies' versions and tracks, as smoothing reads them.

mod endings;
mod own;

use foldhash::HashMap;

use self::endings::Endings;
use super::copies::{Copies, Slot};
use super::decode::Batch;
use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::client::smooth::{Frame, ServerClock, Timeline, Track, Tracks};
use crate::model::declare::{Incoming, Replicated};
use crate::model::row::RowId;
use crate::model::value::Vocabulary;
use crate::protocol::wire::{Coding, Rate};
use crate::store::Table;

/// What a client keeps for drawing. It stays all but empty until a frame begins.
#[derive(Default)]
pub(super) struct Drawing {
    tracks: Tracks,
    /// For each copy that this client writes, its type and a draft that its samples show.
    own: HashMap<ObjectId, (usize, RowId)>,
    endings: Endings,
    /// No update of a later tick is known to be missing.
    last_loss: u64,
    /// The last frame's clock, and its length in seconds.
    last_frame: Option<(ServerClock, f64)>,
    /// By type, for how many ticks past the server's history the copies need their versions.
    extra_history: Vec<u64>,
}

impl Drawing {
    fn timeline<'a>(&self, slot: &Slot, table: &'a Table, names: &'a Vocabulary) -> Timeline<'a> {
        let own = self.own.get(&slot.id).filter(|own| own.0 == slot.object_type);
        Timeline {
            table,
            head: slot.head,
            vocabulary: names,
            rate: slot.rate.unwrap_or_else(|| Rate::declared(table.descriptor)),
            own: own.map(|own| own.1),
            is_frozen: slot.frozen_at != 0,
            last_loss: self.last_loss,
        }
    }

    fn track_of(&self, slot: &Slot) -> Option<&Track> {
        self.tracks.get(slot.object_type, slot.place?)
    }

    pub fn extra_history(&self, object_type: usize) -> u64 {
        self.extra_history.get(object_type).copied().unwrap_or(0)
    }
}

impl Copies {
    pub fn has_smoothed_types(&self) -> bool {
        self.tables.iter().any(|table| table.layout.is_smoothed)
    }

    pub fn has_heard_of_any(&self) -> bool {
        !self.slots.is_empty()
    }

    /// Notes that updates up to `tick` may be missing.
    pub fn note_loss(&mut self, tick: u64) {
        self.drawing.last_loss = self.drawing.last_loss.max(tick);
    }

    /// Tells the updates that follow a rest from those that have waited for the budget, in a batch
    /// that is about to be applied. A copy's values were still the server's at a delta's baseline.
    pub fn note_rests(&mut self, batch: &Batch) {
        for staged in &batch.staged {
            if let (Some(index), Coding::Delta { baseline, .. }) = (staged.known, staged.coding)
                && let Slot { object_type, place: Some(place), head, .. } = self.slots[index]
                && let Some(track) = self.drawing.tracks.get_mut(object_type, place)
                && self.tables[object_type].history.row(head).tick() < baseline
            {
                track.note_rest(batch.tick, baseline);
            }
        }
    }

    pub fn advance_tracks(&mut self, frame: &Frame<'_>) {
        self.drawing.last_frame = Some((frame.clock, frame.elapsed));
        self.drawing.extra_history.clear();
        self.drawing.extra_history.resize(self.tables.len(), 0);
        let slots = if self.has_smoothed_types() { &self.slots[..] } else { &[] };
        for slot in slots {
            let (table, drawing) = (&self.tables[slot.object_type], &mut self.drawing);
            if let (Some(place), true) = (slot.place, table.layout.is_smoothed) {
                let timeline = drawing.timeline(slot, table, &self.capture.vocabulary);
                let track = drawing.tracks.entry(slot.object_type, place);
                track.advance(timeline, frame);
                let extra = &mut drawing.extra_history[slot.object_type];
                *extra = track.extra_history(frame).max(*extra);
            }
        }
        self.advance_endings(frame);
    }

    /// A copy's type, track and versions, also for a while after its end.
    fn playback(&self, id: ObjectId) -> Option<(Option<&Track>, Timeline<'_>)> {
        let Ok(slot) = self.slot(id) else {
            return self.ended_playback(id);
        };
        let (table, vocabulary) = (&self.tables[slot.object_type], &self.capture.vocabulary);
        Some((self.drawing.track_of(slot), self.drawing.timeline(slot, table, vocabulary)))
    }

    pub fn track(&self, id: ObjectId) -> Option<&Track> {
        self.playback(id)?.0
    }

    /// The track of a copy that has `body` fields.
    pub fn body_track(&mut self, id: ObjectId) -> Result<&mut Track, Error> {
        let Slot { object_type, place, .. } = *self.slot(id)?;
        let descriptor = self.tables[object_type].descriptor;
        descriptor.read_body.ok_or(Error::NoBody(descriptor.name()))?;
        Ok(self.drawing.tracks.entry(object_type, place.ok_or(Error::NoSuchObject(id))?))
    }

    /// Writes a copy's smoothed properties to `out`, and with `all` the others but fast arrays.
    pub fn sample<T: Replicated>(&self, id: ObjectId, out: &mut T, all: bool) -> Option<()> {
        let (track, timeline) = self.playback(id)?;
        let Timeline { table, vocabulary, .. } = timeline;
        table.values::<T>()?;
        let sampling = Track::sampling(track, timeline);
        if all {
            for (row, is_written) in sampling.stepped().into_iter().zip([false, true]) {
                let is_stepped = |&index: &usize| {
                    table.layout.client_written.contains(index) == is_written
                        && !table.smoothed.contains(index)
                        && table.layout.array(index).is_none()
                };
                let received = &(0..table.layout.properties.len()).filter(is_stepped).collect();
                out.__write(&Incoming { received, row, vocabulary });
            }
        }
        out.__sample(&sampling);
        Some(())
    }
}
