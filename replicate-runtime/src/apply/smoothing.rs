//! The copies' versions and tracks, as smoothing reads them.

use super::Copies;
use super::copies::Slot;
use super::written::is_writers;
use crate::authority::{Image, Value};
use crate::declare::Incoming;
use crate::mask::PropertySet;
use crate::smooth::{Frame, Sampling, Timeline, Track};
use crate::state::Table;
use crate::value::Vocabulary;
use crate::{Error, ObjectId, Replicated};

fn timeline<'a>(
    slot: &Slot,
    table: &'a Table,
    vocabulary: &'a Vocabulary,
    last_loss: u64,
) -> Timeline<'a> {
    Timeline {
        history: &table.history,
        head: slot.head,
        layout: &table.layout,
        vocabulary,
        read_body: table.descriptor.read_body,
        update_hz: table.descriptor.update_hz(),
        frozen_at: slot.frozen_at,
        last_loss,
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
        self.last_loss = self.last_loss.max(tick);
    }

    pub fn advance_tracks(&mut self, frame: &Frame<'_>) {
        if !self.has_smoothed_types() {
            return;
        }
        for slot in &self.slots {
            let table = &self.tables[slot.object_type];
            if let (Some(place), true) = (slot.place, table.layout.is_smoothed) {
                let timeline = timeline(slot, table, &self.capture.vocabulary, self.last_loss);
                self.tracks.entry(slot.object_type, place).advance(timeline, frame);
            }
        }
    }

    /// Has samples of a copy show what this client has written to it, which the server does not
    /// send back. `shadow` is its last copy of that.
    pub fn sample_own(&mut self, id: ObjectId, shadow: &Image) {
        let Ok(&Slot { object_type, head, .. }) = self.slot(id) else {
            return;
        };
        let layout = &self.tables[object_type].layout;
        let written: PropertySet =
            layout.client_written.iter().filter(|&index| layout.array(index).is_none()).collect();
        let changes = self.live(id).changes(shadow, &written);
        let history = &mut self.tables[object_type].history;
        let row = history.draft(head, 0);
        for (property, value) in
            shadow.select(&written).chain(changes.iter().map(|each| (each.0, &each.1)))
        {
            if let Value::Words(words) = value {
                history.set(row, property, words);
            }
        }
        if let Some((object_type, old)) = self.own_samples.insert(id, (object_type, row)) {
            self.tables[object_type].history.discard(old);
        }
    }

    /// A copy shows its last written values until it is played past the handover.
    pub fn expire_own_samples(&mut self) {
        for (id, (object_type, row)) in std::mem::take(&mut self.own_samples) {
            let layout = &self.tables[object_type].layout;
            match self.received_sampling(id).is_some_and(|each| is_writers(each.from.row, layout)) {
                true => _ = self.own_samples.insert(id, (object_type, row)),
                false => self.tables[object_type].history.discard(row),
            }
        }
    }

    fn received_sampling(&self, id: ObjectId) -> Option<Sampling<'_>> {
        let slot = self.slot(id).ok()?;
        let (table, vocabulary) = (&self.tables[slot.object_type], &self.capture.vocabulary);
        let track = self.tracks.get(slot.object_type, slot.place?);
        Some(Track::sampling(track, timeline(slot, table, vocabulary, self.last_loss)))
    }

    pub fn track(&self, id: ObjectId) -> Option<&Track> {
        let slot = self.slot(id).ok()?;
        self.tracks.get(slot.object_type, slot.place?)
    }

    /// The track of a copy that has `body` fields.
    pub fn body_track(&mut self, id: ObjectId) -> Result<&mut Track, Error> {
        let Slot { object_type, place, .. } = *self.slot(id)?;
        let descriptor = self.tables[object_type].descriptor;
        descriptor.read_body.ok_or(Error::NoBody(descriptor.name()))?;
        Ok(self.tracks.entry(object_type, place.ok_or(Error::NoSuchObject(id))?))
    }

    /// Writes a copy's smoothed properties to `out`, and with `all` the others but fast arrays.
    pub fn sample<T: Replicated>(&self, id: ObjectId, out: &mut T, all: bool) -> Option<()> {
        let slot = self.slot(id).ok()?;
        let (table, vocabulary) = (&self.tables[slot.object_type], &self.capture.vocabulary);
        table.values::<T>()?;
        let mut sampling = self.received_sampling(id)?;
        if let Some(&(_, row)) = self.own_samples.get(&id).filter(|own| own.0 == slot.object_type) {
            (sampling.from.row, sampling.to, sampling.body) = (table.history.row(row), None, None);
        }
        if all {
            let is_array = |index| table.layout.array(index).is_some();
            let stepped = table.descriptor.properties().iter().filter(|each| !each.interpolates());
            let received =
                &stepped.map(|each| each.index()).filter(|&index| !is_array(index)).collect();
            out.__write(&Incoming { received, row: sampling.from.row, vocabulary });
        }
        out.__sample(&sampling);
        Some(())
    }
}
