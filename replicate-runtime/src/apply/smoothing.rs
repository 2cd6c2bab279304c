//! The copies' versions and tracks, as smoothing reads them.

use super::Copies;
use super::copies::Slot;
use crate::declare::Incoming;
use crate::smooth::{Frame, Timeline, Track};
use crate::state::Table;
use crate::value::Vocabulary;
use crate::{Error, ObjectId, Replicated};

fn timeline<'a>(slot: &Slot, table: &'a Table, vocabulary: &'a Vocabulary) -> Timeline<'a> {
    Timeline {
        history: &table.history,
        head: slot.head,
        layout: &table.layout,
        vocabulary,
        read_body: table.descriptor.read_body,
        update_hz: table.descriptor.update_hz(),
        frozen_at: slot.frozen_at,
    }
}

impl Copies {
    pub fn has_smoothed_types(&self) -> bool {
        self.tables.iter().any(|table| table.layout.is_smoothed)
    }

    pub fn advance_tracks(&mut self, frame: &Frame<'_>) {
        if !self.has_smoothed_types() {
            return;
        }
        for slot in &self.slots {
            let table = &self.tables[slot.object_type];
            if let (Some(place), true) = (slot.place, table.layout.is_smoothed) {
                let timeline = timeline(slot, table, &self.capture.vocabulary);
                self.tracks.entry(slot.object_type, place).advance(timeline, frame);
            }
        }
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
        let track = self.tracks.get(slot.object_type, slot.place?);
        let sampling = Track::sampling(track, timeline(slot, table, vocabulary));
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
