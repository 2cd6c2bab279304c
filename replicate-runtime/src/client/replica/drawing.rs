//! Connects the copies to `smooth`: keeps a [`Track`] for each, and decides which are drawn.
//!
//! A smoothed copy is drawn in the past. It appears when its render tick reaches its first values,
//! and *vanishes* when its render tick reaches its end. So a copy that has ended or frozen is still
//! drawn for a while. A copy that this client writes is drawn from its own values, without delay.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::{swap, take};

use foldhash::HashMap;

use super::decode::DecodedPacket;
use super::slots::{Slot, Slots};
use super::storage::{Storage, is_sent_to_writer};
use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::client::smooth::{Frame, ServerClock, Timeline, Track};
use crate::event::{DespawnReason, EventObject};
use crate::model::declare::{Incoming, Replicated};
use crate::model::layout::Layout;
use crate::model::row::{Flag, RowId};
use crate::protocol::wire::Rate;
use crate::store::{Delta, Image, Value};

/// The most copies that one frame reports as vanished. If frames stop, the oldest are dropped.
const MAX_VANISHED: usize = 1 << 18;

/// Almost empty until the game begins its first frame.
#[derive(Default)]
pub(super) struct Drawing {
    tracks: Tracks,
    /// For each copy that this client writes: its type, and the draft that its samples show.
    own: HashMap<ObjectId, (usize, RowId)>,
    /// The copies that have ended, and are still drawn.
    ended: BTreeMap<ObjectId, Ended>,
    /// The copies that are frozen, and still drawn.
    frozen: BTreeSet<ObjectId>,
    vanished: Vanished,
    /// The newest tick of which an update may be missing.
    last_loss: u64,
    /// The last frame's clock, and its length in seconds.
    last_frame: Option<(ServerClock, f64)>,
    /// By type, how many ticks of history the copies need beyond those that deltas need.
    extra_history: Vec<u64>,
}

/// By type, and then by the place of the copy.
#[derive(Default)]
struct Tracks(Vec<Vec<Track>>);

impl Tracks {
    fn get(&self, slot: &Slot) -> Option<&Track> {
        self.0.get(slot.object_type())?.get(slot.place()?)
    }

    #[inline]
    fn get_mut(&mut self, slot: &Slot) -> Option<&mut Track> {
        self.0.get_mut(slot.object_type())?.get_mut(slot.place()?)
    }

    fn get_or_new(&mut self, slot: &Slot) -> &mut Track {
        self.0.resize_with(self.0.len().max(slot.object_type() + 1), Vec::new);
        let (tracks, place) = (&mut self.0[slot.object_type()], slot.copy_place());
        tracks.resize_with(tracks.len().max(place + 1), Track::default);
        &mut tracks[place]
    }
}

struct Ended {
    object: EventObject,
    object_type: usize,
    parent: Option<ObjectId>,
    /// A draft of the last version, linked to the earlier ones. The slot may have a new object.
    head: RowId,
    tick: u64,
    rate: Rate,
    track: Track,
}

impl Ended {
    fn timeline<'a>(&self, storage: &'a Storage, last_loss: u64) -> Timeline<'a> {
        let (table, vocabulary) = (storage.table(self.object_type), storage.vocabulary());
        let (head, rate) = (self.head, self.rate);
        Timeline { table, head, vocabulary, rate, own: None, is_frozen: false, last_loss }
    }

    fn vanish(&self, vanished: &mut Vanished, storage: &mut Storage) {
        storage.versions(self.object_type).0.discard(self.head);
        vanished.push(self.object);
    }
}

#[derive(Default)]
struct Vanished {
    this_frame: VecDeque<EventObject>,
    next_frame: VecDeque<EventObject>,
}

impl Vanished {
    fn push(&mut self, object: EventObject) {
        if self.next_frame.len() == MAX_VANISHED {
            self.next_frame.pop_front();
        }
        self.next_frame.push_back(object);
    }
}

fn rate_of(slot: &Slot, storage: &Storage) -> Rate {
    slot.rate.unwrap_or_else(|| Rate::declared(storage.table(slot.object_type()).descriptor))
}

/// Frames.
impl Drawing {
    pub fn scene<'a>(&'a self, slots: &'a Slots, storage: &'a Storage) -> Scene<'a> {
        Scene { drawing: self, slots, storage }
    }

    pub fn extra_history(&self, object_type: usize) -> u64 {
        self.extra_history.get(object_type).copied().unwrap_or(0)
    }

    pub fn track_or_new(&mut self, slot: &Slot) -> &mut Track {
        self.tracks.get_or_new(slot)
    }

    fn timeline<'a>(&self, slot: &Slot, storage: &'a Storage) -> Timeline<'a> {
        let own = self.own.get(&slot.id()).filter(|own| own.0 == slot.object_type());
        Timeline {
            table: storage.table(slot.object_type()),
            head: slot.head,
            vocabulary: storage.vocabulary(),
            rate: rate_of(slot, storage),
            own: own.map(|own| own.1),
            is_frozen: slot.is_frozen(),
            last_loss: self.last_loss,
        }
    }

    /// Moves every track on to a new frame.
    pub fn advance(&mut self, frame: &Frame<'_>, slots: &Slots, storage: &mut Storage) {
        self.last_frame = Some((frame.clock, frame.elapsed));
        // The last frame has already shown these at their ends.
        self.drop_ended(storage, |ended, _| ended.track.has_reached(ended.tick));

        let mut extra_history = take(&mut self.extra_history);
        extra_history.clear();
        extra_history.resize(storage.type_count(), 0);
        let mut advance = |track: &mut Track, timeline, object_type: usize| {
            track.advance(timeline, frame);
            extra_history[object_type] = extra_history[object_type].max(track.extra_history(frame));
        };
        if storage.has_smoothed_types() {
            for slot in slots.iter().filter(|slot| slot.place().is_some()) {
                if storage.table(slot.object_type()).layout.is_smoothed {
                    let timeline = self.timeline(slot, storage);
                    advance(self.tracks.get_or_new(slot), timeline, slot.object_type());
                }
            }
        }
        for ended in self.ended.values_mut() {
            let timeline = ended.timeline(storage, self.last_loss);
            advance(&mut ended.track, timeline, ended.object_type);
        }
        self.extra_history = extra_history;

        let mut frozen = take(&mut self.frozen);
        frozen.retain(|&id| {
            let slot = slots.get(id).expect("a copy that ends leaves `frozen`");
            let delayed_by = self.scene(slots, storage).delayed_by(slot);
            let track = delayed_by.and_then(|by| self.tracks.get(by));
            let is_drawn = track.is_some_and(|track| !track.has_reached(slot.frozen_at()));
            if !is_drawn {
                self.vanished.push(storage.event_object(slot));
            }
            is_drawn
        });
        self.frozen = frozen;
    }

    /// Publishes the copies that have vanished since the last call.
    pub fn report_vanished(&mut self) {
        let Vanished { this_frame, next_frame } = &mut self.vanished;
        this_frame.clear();
        swap(this_frame, next_frame);
    }
}

/// What packets do to copies.
impl Drawing {
    pub fn note_loss(&mut self, tick: u64) {
        self.last_loss = self.last_loss.max(tick);
    }

    /// Runs before a packet from a backlogged server is applied. A long gap before an update may
    /// mean that the object rested, or that the update waited for bandwidth. If a delta's baseline
    /// is newer than the copy, the object was still at rest at that baseline.
    pub fn note_rests(&mut self, packet: &DecodedPacket, slots: &Slots, storage: &Storage) {
        for (index, tick, baseline) in packet.deltas() {
            if let Some(track) = self.tracks.get_mut(&slots[index])
                && storage.version(&slots[index]).tick() < baseline
            {
                track.note_rest(tick, baseline);
            }
        }
    }

    /// The new copy of an object that returns replaces the ended copy that is still drawn.
    #[inline]
    pub fn begin_copy(&mut self, id: ObjectId, storage: &mut Storage) {
        if let Some(ended) = self.ended.remove(&id) {
            ended.vanish(&mut self.vanished, storage);
        }
    }

    /// Runs before a copy is removed from its slot.
    #[inline]
    pub fn end_copy(
        &mut self,
        slot: &Slot,
        reason: DespawnReason,
        slots: &Slots,
        storage: &mut Storage,
    ) {
        if self.last_frame.is_some() && (self.frozen.remove(&slot.id()) || !slot.is_frozen()) {
            self.keep_drawing(slot, reason, slots, storage);
        }
        if let Some(track) = self.tracks.get_mut(slot) {
            *track = Track::default();
        }
    }

    fn keep_drawing(
        &mut self,
        slot: &Slot,
        reason: DespawnReason,
        slots: &Slots,
        storage: &mut Storage,
    ) {
        let (object, object_type) = (storage.event_object(slot), slot.object_type());
        let delayed_by = self.scene(slots, storage).delayed_by(slot);
        let Some(by) = delayed_by.filter(|_| reason != DespawnReason::Disconnected) else {
            return self.vanished.push(object);
        };
        let rate = rate_of(by, storage);
        let mut track = self.tracks.get(by).cloned().unwrap_or_default();
        // A forecast would carry the copy past its end.
        track.set_forecast(None);
        let (history, _) = storage.versions(object_type);
        let tick = history.row(slot.head).tick();
        let head = history.draft(slot.head, tick);
        history.set_flag(head, Flag::Alive, true);
        let parent = slot.origin().parent();
        self.ended
            .insert(object.id, Ended { object, object_type, parent, head, tick, rate, track });
    }

    pub fn note_freeze_or_thaw(&mut self, slot: &Slot, storage: &Storage) {
        let has_vanished = !self.frozen.remove(&slot.id());
        match self.tracks.get_mut(slot) {
            Some(track) if slot.is_frozen() => track.freeze(slot.frozen_at()),
            Some(track) => track.thaw(has_vanished.then(|| storage.version(slot).tick())),
            None => {}
        }
        if slot.is_frozen() && self.last_frame.is_some() {
            self.frozen.insert(slot.id());
        }
    }

    /// Drops the ended copies whose versions have expired. That happens if frames stop.
    #[inline]
    pub fn expire(&mut self, storage: &mut Storage) {
        if !self.ended.is_empty() {
            self.drop_ended(storage, |ended, horizon| ended.tick < horizon);
        }
    }

    /// Forgets a connection whose copies have all ended. The next frame reports them as vanished.
    pub fn clear(&mut self, storage: &mut Storage) {
        debug_assert!(self.frozen.is_empty());
        self.drop_ended(storage, |_, _| true);
        *self = Self { vanished: take(&mut self.vanished), ..Self::default() };
    }

    /// `is_over` is given each ended copy, and the horizon of its type's history.
    fn drop_ended(&mut self, storage: &mut Storage, is_over: impl Fn(&Ended, u64) -> bool) {
        self.ended.retain(|_, ended| {
            let is_over = is_over(ended, storage.table(ended.object_type).history.horizon());
            if is_over {
                ended.vanish(&mut self.vanished, storage);
            }
            !is_over
        });
    }
}

/// Copies that this client writes. `shadow` has a copy's values as they were last sent.
impl Drawing {
    /// Makes samples show what this client has written, since the server does not send that back.
    /// Returns the draft that holds the values.
    pub fn sample_own(&mut self, slot: &Slot, shadow: &Image, storage: &mut Storage) -> RowId {
        let own = draft_own(slot, shadow, storage);
        if let Some((object_type, old)) = self.own.insert(slot.id(), (slot.object_type(), own)) {
            storage.versions(object_type).0.discard(old);
        }
        own
    }

    /// Runs once a copy has the values of a grant, which date from the tick `as_of`. A body that
    /// was being forecast is moved on to the present. Returns true if it was moved.
    pub fn start_writing(
        &mut self,
        slot: &Slot,
        granted: &Image,
        as_of: f64,
        storage: &mut Storage,
    ) -> bool {
        let Some(frame) = self.last_frame else {
            return false;
        };
        let own = self.sample_own(slot, granted, storage);
        let timeline = self.timeline(slot, storage);
        let granted = (timeline.own_version(own), as_of);
        let body =
            self.tracks.get_mut(slot).and_then(|it| it.start_writing(timeline, granted, frame));
        let is_written = |property| timeline.table.layout.client_written.contains(property);
        let body = body.filter(|_| timeline.table.smoothed.iter().all(is_written));
        body.inspect(|&body| storage.set_body(slot, own, body)).is_some()
    }

    /// Stores this client's last values in the versions that withhold them, so that samples go on
    /// from those values. That is safe, because no delta reads a withheld value.
    pub fn stop_writing(
        &mut self,
        id: ObjectId,
        slot: Option<&Slot>,
        shadow: &Image,
        storage: &mut Storage,
    ) {
        let Some((object_type, sampled)) = self.own.remove(&id) else {
            return;
        };
        storage.versions(object_type).0.discard(sampled);
        let Some(slot) = slot.filter(|slot| slot.object_type() == object_type) else {
            return;
        };
        let own = draft_own(slot, shadow, storage);
        let (history, layout) = storage.versions(object_type);
        let (written, mut row, mut last_written) = (written_in_rows(layout), slot.head, 0);
        while history.row(row).has(Flag::Alive) {
            for property in written.iter() {
                let conditional = layout.properties[property].conditional;
                if conditional.is_some_and(|bit| !history.row(row).has(Flag::Permitted(bit))) {
                    let value = history.row(own).property(property).to_vec();
                    history.set(row, property, &value);
                }
            }
            let version = history.row(row);
            let was_writer = is_sent_to_writer(version, layout);
            if was_writer {
                last_written = last_written.max(version.tick());
            }
            // An update in flight can build on any version from the time of this client's authority.
            if !was_writer && last_written != 0 || version.tick() <= history.horizon() {
                break;
            }
            row = version.previous();
        }
        history.discard(own);
        if let Some(track) = self.tracks.get_mut(slot) {
            track.stop_writing(last_written);
        }
    }

    pub fn snap(&mut self, slot: &Slot) {
        if let Some(track) = self.tracks.get_mut(slot) {
            track.snap();
        }
    }
}

/// The properties that clients write, without the fast arrays, which no version holds.
fn written_in_rows(layout: &Layout) -> PropertySet {
    layout.client_written.iter().filter(|&index| layout.array(index).is_none()).collect()
}

/// A draft of a copy's newest version, with the values that the game has written to the copy.
fn draft_own(slot: &Slot, shadow: &Image, storage: &mut Storage) -> RowId {
    let written = written_in_rows(&storage.table(slot.object_type()).layout);
    let changes = storage.live(slot).changes(shadow, &written);
    let (history, _) = storage.versions(slot.object_type());
    let row = history.draft(slot.head, 0);
    for (property, value) in shadow.select(&written) {
        if let Value::Words(words) = value {
            history.set(row, property, words);
        }
    }
    for (property, delta) in &changes {
        if let Delta::Words(words) = delta {
            history.set(row, *property, words);
        }
    }
    row
}

/// Answers the game's questions about the present frame.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    drawing: &'a Drawing,
    slots: &'a Slots,
    storage: &'a Storage,
}

impl<'a> Scene<'a> {
    pub fn is_drawn(self, id: ObjectId) -> bool {
        let Drawing { ended, frozen, tracks, last_frame, .. } = self.drawing;
        let Ok(slot) = self.slots.get(id) else {
            return ended.get(&id).is_some_and(|ended| ended.track.has_begun());
        };
        let has_begun = |by| tracks.get(by).is_some_and(Track::has_begun);
        (!slot.is_frozen() || frozen.contains(&id))
            && (last_frame.is_none() || self.delayed_by(slot).is_none_or(has_begun))
    }

    pub fn vanished(self) -> impl Iterator<Item = EventObject> {
        self.drawing.vanished.this_frame.iter().copied()
    }

    /// The ended copies of a type that still have samples.
    pub fn ended(self, object_type: TypeId) -> impl Iterator<Item = ObjectId> {
        let all = self.drawing.ended.values().map(|ended| ended.object);
        all.filter(move |object| object.object_type.0 == Some(object_type)).map(EventObject::id)
    }

    pub fn ended_parent(self, id: ObjectId) -> Option<ObjectId> {
        self.drawing.ended.get(&id)?.parent
    }

    pub fn track(self, id: ObjectId) -> Option<&'a Track> {
        self.playback(id)?.0
    }

    /// Writes a copy's smoothed properties to `out`. With `all`, it also writes the other
    /// properties, except for fast arrays.
    pub fn sample<T: Replicated>(self, id: ObjectId, out: &mut T, all: bool) -> Option<()> {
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

    /// The track and the versions of a copy, or of an ended copy that has not vanished.
    fn playback(self, id: ObjectId) -> Option<(Option<&'a Track>, Timeline<'a>)> {
        if let Ok(slot) = self.slots.get(id) {
            return Some((
                self.drawing.tracks.get(slot),
                self.drawing.timeline(slot, self.storage),
            ));
        }
        let ended = self.drawing.ended.get(&id)?;
        let timeline = ended.timeline(self.storage, self.drawing.last_loss);
        Some((timeline.table.layout.is_smoothed.then_some(&ended.track), timeline))
    }

    /// The slot whose render tick says when a copy appears and vanishes: the copy's own, or its
    /// root's if the copy is not smoothed. `None` if the copy is drawn without a delay.
    fn delayed_by(self, slot: &'a Slot) -> Option<&'a Slot> {
        let root = self.slots.root(slot);
        let is_delayed = |slot: &Slot| {
            !self.drawing.own.contains_key(&slot.id())
                && self.drawing.tracks.get(slot).is_none_or(Track::is_delayed)
        };
        let is_smoothed = |slot: &&Slot| self.storage.table(slot.object_type()).layout.is_smoothed;
        [slot, root].into_iter().find(is_smoothed).filter(|&it| is_delayed(it) && is_delayed(root))
    }
}
