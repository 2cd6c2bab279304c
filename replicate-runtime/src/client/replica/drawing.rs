//! Connects the copies to `smooth`: keeps a [`Track`] for each, and decides which are drawn.
//!
//! A smoothed copy is drawn in the past. It appears when its render tick reaches its first values,
//! and *vanishes* when its render tick reaches its end. So a copy that has ended or frozen is still
//! drawn for a while. A copy that this client writes is drawn from its own values, without delay.
//!
//! A frame moves each type's shared [`Pace`] on. It visits only the copies that play solo, and those
//! whose last update may make them do so. The copies of all `rewind` types then wait for the slowest
//! of them, so that one render tick tells the server what the player saw.

use std::any::TypeId;
use std::collections::{BTreeSet, VecDeque};
use std::mem::{replace, swap, take};

use foldhash::HashMap;

use super::decode::DecodedPacket;
use super::slots::{Slot, Slots};
use super::storage::Storage;
use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::client::smooth::{Frame, Pace, ServerClock, Timeline, Track};
use crate::event::{DespawnReason, EventObject};
use crate::model::declare::{CopyMode, Incoming, Replicated};
use crate::model::layout::Layout;
use crate::model::motion::Sampling;
use crate::model::row::{Flag, RowId};
use crate::protocol::wire::{Coding, Rate};
use crate::store::{Delta, Image, Table, Value};

/// The most copies that one frame reports as vanished. If frames stop, the oldest are dropped.
const MAX_VANISHED: usize = 1 << 18;

/// Almost empty until the game begins its first frame.
#[derive(Default)]
pub(super) struct Drawing {
    /// By type.
    shared: Vec<Pace>,
    /// The render tick of every copy of a `rewind` type.
    view: Option<f64>,
    /// By type, during a frame: whether an ended copy still needs the shared pace.
    has_endings: Vec<bool>,
    tracks: Tracks,
    /// For each copy that this client writes: its type, and the draft that its samples show.
    own: HashMap<ObjectId, (usize, RowId)>,
    /// The copies that have ended, in the order of their ends. Most vanish in that order too.
    ended: VecDeque<Ended>,
    /// How many copies have left the front of `ended`.
    dropped: u64,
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

#[derive(Default)]
struct Tracks {
    /// By slot.
    entries: Vec<Entry>,
    /// The slots that the next frame visits.
    due: Vec<u32>,
    /// Stands for the entries past the end.
    blank: Track,
}

#[derive(Default)]
struct Entry {
    track: Track,
    is_due: bool,
    /// The number of the last copy that ended in this slot. Ended copies are numbered from 1.
    last_ended: u64,
}

impl Tracks {
    fn get(&self, slot: &Slot) -> &Track {
        self.entries.get(slot.index()).map_or(&self.blank, |entry| &entry.track)
    }

    fn entry(&mut self, slot: &Slot) -> &mut Entry {
        self.entries.resize_with(self.entries.len().max(slot.index() + 1), Entry::default);
        &mut self.entries[slot.index()]
    }

    /// Also has the next frame visit the slot.
    fn get_mut(&mut self, slot: &Slot) -> &mut Track {
        if !replace(&mut self.entry(slot).is_due, true) {
            self.due.push(slot.index() as u32);
        }
        &mut self.entries[slot.index()].track
    }
}

struct Ended {
    object: EventObject,
    parent: Option<ObjectId>,
    /// A draft of the last version, linked to the earlier ones. The slot may have a new object.
    head: RowId,
    tick: u64,
    object_type: usize,
    /// The type whose pace the copy can share: its own, or its root's.
    paced_by: usize,
    rate: Option<Rate>,
    /// `None` once the copy has vanished.
    track: Option<Track>,
    /// The number of the copy that ended before it in its slot.
    earlier: u64,
}

impl Ended {
    fn timeline<'a>(
        &self,
        shared: &'a [Pace],
        storage: &'a Storage,
        last_loss: u64,
    ) -> Timeline<'a> {
        let paced_by = self.paced_by;
        Timeline {
            table: storage.table(self.object_type),
            head: self.head,
            vocabulary: storage.vocabulary(),
            shared: &shared[paced_by],
            rate: self.rate.unwrap_or_else(|| Rate::declared(storage.table(paced_by).descriptor)),
            has_own_rate: self.rate.is_some(),
            own: None,
            is_frozen: false,
            last_loss,
        }
    }

    fn vanish(&mut self, vanished: &mut Vanished, storage: &mut Storage) {
        if self.track.take().is_some() {
            storage.versions(self.object_type).0.discard(self.head);
            vanished.push(self.object);
        }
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

/// Frames.
impl Drawing {
    pub fn new(type_count: usize) -> Self {
        let (shared, extra_history) = (vec![Pace::default(); type_count], vec![0; type_count]);
        Self { shared, extra_history, has_endings: vec![false; type_count], ..Self::default() }
    }

    pub fn scene<'a>(&'a self, slots: &'a Slots, storage: &'a Storage) -> Scene<'a> {
        Scene { drawing: self, slots, storage }
    }

    pub fn extra_history(&self, object_type: usize) -> u64 {
        self.extra_history[object_type]
    }

    /// A copy's track, and the pace of its type.
    pub fn track_mut(&mut self, slot: &Slot) -> (&mut Track, &Pace) {
        (self.tracks.get_mut(slot), &self.shared[slot.object_type()])
    }

    fn timeline<'a>(&'a self, slot: &Slot, storage: &'a Storage) -> Timeline<'a> {
        let own = self.own.get(&slot.id()).filter(|own| own.0 == slot.object_type());
        let table = storage.table(slot.object_type());
        Timeline {
            table,
            head: slot.head,
            vocabulary: storage.vocabulary(),
            shared: &self.shared[slot.object_type()],
            rate: slot.rate.unwrap_or_else(|| Rate::declared(table.descriptor)),
            has_own_rate: slot.rate.is_some(),
            own: own.map(|own| own.1),
            is_frozen: slot.is_frozen(),
            last_loss: self.last_loss,
        }
    }

    /// Moves every copy on to a new frame.
    pub fn advance(&mut self, frame: &Frame<'_>, slots: &Slots, storage: &mut Storage) {
        let (mut tracks, mut extra_history) =
            (take(&mut self.tracks), take(&mut self.extra_history));
        if self.last_frame.replace((frame.clock, frame.elapsed)).is_none() {
            (0..slots.len()).for_each(|index| _ = tracks.get_mut(&slots[index]));
        }
        // The last frame has already shown these at their ends.
        self.drop_ended(storage, |ended, shared, _| {
            ended.track.as_ref().is_some_and(|track| track.has_reached(ended.tick, shared))
        });

        extra_history.fill(0);
        let mut keep_history = |object_type: usize, pace: Option<&Pace>| {
            let needed = pace.map_or(0, |pace| pace.extra_history(frame));
            extra_history[object_type] = extra_history[object_type].max(needed);
        };
        tracks.due.retain(|&index| {
            let slot = &slots[index as usize];
            let Entry { track, is_due, .. } = &mut tracks.entries[index as usize];
            let timeline = self.timeline(slot, storage);
            let is_smoothed = slot.place().is_some() && timeline.table.layout.is_smoothed;
            *is_due = is_smoothed && track.advance(timeline, frame);
            keep_history(slot.object_type(), track.pace(timeline.shared).filter(|_| *is_due));
            *is_due
        });
        self.has_endings.fill(false);
        for ended in &mut self.ended {
            let Some(mut track) = ended.track.take() else { continue };
            if !track.follows() {
                track.advance(ended.timeline(&self.shared, storage, self.last_loss), frame);
            }
            keep_history(ended.object_type, track.pace(&self.shared[ended.paced_by]));
            (self.has_endings[ended.paced_by], ended.track) = (true, Some(track));
        }
        for (object_type, pace) in self.shared.iter_mut().enumerate() {
            let table = storage.table(object_type);
            let has_copies = slots.has_copies(object_type) || self.has_endings[object_type];
            if table.layout.is_smoothed && (has_copies || table.descriptor.rewinds) {
                pace.advance(Rate::declared(table.descriptor), frame);
                keep_history(object_type, Some(pace));
            } else {
                // The type's next copy starts with the delay that is right then.
                *pace = Pace::default();
            }
        }
        (self.tracks, self.extra_history) = (tracks, extra_history);
        if storage.schema().rewinds() {
            let (mut slowest, earliest) = (Pace::default(), self.view.unwrap_or(0.0));
            self.for_rewound_paces(slots, storage, |pace| slowest.wait_for(pace));
            self.for_rewound_paces(slots, storage, |pace| pace.join(&slowest, earliest));
            self.view = slowest.tick().map(|tick| tick.max(earliest));
        }

        let mut frozen = take(&mut self.frozen);
        frozen.retain(|&id| {
            let slot = slots.get(id).expect("a copy that ends leaves `frozen`");
            let delayed_by = self.scene(slots, storage).delayed_by(slot);
            let is_drawn = delayed_by.is_some_and(|by| {
                !self.tracks.get(by).has_reached(slot.frozen_at(), &self.shared[by.object_type()])
            });
            if !is_drawn {
                self.vanished.push(storage.event_object(slot));
            }
            is_drawn
        });
        self.frozen = frozen;
    }

    fn for_rewound_paces(
        &mut self,
        slots: &Slots,
        storage: &Storage,
        mut visit: impl FnMut(&mut Pace),
    ) {
        let rewinds = |object_type| storage.table(object_type).descriptor.rewinds;
        self.shared.iter_mut().enumerate().filter(|it| rewinds(it.0)).for_each(|it| visit(it.1));
        for index in self.tracks.due.iter().map(|&index| index as usize) {
            let solo = self.tracks.entries[index].track.solo_pace();
            solo.filter(|_| rewinds(slots[index].object_type())).into_iter().for_each(&mut visit);
        }
        let ended = self.ended.iter_mut().filter(|ended| rewinds(ended.paced_by));
        ended.filter_map(|ended| ended.track.as_mut()?.solo_pace()).for_each(visit);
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
        for staged in &packet.staged {
            if let (Coding::Delta { baseline, .. }, Some(index)) = (staged.coding, staged.index)
                && self.last_frame.is_some()
                && let slot = &slots[index as usize]
                && storage.table(slot.object_type()).layout.is_smoothed
                && storage.version(slot).tick() < baseline
            {
                let (track, shared) = self.track_mut(slot);
                track.note_rest(packet.tick, baseline, shared);
            }
        }
    }

    /// Runs when a copy has a new version. An update `is_routine` if it is a delta that did not wait
    /// for bandwidth. Unless its type's gaps must be measured, that cannot make the copy play solo.
    #[inline]
    pub fn note_update(&mut self, slot: &Slot, storage: &Storage, is_routine: bool) {
        let Table { layout, descriptor, .. } = storage.table(slot.object_type());
        let is_measured = || layout.has_timing() || descriptor.copy_mode() == CopyMode::Manual;
        if layout.is_smoothed && self.last_frame.is_some() && (!is_routine || is_measured()) {
            self.tracks.get_mut(slot);
        }
    }

    /// The new copy of an object that returns replaces the ended copy that is still drawn.
    #[inline]
    pub fn begin_copy(&mut self, slot: &Slot, storage: &mut Storage) {
        if let Some(position) = self.find_ended(slot, slot.id()) {
            self.ended[position].vanish(&mut self.vanished, storage);
        }
    }

    /// The position in `ended` of the last copy of an object, which had this slot.
    #[inline]
    fn find_ended(&self, slot: &Slot, id: ObjectId) -> Option<usize> {
        let position = |number: u64| number.checked_sub(self.dropped + 1).map(|it| it as usize);
        let last = position(self.tracks.entries.get(slot.index())?.last_ended);
        let mut in_slot = std::iter::successors(last, |&later| position(self.ended[later].earlier));
        // A slot's generations only rise, so the search ends at the first that is not later.
        let found = in_slot.find(|&it| self.ended[it].object.id.generation <= id.generation)?;
        (self.ended[found].object.id == id).then_some(found)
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
        if let Some(entry) = self.tracks.entries.get_mut(slot.index()) {
            entry.track = Track::default();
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
        let delayed_by = self.scene(slots, storage).delayed_by(slot).map(|by| &slots[by.index()]);
        let Some(by) = delayed_by.filter(|_| reason != DespawnReason::Disconnected) else {
            return self.vanished.push(object);
        };
        let (mut track, paced_by) = (self.tracks.get(by).clone(), by.object_type());
        if storage.table(object_type).descriptor.read_body.is_some() {
            // A forecast would carry the copy past its end.
            track.set_forecast(None, &self.shared[paced_by]);
        }
        let (history, _) = storage.versions(object_type);
        let tick = history.row(slot.head).tick();
        let head = history.draft(slot.head, tick);
        history.set_flag(head, Flag::Alive, true);
        let number = self.dropped + self.ended.len() as u64 + 1;
        let earlier = replace(&mut self.tracks.entry(slot).last_ended, number);
        let (parent, rate, track) = (slot.origin().parent(), by.rate, Some(track));
        self.ended.push_back(Ended {
            object,
            parent,
            head,
            tick,
            object_type,
            paced_by,
            rate,
            track,
            earlier,
        });
    }

    pub fn note_freeze_or_thaw(&mut self, slot: &Slot, storage: &Storage) {
        let has_vanished = !self.frozen.remove(&slot.id());
        let track = self.tracks.get_mut(slot);
        match slot.is_frozen() {
            true => track.freeze(slot.frozen_at()),
            false => track.thaw(has_vanished.then(|| storage.version(slot).tick())),
        }
        if slot.is_frozen() && self.last_frame.is_some() {
            self.frozen.insert(slot.id());
        }
    }

    /// Drops the ended copies whose versions have expired. That happens if frames stop.
    #[inline]
    pub fn expire(&mut self, storage: &mut Storage) {
        self.drop_ended(storage, |ended, _, storage| {
            ended.tick < storage.table(ended.object_type).history.horizon()
        });
    }

    /// Forgets a connection whose copies have all ended. The next frame reports them as vanished.
    pub fn clear(&mut self, storage: &mut Storage) {
        debug_assert!(self.frozen.is_empty());
        self.drop_ended(storage, |_, _, _| true);
        *self = Self { vanished: take(&mut self.vanished), ..Self::new(self.shared.len()) };
    }

    /// `is_over` is given each ended copy, with the pace that it can share.
    fn drop_ended(
        &mut self,
        storage: &mut Storage,
        is_over: impl Fn(&Ended, &Pace, &Storage) -> bool,
    ) {
        for ended in &mut self.ended {
            if is_over(ended, &self.shared[ended.paced_by], storage) {
                ended.vanish(&mut self.vanished, storage);
            }
        }
        while self.ended.pop_front_if(|ended| ended.track.is_none()).is_some() {
            self.dropped += 1;
        }
    }
}

/// Copies that this client writes. `shadow` has a copy's values as they were last sent.
impl Drawing {
    /// Makes samples show what this client has written, since the server does not send that back.
    /// Returns the draft that holds the values.
    pub fn sample_own(&mut self, slot: &Slot, shadow: &Image, storage: &mut Storage) -> RowId {
        let own = draft_own(slot, shadow, storage);
        self.tracks.get_mut(slot);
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
        let mut track = take(self.tracks.get_mut(slot));
        let timeline = self.timeline(slot, storage);
        let body = track.start_writing(timeline, (timeline.own_version(own), as_of), frame);
        let is_written = |property| timeline.table.layout.client_written.contains(property);
        let body = body.filter(|_| timeline.table.smoothed.iter().all(is_written));
        *self.tracks.get_mut(slot) = track;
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
                if !history.row(row).permits(property) {
                    let value = history.row(own).property(property).to_vec();
                    history.set(row, property, &value);
                }
            }
            let version = history.row(row);
            let was_writer = version.is_sent_to_writer();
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
        if layout.is_smoothed {
            let (track, shared) = self.track_mut(slot);
            track.stop_writing(last_written, shared);
        }
    }

    pub fn snap(&mut self, slot: &Slot) {
        self.tracks.get_mut(slot).snap();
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
        let Drawing { frozen, tracks, shared, last_frame, .. } = self.drawing;
        let Ok(slot) = self.slots.get(id) else {
            return self
                .ended_copy(id)
                .is_some_and(|(it, track)| track.has_begun(&shared[it.paced_by]));
        };
        let has_begun = |by: &Slot| tracks.get(by).has_begun(&shared[by.object_type()]);
        (!slot.is_frozen() || frozen.contains(&id))
            && (last_frame.is_none() || self.delayed_by(slot).is_none_or(has_begun))
    }

    pub fn vanished(self) -> impl Iterator<Item = EventObject> {
        self.drawing.vanished.this_frame.iter().copied()
    }

    /// The ended copies of a type that still have samples.
    pub fn ended(self, object_type: TypeId) -> impl Iterator<Item = ObjectId> {
        let all = self.drawing.ended.iter().filter(|it| it.track.is_some()).map(|it| it.object);
        all.filter(move |object| object.object_type.id() == Some(object_type)).map(EventObject::id)
    }

    pub fn ended_parent(self, id: ObjectId) -> Option<ObjectId> {
        self.ended_copy(id)?.0.parent
    }

    /// A copy that has ended and not vanished.
    fn ended_copy(self, id: ObjectId) -> Option<(&'a Ended, &'a Track)> {
        let slot = self.slots.at(id.block(), id.slot())?;
        let ended = &self.drawing.ended[self.drawing.find_ended(slot, id)?];
        Some((ended, ended.track.as_ref()?))
    }

    /// A copy's track, and the pace that it can share.
    pub fn track(self, id: ObjectId) -> Option<(&'a Track, &'a Pace)> {
        self.playback(id).map(|(track, timeline)| (track, timeline.shared))
    }

    /// The render tick of every copy of a `rewind` type, once a frame has begun.
    pub fn view(self) -> Option<f64> {
        self.drawing.view
    }

    /// What a copy shows in this frame.
    pub fn sampling(self, id: ObjectId) -> Option<Sampling<'a>> {
        self.playback(id).map(|(track, timeline)| track.sampling(timeline))
    }

    /// Writes a copy's smoothed properties to `out`. With `all`, it also writes the other
    /// properties, except for fast arrays. They are those of this frame, or of the render tick `at`.
    pub fn sample<T: Replicated>(
        self,
        id: ObjectId,
        out: &mut T,
        all: bool,
        at: Option<f64>,
    ) -> Option<()> {
        let (track, timeline) = self.playback(id)?;
        let Timeline { table, vocabulary, .. } = timeline;
        table.values::<T>()?;
        let sampling = match at {
            Some(tick) => track.sampling_at(timeline, tick)?,
            None => track.sampling(timeline),
        };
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
    fn playback(self, id: ObjectId) -> Option<(&'a Track, Timeline<'a>)> {
        if let Ok(slot) = self.slots.get(id) {
            return Some((
                self.drawing.tracks.get(slot),
                self.drawing.timeline(slot, self.storage),
            ));
        }
        let (ended, track) = self.ended_copy(id)?;
        let timeline = ended.timeline(&self.drawing.shared, self.storage, self.drawing.last_loss);
        let is_smoothed = timeline.table.layout.is_smoothed;
        Some((if is_smoothed { track } else { &self.drawing.tracks.blank }, timeline))
    }

    /// The slot whose render tick says when a copy appears and vanishes: the copy's own, or its
    /// root's if the copy is not smoothed. `None` if the copy is drawn without a delay.
    fn delayed_by(self, slot: &'a Slot) -> Option<&'a Slot> {
        let root = self.slots.root(slot);
        let is_delayed = |slot: &Slot| {
            !self.drawing.own.contains_key(&slot.id()) && self.drawing.tracks.get(slot).is_delayed()
        };
        let is_smoothed = |slot: &&Slot| self.storage.table(slot.object_type()).layout.is_smoothed;
        [slot, root].into_iter().find(is_smoothed).filter(|&it| is_delayed(it) && is_delayed(root))
    }
}
