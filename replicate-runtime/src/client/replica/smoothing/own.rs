//! Samples of the copies that this client writes, and how they pass through a handover.

use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::client::replica::copies::{Copies, Slot};
use crate::client::replica::written::is_writers;
use crate::model::motion::Sampling;
use crate::model::row::{Flag, RowId};
use crate::store::{Image, Value};

impl Copies {
    /// The properties that clients write and a version holds.
    fn written_in_rows(&self, object_type: usize) -> PropertySet {
        let layout = &self.tables[object_type].layout;
        layout.client_written.iter().filter(|&index| layout.array(index).is_none()).collect()
    }

    /// A draft of a copy's newest version with the values that it has been given here. `shadow` is
    /// the last copy that was made of those.
    fn draft_own(&mut self, id: ObjectId, shadow: &Image) -> Option<(usize, RowId)> {
        let &Slot { object_type, head, .. } = self.slot(id).ok()?;
        let written = self.written_in_rows(object_type);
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
        Some((object_type, row))
    }

    /// Has samples of a copy show what this client has written to it, which the server does not
    /// send back.
    pub fn sample_own(&mut self, id: ObjectId, shadow: &Image) {
        let draft = self.draft_own(id, shadow);
        if let Some((object_type, old)) = draft.and_then(|new| self.drawing.own.insert(id, new)) {
            self.tables[object_type].history.discard(old);
        }
    }

    /// Runs once a copy has the values of a grant, which are as of tick `then`. A body that was
    /// being forecast goes on from where it has got to. Returns whether that has changed the copy.
    pub fn take_over(&mut self, id: ObjectId, granted: &Image, then: f64) -> bool {
        let Some(frame) = self.drawing.last_frame else {
            return false;
        };
        self.sample_own(id, granted);
        let index = self.find(id).expect("only a copy is granted");
        let (slot, vocabulary) = (&self.slots[index], &self.capture.vocabulary);
        let (table, place) = (&mut self.tables[slot.object_type], slot.place.expect("it has one"));
        // The store is set aside, so that it can be written while the versions are read.
        let spare = (self.schema.types()[slot.object_type].factory.new_store)();
        let mut store = std::mem::replace(&mut table.store, spare);
        let timeline = self.drawing.timeline(slot, table, vocabulary);
        let own = timeline.own_version(timeline.own.expect("it has just been sampled"));
        let track = self.drawing.tracks.get_mut(slot.object_type, place);
        let body = track.and_then(|track| track.take_over(timeline, (own, then), frame));
        let is_written = |index| table.layout.client_written.contains(index);
        let body = body.filter(|_| table.smoothed.iter().all(is_written));
        if body.is_some() {
            store.write_sample(place as usize, &Sampling::of(own, body));
        }
        table.store = store;
        body.is_some()
    }

    /// Leaves this client's last values in the versions from which they are withheld, so that
    /// samples go on from them. No delta reads a withheld value.
    pub fn give_up(&mut self, id: ObjectId, shadow: &Image) {
        let Some((object_type, sampled)) = self.drawing.own.remove(&id) else {
            return;
        };
        self.tables[object_type].history.discard(sampled);
        let slot = self.slot(id).ok().filter(|slot| slot.object_type == object_type);
        let Some(&Slot { head: mut row, place: Some(place), .. }) = slot else {
            return;
        };
        let (_, own) = self.draft_own(id, shadow).expect("it has a copy");
        let written = self.written_in_rows(object_type);
        let table = &mut self.tables[object_type];
        let (layout, history) = (&table.layout, &mut table.history);
        let mut last_written = 0;
        while history.row(row).has(Flag::Alive) {
            for property in written.iter() {
                let conditional = layout.properties[property].conditional;
                if conditional.is_some_and(|place| !history.row(row).has(Flag::Permitted(place))) {
                    let value = history.row(own).property(property).to_vec();
                    history.set(row, property, &value);
                }
            }
            let version = history.row(row);
            let is_writers = is_writers(version, layout);
            if is_writers {
                last_written = last_written.max(version.tick());
            }
            // An update that is on its way can start from any version of this tenure.
            if !is_writers && last_written != 0 || version.tick() <= history.horizon() {
                break;
            }
            row = version.previous();
        }
        history.discard(own);
        if let Some(track) = self.drawing.tracks.get_mut(object_type, place) {
            track.give_up(last_written);
        }
    }

    /// Has samples of a copy that this client writes go straight to its values.
    pub fn snap_own(&mut self, id: ObjectId) {
        if let Ok(&Slot { object_type, place: Some(place), .. }) = self.slot(id)
            && let Some(track) = self.drawing.tracks.get_mut(object_type, place)
        {
            track.snap();
        }
    }
}
