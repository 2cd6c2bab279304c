//! The client's copies of the server's objects, and how packets change them.
//!
//! [`Copies`] is a front over these parts:
//!
//! | Part | Owns |
//! |---|---|
//! | [`Slots`] | Which objects have a copy, and which copy is a subobject of which |
//! | [`Storage`] | The copies' values and received versions. It runs the game's handlers. |
//! | [`levels::Levels`] | The levels on offer, and the objects that are placed in them. `Storage` holds it. |
//! | [`HeldCalls`] | The server's calls that wait for state |
//! | [`Drawing`] | The smoothing state of each copy, and the ended copies that are still drawn |
//!
//! A packet is first decoded and checked whole (`decode`), which changes no copy. Only then is it
//! applied (`commit`). So a refused packet leaves no trace, and a handler never sees half a packet.
//!
//! Each copy has a *dirty* bit for each property, set while the game may have edited it. Only a dirty
//! property is compared with the copy's value when it arrives.
//!
//! `session` passes packets in, `channel` passes calls in, and `authority` reaches the copies that
//! this client writes through [`WrittenCopy`].

mod arrays;
mod callee;
mod calls;
mod commit;
mod decode;
mod drawing;
mod levels;
mod references;
mod shortcuts;
mod slots;
mod stand_in;
mod storage;
mod watchers;

use std::mem::take;

pub(super) use decode::DecodedPacket;
pub use storage::ReceiveHook;
pub(super) use storage::Storage;

use self::calls::HeldCalls;
use self::commit::{Commit, CommitBuffers};
use self::drawing::{Drawing, Scene};
use self::slots::{Slot, Slots};
use self::stand_in::StandIns;
use super::requests::Requests;
use super::smooth::{Frame, Pace, Track};
use crate::base::error::{Error, PacketError};
use crate::base::id::{LevelId, ObjectId};
use crate::base::mask::PropertySet;
use crate::event::{ClientEvent, DespawnReason, EventObject, EventQueue};
use crate::model::declare::Replicated;
use crate::model::handler::GameValues;
use crate::model::row::{Flag, Row};
use crate::protocol::level::Level;
use crate::protocol::rpc::Arrival;
use crate::protocol::wire::{BitReader, LevelLoaded, PoolNotice, Topic};
use crate::schema::Schema;
use crate::store::{Changes, Image, Live, Store, Values};

/// What belongs to the game, and so outlasts a connection.
#[derive(Default)]
pub(super) struct Game {
    pub contexts: GameValues,
    pub events: EventQueue<ClientEvent>,
    pub requests: Requests,
}

pub(super) struct Copies {
    pub game: Game,
    slots: Slots,
    storage: Storage,
    calls: HeldCalls,
    drawing: Drawing,
    buffers: CommitBuffers,
}

impl Copies {
    pub fn new(schema: Schema) -> Self {
        Self {
            game: Game::default(),
            slots: Slots::new(schema.types().len()),
            drawing: Drawing::new(schema.types().len()),
            storage: Storage::new(schema),
            calls: HeldCalls::default(),
            buffers: CommitBuffers::default(),
        }
    }

    /// Ends every copy, and forgets all that the server has sent.
    pub fn clear(&mut self) {
        self.start_commit().end_all_copies();
        self.storage.levels.announce_end(&mut self.game.events);
        self.drawing.clear(&mut self.storage);
        self.calls.clear();
        let (game, calls, drawing) =
            (take(&mut self.game), take(&mut self.calls), take(&mut self.drawing));
        *self = Self { game, calls, drawing, ..Self::new(self.schema().clone()) };
    }

    // Reading.

    pub fn schema(&self) -> &Schema {
        self.storage.schema()
    }

    #[inline]
    pub fn slots(&self) -> &Slots {
        &self.slots
    }

    #[inline]
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    pub fn calls(&self) -> &HeldCalls {
        &self.calls
    }

    pub fn scene(&self) -> Scene<'_> {
        self.drawing.scene(&self.slots, &self.storage)
    }

    #[inline]
    pub fn get<T: Replicated>(&self, id: ObjectId) -> Option<&T> {
        self.storage.get(self.slots.get(id).ok()?)
    }

    /// The newest version of a copy.
    pub fn version(&self, id: ObjectId) -> Option<Row<'_>> {
        Some(self.storage.version(self.slots.get(id).ok()?))
    }

    /// Whether this client owns a copy's object, which is still relevant to it.
    pub fn is_owned(&self, id: ObjectId) -> bool {
        self.slots
            .get(id)
            .is_ok_and(|slot| !slot.is_frozen() && self.storage.version(slot).has(Flag::Owned))
    }

    /// Whether the copy has this type, and its newest version shows this client as its writer at
    /// the tick `granted_at` or later. State can show a loss of authority before any order does.
    pub fn is_writable(&self, id: ObjectId, object_type: usize, granted_at: u64) -> bool {
        self.slots.get(id).is_ok_and(|slot| {
            let version = self.storage.version(slot);
            slot.object_type() == object_type
                && !slot.is_frozen()
                && version.tick() >= granted_at
                && version.is_sent_to_writer()
        })
    }

    // The game's edits.

    pub fn slot_mut(&mut self, id: ObjectId) -> Result<&mut Slot, Error> {
        self.slots.get_mut(id)
    }

    pub fn get_mut<T: Replicated>(&mut self, id: ObjectId) -> Option<&mut T> {
        self.storage.get_mut(self.slots.get_mut(id).ok()?)
    }

    pub fn values_mut<T: Replicated>(&mut self) -> Option<&mut Values<T>> {
        self.storage.values_mut()
    }

    /// A copy that this client writes, or has just stopped writing. `None` if the copy has ended.
    pub fn written(&mut self, id: ObjectId) -> Option<WrittenCopy<'_>> {
        let Self { slots, storage, drawing, game, .. } = self;
        Some(WrittenCopy { slot: slots.get_mut(id).ok()?, storage, drawing, game })
    }

    /// Has [`pop_disturbed`](Self::pop_disturbed) give `root` once something happens to a copy.
    pub fn watch(&mut self, id: ObjectId, root: ObjectId) {
        if let Ok(slot) = self.slots.get_mut(id) {
            self.storage.watchers.watch(slot, root);
        }
    }

    pub fn pop_disturbed(&mut self) -> Option<ObjectId> {
        self.storage.watchers.disturbed.pop()
    }

    /// Notes that this client no longer writes an object, whose copy may have ended. `shadow` has
    /// the values that were last sent.
    pub fn stop_writing(&mut self, id: ObjectId, shadow: &Image) {
        self.slots.get_mut(id).into_iter().for_each(|slot| slot.is_written = false);
        self.drawing.stop_writing(id, self.slots.get(id).ok(), shadow, &mut self.storage);
    }

    /// Access for a comparison to the first value of `store`, which is not a copy.
    pub fn live_in<'a>(&'a mut self, object_type: usize, store: &'a mut dyn Store) -> Live<'a> {
        self.storage.live_in(object_type, store)
    }

    // Packets.

    /// Decodes and checks a packet of `tick` into `packet`, without changing any copy.
    pub fn decode(
        &mut self,
        packet: &mut DecodedPacket,
        tick: u64,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        packet.decode((&self.slots, &self.game.events), &mut self.storage, tick, input)
    }

    /// Applies a decoded packet. `newest` is the newest tick of any packet, including this one.
    pub fn commit(&mut self, packet: &mut DecodedPacket, newest: u64) {
        if packet.is_backlogged {
            self.drawing.note_rests(packet, &self.slots, &self.storage);
        }
        self.start_commit().apply(packet, newest);
        if self.storage.levels.has_notices() {
            self.storage.follow_level_notices(&mut self.game.events);
        }
    }

    fn start_commit(&mut self) -> Commit<'_> {
        let Self { game, slots, storage, calls, drawing, buffers } = self;
        Commit { game, slots, storage, calls, drawing, buffers }
    }

    /// Drops the versions that no packet from the tick `horizon` on can name as a baseline.
    pub fn expire(&mut self, horizon: u64) {
        // A copy with a low update rate is drawn from older versions.
        self.storage.expire(|kind| horizon.saturating_sub(self.drawing.extra_history(kind)));
        self.drawing.expire(&mut self.storage);
    }

    /// Notes that updates up to `tick` may be missing.
    pub fn note_loss(&mut self, tick: u64) {
        self.drawing.note_loss(tick);
    }

    // Messages.

    /// Holds a call until its state has arrived. The call came in a packet of `tick`.
    pub fn hold_call(&mut self, arrival: Arrival, needs_tick: u64, tick: u64) {
        let spec = &self.storage.schema().rpcs()[arrival.rpc].spec;
        self.calls.hold(arrival, spec, needs_tick, tick);
    }

    /// Takes a message that tells held calls what to wait for, or what to run on.
    pub fn take_call_support(&mut self, topic: Topic, bytes: &[u8]) -> Result<(), PacketError> {
        match topic {
            Topic::Await => self.calls.take_awaited(bytes),
            Topic::StandIn => self.calls.take_stand_in(bytes, &mut self.storage),
            Topic::Release => self.calls.take_release(bytes),
            _ => Err(PacketError::UnexpectedKind),
        }
    }

    /// Runs the calls that still wait, once the server has sent all that it will.
    pub fn run_last_calls(&mut self) {
        self.calls.run_last(&mut self.slots, &mut self.storage, &mut self.game);
    }

    /// Runs an effect at once. If its object has no copy, it runs on default values.
    pub fn run_effect(&mut self, effect: Arrival) {
        // Only a call on an object is an effect, whatever bytes the server sends.
        let spec = self.schema().rpcs()[effect.rpc].spec;
        if spec.target.is_some() && !spec.is_numbered() {
            let Self { slots, storage, game, .. } = self;
            callee::run(effect, &mut StandIns::default(), slots, storage, game);
        }
    }

    /// Takes a message about a level, which takes effect after its packet's state.
    pub fn take_level_notice(&mut self, bytes: &[u8]) -> Result<(), PacketError> {
        self.storage.levels.receive(bytes)
    }

    /// See [`Storage::load_level`].
    pub fn load_level(
        &mut self,
        level: LevelId,
        own: &Level,
    ) -> Result<Option<LevelLoaded>, Error> {
        self.storage.load_level(level, own)
    }

    pub fn take_pool_notice(&mut self, object_type: usize, notice: PoolNotice) {
        let events = &mut self.game.events;
        match notice {
            PoolNotice::Missed(count) => {
                let object_type = self.storage.table(object_type).object_type;
                events.push(ClientEvent::LivesMissed { object_type, count });
            }
            PoolNotice::Trimmed(pool_slots) => {
                for slot in pool_slots {
                    self.storage.drop_parked(object_type, slot, DespawnReason::Trimmed, events);
                }
            }
        }
    }

    // Frames.

    /// Moves every smoothed copy on to a new frame. There is no `frame` without a connection.
    pub fn begin_frame(&mut self, frame: Option<&Frame<'_>>) {
        if let Some(frame) = frame {
            self.drawing.advance(frame, &self.slots, &mut self.storage);
        }
        self.drawing.report_vanished();
    }

    /// The track of a copy that has `body` fields, with the pace of its type.
    pub fn body_track(&mut self, id: ObjectId) -> Result<(&mut Track, &Pace), Error> {
        let slot = self.slots.get(id)?;
        let descriptor = self.storage.table(slot.object_type()).descriptor;
        descriptor.read_body.ok_or(Error::NoBody(descriptor.name()))?;
        Ok(self.drawing.track_mut(slot))
    }
}

/// What `authority` can do to one copy that this client writes.
pub(super) struct WrittenCopy<'a> {
    slot: &'a mut Slot,
    storage: &'a mut Storage,
    drawing: &'a mut Drawing,
    game: &'a mut Game,
}

impl WrittenCopy<'_> {
    /// Whether the game has borrowed the copy mutably since the last call.
    pub fn take_edited(&mut self) -> bool {
        take(&mut self.slot.edited)
    }

    pub fn live(&mut self) -> Live<'_> {
        self.storage.live(self.slot)
    }

    pub fn event_object(&self) -> EventObject {
        self.storage.event_object(self.slot)
    }

    /// Gives the copy the values of a grant, which date from the server tick `as_of`. A body that
    /// was being forecast is then moved on to the present. Returns true if it was moved.
    pub fn start_writing(&mut self, granted: &Image, as_of: f64) -> bool {
        self.storage.take_grant(self.slot, granted, self.game);
        (self.slot.dirty, self.slot.is_written) = (u64::MAX, true);
        self.drawing.start_writing(self.slot, granted, as_of, self.storage)
    }

    /// Gives the copy some properties of an image, as an update would.
    pub fn overwrite(&mut self, image: &Image, properties: &PropertySet) {
        self.storage.overwrite(self.slot, image, properties, self.game);
    }

    /// See [`Storage::announce_own`].
    pub fn announce_own(&mut self, image: &Image, old: &Changes) {
        self.storage.announce_own(self.slot, image, old, self.game);
    }

    /// Makes samples show the values that this client has written.
    pub fn update_sample(&mut self, shadow: &Image) {
        self.drawing.sample_own(self.slot, shadow, self.storage);
    }

    /// Makes samples jump to the values that this client has written, without a fade.
    pub fn snap_sample(&mut self) {
        self.drawing.snap(self.slot);
    }
}
