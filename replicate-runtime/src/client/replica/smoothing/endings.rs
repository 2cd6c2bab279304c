//! For how long a copy is drawn: from when its render tick reaches its first values until it reaches
//! its end. One that has ended or frozen is kept here until then.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Drawing;
use crate::base::id::ObjectId;
use crate::client::replica::copies::{Copies, Slot};
use crate::client::smooth::{Frame, Timeline, Track};
use crate::event::{DespawnReason, EventObject};
use crate::model::row::{Flag, RowId};
use crate::model::value::Vocabulary;
use crate::protocol::wire::Rate;
use crate::store::Table;

/// The most copies that one frame reports as vanished. A game that begins no more loses the oldest.
const MAX_VANISHED: usize = 1 << 18;

struct Ended {
    object: EventObject,
    object_type: usize,
    parent: Option<ObjectId>,
    /// A draft of its last version, which leads to the earlier ones. Its slot may have moved on.
    head: RowId,
    tick: u64,
    rate: Rate,
    track: Track,
}

impl Ended {
    fn timeline<'a>(
        &self,
        tables: &'a [Table],
        names: &'a Vocabulary,
        last_loss: u64,
    ) -> Timeline<'a> {
        let (table, head, rate) = (&tables[self.object_type], self.head, self.rate);
        Timeline { table, head, vocabulary: names, rate, own: None, is_frozen: false, last_loss }
    }
}

#[derive(Default)]
pub(super) struct Endings {
    ended: BTreeMap<ObjectId, Ended>,
    /// The frozen copies that are still drawn.
    freezing: BTreeSet<ObjectId>,
    /// The copies that the next frame reports as vanished, and those that the last one has.
    vanishing: VecDeque<EventObject>,
    vanished: VecDeque<EventObject>,
}

impl Endings {
    fn vanish(&mut self, object: EventObject) {
        if self.vanishing.len() == MAX_VANISHED {
            self.vanishing.pop_front();
        }
        self.vanishing.push_back(object);
    }

    fn drop_ended(&mut self, tables: &mut [Table], is_over: impl Fn(&Ended, &Table) -> bool) {
        let mut all = std::mem::take(&mut self.ended);
        all.retain(|_, ended| {
            let table = &mut tables[ended.object_type];
            let is_over = is_over(ended, table);
            if is_over {
                table.history.discard(ended.head);
                self.vanish(ended.object);
            }
            !is_over
        });
        self.ended = all;
    }
}

impl Copies {
    /// The slot by whose render tick a copy is drawn, unless it is drawn without a delay. A
    /// subobject that is not smoothed goes by its root's.
    fn delayed_by(&self, index: usize) -> Option<&Slot> {
        let slot = &self.slots[index];
        let root = slot.kin.root.map_or(slot, |root| &self.slots[root as usize]);
        let is_delayed = |slot: &Slot| {
            !self.drawing.own.contains_key(&slot.id)
                && self.drawing.track_of(slot).is_none_or(Track::is_delayed)
        };
        let is_smoothed = |slot: &&Slot| self.tables[slot.object_type].layout.is_smoothed;
        [slot, root].into_iter().find(is_smoothed).filter(|&it| is_delayed(it) && is_delayed(root))
    }

    /// Runs before a copy is removed from its slot.
    #[inline]
    pub(in crate::client::replica) fn end_drawing(&mut self, index: usize, reason: DespawnReason) {
        let Slot { id, object_type, place: Some(place), frozen_at, .. } = self.slots[index] else {
            return;
        };
        if self.drawing.last_frame.is_some()
            && (self.drawing.endings.freezing.remove(&id) || frozen_at == 0)
        {
            self.draw_on(index, reason);
        }
        if let Some(track) = self.drawing.tracks.get_mut(object_type, place) {
            *track = Track::default();
        }
    }

    fn draw_on(&mut self, index: usize, reason: DespawnReason) {
        let object = self.event_object(index);
        let Some(by) = self.delayed_by(index).filter(|_| reason != DespawnReason::Disconnected)
        else {
            return self.drawing.endings.vanish(object);
        };
        let rate =
            by.rate.unwrap_or_else(|| Rate::declared(self.tables[by.object_type].descriptor));
        let mut track = self.drawing.track_of(by).cloned().unwrap_or_default();
        // A forecast would carry it past its end.
        track.choice = Some(None);
        let Slot { object_type, head, .. } = self.slots[index];
        let parent = self.parent_of(object.id);
        let history = &mut self.tables[object_type].history;
        let tick = history.row(head).tick();
        let head = history.draft(head, tick);
        history.set_flag(head, Flag::Alive, true);
        let ended = Ended { object, object_type, parent, head, tick, rate, track };
        self.drawing.endings.ended.insert(object.id, ended);
    }

    /// An object that returns has a new copy, which takes the place of the one that is still drawn.
    #[inline]
    pub(in crate::client::replica) fn begin_drawing(&mut self, id: ObjectId) {
        if let Some(ended) = self.drawing.endings.ended.remove(&id) {
            self.tables[ended.object_type].history.discard(ended.head);
            self.drawing.endings.vanish(ended.object);
        }
    }

    /// Runs once a copy has frozen or thawed.
    pub(in crate::client::replica) fn note_frost(&mut self, index: usize) {
        let Slot { id, object_type, place, frozen_at, .. } = self.slots[index];
        let drawing = &mut self.drawing;
        let has_vanished = !drawing.endings.freezing.remove(&id);
        if let Some(track) = place.and_then(|place| drawing.tracks.get_mut(object_type, place)) {
            match frozen_at {
                0 => {
                    let tick = self.tables[object_type].history.row(self.slots[index].head).tick();
                    track.thaw(has_vanished.then_some(tick));
                }
                tick => track.freeze(tick),
            }
        }
        if frozen_at != 0 && drawing.last_frame.is_some() {
            drawing.endings.freezing.insert(id);
        }
    }

    pub(super) fn advance_endings(&mut self, frame: &Frame<'_>) {
        let Drawing { endings, last_loss, extra_history, .. } = &mut self.drawing;
        // The last frame has shown these at their ends.
        let is_over = |ended: &Ended, _: &_| ended.track.has_reached(ended.tick);
        endings.drop_ended(&mut self.tables, is_over);
        for ended in endings.ended.values_mut() {
            let timeline = ended.timeline(&self.tables, &self.capture.vocabulary, *last_loss);
            ended.track.advance(timeline, frame);
            let extra = &mut extra_history[ended.object_type];
            *extra = ended.track.extra_history(frame).max(*extra);
        }

        let mut freezing = std::mem::take(&mut endings.freezing);
        freezing.retain(|&id| {
            let index = self.find(id).expect("a copy that ends stops freezing");
            let track = self.delayed_by(index).and_then(|by| self.drawing.track_of(by));
            let is_drawn = track.is_some_and(|it| !it.has_reached(self.slots[index].frozen_at));
            if !is_drawn {
                let object = self.event_object(index);
                self.drawing.endings.vanish(object);
            }
            is_drawn
        });
        self.drawing.endings.freezing = freezing;
    }

    /// Drops the ended copies that the history has left behind, as it does if frames stop.
    #[inline]
    pub(in crate::client::replica) fn expire_endings(&mut self) {
        if !self.drawing.endings.ended.is_empty() {
            let is_over = |ended: &Ended, table: &Table| ended.tick < table.history.horizon();
            self.drawing.endings.drop_ended(&mut self.tables, is_over);
        }
    }

    /// All that outlasts a connection: the copies that have vanished with it.
    pub(in crate::client::replica) fn stop_drawing(&mut self) -> Drawing {
        self.drawing.endings.drop_ended(&mut self.tables, |_, _| true);
        Drawing { endings: std::mem::take(&mut self.drawing.endings), ..Drawing::default() }
    }

    /// Ends the beginning of a frame.
    pub fn report_vanished(&mut self) {
        let Endings { vanishing, vanished, .. } = &mut self.drawing.endings;
        vanished.clear();
        std::mem::swap(vanishing, vanished);
    }

    pub fn vanished(&self) -> impl Iterator<Item = EventObject> {
        self.drawing.endings.vanished.iter().copied()
    }

    pub fn is_drawn(&self, id: ObjectId) -> bool {
        let Endings { ended, freezing, .. } = &self.drawing.endings;
        let Ok(index) = self.find(id) else {
            return ended.get(&id).is_some_and(|ended| ended.track.has_begun());
        };
        let has_begun = |by| self.drawing.track_of(by).is_some_and(Track::has_begun);
        (self.slots[index].frozen_at == 0 || freezing.contains(&id))
            && (self.drawing.last_frame.is_none() || self.delayed_by(index).is_none_or(has_begun))
    }

    /// The ended copies of a type that have samples.
    pub fn ended(&self, object_type: TypeId) -> impl Iterator<Item = ObjectId> {
        let all = self.drawing.endings.ended.values().map(|ended| ended.object);
        all.filter(move |object| object.object_type.0 == Some(object_type)).map(EventObject::id)
    }

    pub fn ended_parent(&self, id: ObjectId) -> Option<ObjectId> {
        self.drawing.endings.ended.get(&id)?.parent
    }

    pub(super) fn ended_playback(&self, id: ObjectId) -> Option<(Option<&Track>, Timeline<'_>)> {
        let ended = self.drawing.endings.ended.get(&id)?;
        let timeline =
            ended.timeline(&self.tables, &self.capture.vocabulary, self.drawing.last_loss);
        Some((timeline.table.layout.is_smoothed.then_some(&ended.track), timeline))
    }
}
