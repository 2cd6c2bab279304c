//! The server's objects: their live values, their shadows, and how they relate to each other.
//!
//! The game edits an object's *live value*. Once a tick, [`World::advance`] compares the values
//! that may have changed with their *shadows*, the last versions in wire form, and *publishes* new
//! shadows. The rest of the server reads only shadows and [`World::changes`], so an object is
//! compared once however many connections see it.
//!
//! | Part | Owns |
//! |---|---|
//! | [`Objects`] | The slots, in [`Block`]s of 64, and each type's values and history. |
//! | [`Differ`] | The comparison, and its results for the last tick. |
//! | [`Families`] | Subobjects, and the groups of objects that are delivered together. |
//! | [`Ownership`] | Who owns each object, and which team it is on. |
//! | [`Motion`] | The teleports and write times that wait for their values to be published. |
//!
//! The world promises that an id is never given out twice, that a despawned object keeps its slot
//! and its shadow until [`World::free_slots`], and that a block at rest costs nothing in a tick.
//!
//! `Server`'s public methods edit the world, and its tick calls `advance`. The world knows nothing
//! of what connections have been sent.

mod access;
mod audience;
mod block;
mod callee;
mod diff;
mod family;
mod motion;
mod objects;
mod ownership;
mod placed;
mod spawn_state;
mod stamps;
mod tick_meter;

use std::any::TypeId;
use std::ops::Deref;
use std::time::Duration;

pub(crate) use self::access::{Access, InitialOnly};
pub(crate) use self::audience::{Audience, Relation, Relations};
pub(crate) use self::block::{Block, BlockChanges};
use self::diff::{Diff, Differ, Preview};
use self::family::Families;
use self::motion::Motion;
pub(crate) use self::motion::TimedWrite;
use self::objects::Objects;
pub(crate) use self::objects::TypeStorage;
pub(crate) use self::ownership::Owner;
use self::ownership::Ownership;
pub(crate) use self::spawn_state::SpawnState;
use crate::base::condition::Condition;
use crate::base::error::Error;
use crate::base::id::{BLOCK_SIZE, ConnectionId, Handle, ObjectId};
use crate::base::mask::{PropertySet, ones};
use crate::base::update_rate::UpdateRate;
use crate::event::{EventQueue, Queued, ServerEvent};
use crate::model::declare::{CopyMode, Replicated};
use crate::model::handler::{GameValues, Role, Stage, Trigger};
use crate::model::value::{Names, Vocabulary};
use crate::protocol::wire::{Reading, Timing};
use crate::schema::Schema;
use crate::store::{Live, Store, Values};

pub(crate) type Point = [f64; 3];

/// Every edit goes through a method here, which keeps the parts in step. The queries of
/// [`Objects`], such as `world.block(index)`, are reached through `Deref`.
pub(crate) struct World {
    schema: Schema,
    tick: u64,
    /// The time of `tick`.
    now: Duration,
    history_ticks: u64,
    pub game: GameValues,
    pub events: EventQueue<ServerEvent>,
    /// Whether a waiting event may be about an object that was tagged after it was queued.
    has_outdated_tags: bool,
    objects: Objects,
    differ: Differ,
    families: Families,
    ownership: Ownership,
    motion: Motion,
}

impl Deref for World {
    type Target = Objects;

    #[inline]
    fn deref(&self) -> &Objects {
        &self.objects
    }
}

/// The tick.
impl World {
    pub fn new(schema: Schema) -> Self {
        let (differ, tables) = Differ::with_tables(&schema);
        Self {
            tick: 0,
            now: Duration::ZERO,
            history_ticks: 0,
            game: GameValues::default(),
            events: EventQueue::default(),
            has_outdated_tags: false,
            objects: Objects::new(tables),
            differ,
            families: Families::default(),
            ownership: Ownership::default(),
            motion: Motion::new(&schema),
            schema,
        }
    }

    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn names(&self) -> &Names {
        &self.vocabulary().names
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        self.differ.vocabulary()
    }

    /// The last tick that was published. What the game does now belongs to the next.
    #[inline]
    pub fn tick(&self) -> u64 {
        self.tick
    }

    #[inline]
    fn diff(&mut self) -> Diff<'_> {
        let Self { differ, objects, events, game, .. } = self;
        Diff { differ, objects, events, game, tick: self.tick + 1 }
    }

    /// Starts the next tick: publishes the objects that are due, and drops the versions that are
    /// more than `history_ticks` old.
    pub fn advance(&mut self, now: Duration, history_ticks: u64) {
        let times = [std::mem::replace(&mut self.now, now), now];
        self.diff().run(times);
        (self.tick, self.history_ticks) = (self.tick + 1, history_ticks);
        self.objects.expire_history(self.tick.saturating_sub(history_ticks));
    }

    /// The length of history that the last tick kept.
    #[inline]
    pub fn history_ticks(&self) -> u64 {
        self.history_ticks
    }

    /// The best guess at a tick's length, which is never 0.
    pub fn tick_seconds(&self) -> f64 {
        self.motion.meter.seconds()
    }

    /// A tick's length, once it has been measured.
    pub fn tick_length(&self) -> Option<Duration> {
        self.motion.meter.length()
    }

    /// The blocks whose shadows changed in the last tick, by ascending index.
    #[inline]
    pub fn changes(&self) -> &[(usize, BlockChanges)] {
        &self.differ.changes
    }

    /// One block's part of [`Self::changes`], if it has any.
    pub fn changes_of(&self, block: usize) -> Option<&BlockChanges> {
        let place = self.changes().binary_search_by_key(&block, |(block, _)| *block).ok()?;
        Some(&self.changes()[place].1)
    }

    /// The positions of the objects that may have moved in the last tick.
    #[inline]
    pub fn positions(&self) -> &[(ObjectId, Point)] {
        &self.differ.positions
    }

    /// Looks for writes through shared references, as far as a tick's budget allows.
    #[inline]
    pub fn sweep(&mut self) {
        self.diff().sweep();
    }

    /// Looks for such writes in some objects of a block, whatever the budget.
    pub fn sweep_block(&mut self, index: usize, objects: u64) {
        self.diff().sweep_block(index, objects);
    }

    /// What the next tick would publish of an object. Pass it to [`Self::discard_preview`] later.
    pub fn preview(&mut self, id: ObjectId) -> Preview {
        self.diff().preview(id)
    }

    pub fn discard_preview(&mut self, id: ObjectId, preview: Preview) {
        self.objects.table_mut(self.objects.type_of(id)).history.discard(preview.row);
    }

    /// The properties of a live object that are too large to send.
    pub fn oversized(&self, id: ObjectId) -> PropertySet {
        diff::oversized(&self.objects, self.schema.vocabulary(), id)
    }

    /// Acts as if the world had run until `tick`, and each slot had held `generation` objects.
    pub fn skip_to(&mut self, tick: u64, generation: u32) {
        self.tick = tick;
        for object_type in 0..self.schema.types().len() {
            let index = self.block_with_room(object_type);
            self.objects.block_mut(index).skip_to_generation(generation);
        }
    }
}

/// Spawning and despawning.
impl World {
    /// The index of `T`, if an object of that type can be spawned now.
    #[inline]
    pub fn spawnable<T: Replicated>(&self) -> Result<usize, Error> {
        let is_live = || self.values::<T>().is_some_and(|values| values.iter().next().is_some());
        match T::DESCRIPTOR.is_singleton() && is_live() {
            true => Err(Error::DuplicateSingleton(T::DESCRIPTOR.name())),
            false => self.usable_type::<T>(),
        }
    }

    /// The same, whether or not the type is a singleton that has its object.
    #[inline]
    pub fn usable_type<T: Replicated>(&self) -> Result<usize, Error> {
        let object_type = self.schema.type_index::<T>()?;
        self.check_context(object_type)?;
        match self.objects.has_room(object_type) {
            true => Ok(object_type),
            false => Err(Error::TooManyObjects),
        }
    }

    #[inline]
    fn check_context(&self, object_type: usize) -> Result<(), Error> {
        let factory = &self.schema.types()[object_type].factory;
        let calls_back = self.schema.notifies_on_authority() || factory.survey.has_life_hooks;
        let missing = calls_back.then(|| factory.missing_context(&self.game)).flatten();
        missing.map_or(Ok(()), |context| Err(Error::MissingContext(context)))
    }

    pub fn spawn<T: Replicated>(&mut self, value: T) -> Result<Handle<T>, Error> {
        let index = self.block_with_room(self.spawnable::<T>()?);
        let id = self.objects.insert(index, value);
        if let Some(hertz) = T::descriptor().update_hz() {
            self.edit_update_rate(id, |rate| rate.update_hz = Some(hertz));
        }
        Ok(id.into())
    }

    fn block_with_room(&mut self, object_type: usize) -> usize {
        self.objects.block_with_room(object_type).unwrap_or_else(|| self.add_block(object_type))
    }

    fn add_block(&mut self, object_type: usize) -> usize {
        let index = self.objects.add_block(object_type);
        self.differ.add_block(index, self.objects.table(object_type));
        self.events.fit((index + 1) * BLOCK_SIZE);
        index
    }

    /// Makes a new object a life of a pooled object. Returns the place of its value.
    pub fn begin_life(&mut self, id: ObjectId, pool_slot: u32) -> usize {
        let block = self.objects.block_mut(id.block());
        block.begin_life(id.slot(), pool_slot);
        block.place(id.slot())
    }

    /// Publishes an object's unsent changes now, even if it is paused or waits for its turn.
    pub fn copy_final_state(&mut self, id: ObjectId) {
        self.diff().copy_final_state(id);
        self.motion.publish_final(&mut self.objects, id, self.tick, self.now);
    }

    /// Ends a live object that has no subobjects. Returns the type and place of its value, which
    /// the caller must take, drop or park.
    pub fn despawn(&mut self, id: ObjectId) -> (usize, usize) {
        debug_assert!(self.children(id).next().is_none(), "subobjects end before their parent");
        if self.is_published(id) {
            self.diff().copy_final_state(id);
            let object = self.event_object(id);
            self.events.push(match self.pool_slot_of(id) {
                Some(_) => ServerEvent::Released { object },
                None => ServerEvent::Despawned { object },
            });
        }
        self.motion.publish_final(&mut self.objects, id, self.tick, self.now);
        family::leave_parent(&mut self.objects, id);
        self.ownership.remove(&mut self.objects, id);
        let block = self.objects.schedule(id.block());
        block.despawn(id.slot());
        (block.object_type(), block.place(id.slot()))
    }

    /// Has a live object and its subobjects count as torn off, once they are despawned.
    pub fn mark_torn_off(&mut self, id: ObjectId) {
        for id in self.with_descendants(id) {
            self.objects.schedule(id.block()).torn_off |= id.bit();
        }
    }

    /// Frees the slots of despawned objects of which no connection has a copy.
    /// [`Self::compact_families`] must follow.
    pub fn free_slots(&mut self, index: usize, objects: u64) {
        for slot in ones(objects & self.block(index).in_family) {
            let id = self.block(index).id(index, slot);
            self.families.leave(&mut self.objects, id);
        }
        self.objects.free_slots(index, objects);
    }
}

/// Live values. A mutable borrow *touches* an object, so that the next tick compares it.
impl World {
    #[inline]
    pub fn get_mut<T: Replicated>(&mut self, id: ObjectId) -> Option<&mut T> {
        self.objects.borrow_value(id)
    }

    pub fn get_pair_mut<A: Replicated, B: Replicated>(
        &mut self,
        a: ObjectId,
        b: ObjectId,
    ) -> Option<(&mut A, &mut B)> {
        self.objects.borrow_pair(a, b)
    }

    pub fn values<T: Replicated>(&self) -> Option<&Values<T>> {
        self.table(self.schema.index_of(TypeId::of::<T>())?).values()
    }

    /// Touches every `T`.
    pub fn values_mut<T: Replicated>(&mut self) -> Option<&mut Values<T>> {
        let object_type = self.schema.index_of(TypeId::of::<T>())?;
        self.objects.touch_all(object_type);
        self.objects.table_mut(object_type).values_mut()
    }

    /// A live object's value, whatever its type. Call [`Self::mark_touched`] after writing to it.
    pub fn live(&mut self, id: ObjectId) -> Live<'_> {
        let block = self.block(id.block());
        self.live_at(block.object_type(), block.place(id.slot()))
    }

    pub fn live_at(&mut self, object_type: usize, place: usize) -> Live<'_> {
        self.differ.live(self.objects.table_mut(object_type), place)
    }

    pub fn mark_touched(&mut self, id: ObjectId) {
        self.objects.schedule(id.block()).touch(id.bit());
    }

    /// A type's values, for reaching those of ended or parked objects. No object is touched.
    pub fn typed_values<T: Replicated>(&mut self, object_type: usize) -> &mut Values<T> {
        self.objects.table_mut(object_type).values_mut().expect("a table holds its own type")
    }

    /// The same, whatever the type.
    pub fn store_mut(&mut self, object_type: usize) -> &mut dyn Store {
        &mut *self.objects.table_mut(object_type).store
    }

    /// Runs a pooled value's `acquired` or `released` hook.
    pub fn run_life_hook(
        &mut self,
        stage: Stage<'_>,
        object: ObjectId,
        (object_type, place): (usize, usize),
    ) {
        let (table, tick) = (self.objects.table_mut(object_type), self.tick + 1);
        if table.survey.has_life_hooks {
            let first_sight = matches!(stage, Stage::Acquired);
            let trigger = Trigger { object, role: Role::Authority, tick, first_sight };
            table.store.notify(place, stage, trigger, &mut self.game);
        }
    }
}

/// When changes are published. Each method takes a live object, and covers its subobjects too.
impl World {
    pub fn set_copy_mode(&mut self, root: ObjectId, mode: CopyMode) {
        for id in self.with_descendants(root) {
            self.objects.schedule(id.block()).set_copy_mode(id.slot(), mode);
            motion::announce_rate(&mut self.objects, id);
        }
    }

    pub fn request_copy(&mut self, root: ObjectId) {
        for id in self.with_descendants(root) {
            self.sweep_block(id.block(), id.bit());
            self.objects.schedule(id.block()).copy_requested |= id.bit();
        }
    }

    pub fn set_paused(&mut self, root: ObjectId, paused: bool) {
        for id in self.with_descendants(root) {
            self.objects.schedule(id.block()).set_paused(id.slot(), paused);
        }
    }

    /// If `edit` changes the rate, the object's turns are counted afresh from now.
    pub fn edit_update_rate(&mut self, root: ObjectId, edit: impl FnOnce(&mut UpdateRate)) {
        let block = self.block(root.block());
        let before = block.details(root.slot()).update_rate.unwrap_or_default();
        let mut rate = before;
        edit(&mut rate);
        if rate == before {
            return;
        }
        let is_limited = rate.update_hz.is_some() || rate.cadence.is_some();
        let rate = is_limited.then_some(rate.starting_at(self.now));
        let skips_wait = block.skips_wait & root.bit() != 0;
        for id in self.with_descendants(root) {
            if skips_wait {
                self.objects.schedule(id.block()).skips_wait |= id.bit();
            }
            self.objects.block_mut(id.block()).set_update_rate(id.slot(), rate);
            motion::announce_rate(&mut self.objects, id);
        }
    }

    /// Lets changes go out in the next tick, whatever the update rate.
    pub fn skip_wait(&mut self, root: ObjectId) {
        let block = self.objects.schedule(root.block());
        if (block.skips_wait | !block.rate_limited) & root.bit() != 0 {
            // No subobject is waiting. If the root is given a rate later in this tick,
            // `edit_update_rate` passes the mark on to the subobjects.
            block.skips_wait |= root.bit();
            return;
        }
        for id in self.with_descendants(root) {
            self.objects.schedule(id.block()).skips_wait |= id.bit();
        }
    }
}

/// Subobjects and families.
impl World {
    /// The members of an object's family in order of spawn, or none if the object travels alone.
    #[inline]
    pub fn family_of(&self, id: ObjectId) -> &[ObjectId] {
        self.families.members(&self.objects, id)
    }

    /// Makes a new object a subobject, with the settings of its root.
    pub fn adopt(&mut self, parent: ObjectId, child: ObjectId) {
        let (root, owner) = (self.root_of(parent), self.access(parent).owner);
        let inherited = self.block(root.block()).inheritance(root.slot());
        let block = self.objects.block_mut(child.block());
        block.inherit(child.slot(), inherited);
        block.set_parent(child.slot(), parent, root);
        motion::announce_rate(&mut self.objects, child);
        self.families.add_child(&mut self.objects, parent, child);
        self.ownership.pass_down(&mut self.objects, child, owner);
        self.ownership.pass_team_down(&mut self.objects, child);
    }

    /// Has `newcomer` delivered with `member`, and after it.
    pub fn join_family(&mut self, member: ObjectId, newcomer: ObjectId) {
        self.families.join(&mut self.objects, member, newcomer);
    }

    /// Removes from their families the members whose slots have been freed.
    pub fn compact_families(&mut self) {
        self.families.compact(&mut self.objects);
    }

    /// Sets a live subobject's [`InitialOnly`] state from its own condition and its parent's state.
    pub fn update_initial_only(&mut self, id: ObjectId, condition: Option<Condition>) {
        self.families.update_initial_only(&mut self.objects, id, condition);
    }

    /// Takes the changes of initial-only subobjects out of [`Self::changes`].
    #[inline]
    pub fn withhold_initial_only_changes(&mut self) {
        if self.families.has_had_initial_only {
            self.differ.withhold_initial_only_changes(&self.objects);
        }
    }
}

/// Ownership and access.
impl World {
    pub fn set_owner(&mut self, id: ObjectId, owner: Owner) -> Result<(), Error> {
        self.ownership.set_owner(&mut self.objects, id, owner)
    }

    /// Puts a connection or a live root on a team, with all that it owns and that has no team itself.
    pub fn set_team(&mut self, member: Owner, team: Option<u64>) {
        self.ownership.set_team(&mut self.objects, member, team);
    }

    pub fn team_of(&self, member: Owner) -> Option<u64> {
        self.ownership.team_of(&self.objects, member)
    }

    /// The roots that an object owns directly.
    pub fn owned_directly(&self, owner: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.ownership.roots_of(Owner::Object(owner))
    }

    /// Every object that a connection owns, directly or not.
    pub fn owned_by(&self, connection: ConnectionId) -> Vec<ObjectId> {
        self.ownership.with_owned(self, self.ownership.roots_of(Owner::Connection(connection)))
    }

    /// An object, and every object that it owns, directly or not.
    pub fn with_owned(&self, id: ObjectId) -> Vec<ObjectId> {
        self.ownership.with_owned(self, [id])
    }

    /// Leaves a connection's objects without an owner, and returns them.
    pub fn remove_connection(&mut self, connection: ConnectionId) -> Vec<ObjectId> {
        let owned = self.owned_by(connection);
        owned.iter().for_each(|&id| self.report_owner_left(id, connection));
        self.ownership.disown_all(&mut self.objects, Owner::Connection(connection));
        self.set_team(Owner::Connection(connection), None);
        owned
    }

    /// A subobject gets no event, since it ends with its root.
    pub fn report_owner_left(&mut self, id: ObjectId, connection: ConnectionId) {
        if self.parent_of(id).is_none() {
            let object = self.event_object(id);
            self.events.push(ServerEvent::OwnerLeft { object, connection });
        }
    }

    /// Sets the tick from which a live object's owner writes it. With 0, the server writes it.
    pub fn delegate(&mut self, id: ObjectId, tick: u64) {
        if self.access(id).delegated_at != tick {
            self.edit_access(id).expect("the object is live").delegated_at = tick;
        }
    }

    /// An object's access, to be changed. Connections learn of the change in the next tick.
    pub fn edit_access(&mut self, id: ObjectId) -> Result<&mut Access, Error> {
        self.objects.log_access_edit(id)
    }

    /// Takes one object whose access has been edited, with the access that it had before.
    pub fn pop_access_edit(&mut self) -> Option<(ObjectId, Access)> {
        self.objects.take_access_edit()
    }

    /// Records that one connection's view of an object has gone from `old` to `new`. Returns true
    /// if the object must be sent to that connection afresh.
    pub fn note_access_change(
        &mut self,
        block: usize,
        slot: usize,
        [old, new]: [(&Access, Audience); 2],
    ) -> bool {
        let (block, storage) = self.objects.block_and_storage_mut(block);
        let layout = &*storage.table.layout;
        let role = |(access, audience): (&Access, Audience)| {
            (audience.is_owner(), access.is_autonomous(audience), access.writer_since(audience))
        };
        let mut differs = role(old) != role(new);
        differs |= layout.is_smoothed && old.0.marks() != new.0.marks();
        for (conditional, &property) in layout.conditional.iter().enumerate() {
            let [was, is] =
                [old, new].map(|(access, audience)| access.permits(layout, property, audience));
            differs |= was != is;
            if is && !was {
                storage.stamps.set_permitted(block.place(slot), conditional, self.tick);
            }
        }
        if old.0.initial_only.applies_to(old.1) && !new.0.initial_only.applies_to(new.1) {
            block.details_mut(slot).initial_only_ended_at = self.tick;
            differs = true;
        }
        differs
    }

    /// Records that a connection was a replay or no stranger in the first tick of a life. Connections
    /// must come in order.
    pub fn note_spawn_audience(
        &mut self,
        block: usize,
        slot: usize,
        connection: usize,
        audience: Audience,
    ) {
        let state = self.objects.block_mut(block).details_mut(slot).spawn_state.as_mut();
        state.expect("a life keeps its spawn state").audiences.push((connection, audience));
    }
}

/// Motion.
impl World {
    #[inline]
    pub fn has_smoothed_types(&self) -> bool {
        self.motion.has_smoothed_types
    }

    /// What a client is told of the server's clock at `now`.
    pub fn read_clock(&self, now: Duration) -> Reading {
        Reading::new(now, self.motion.meter.length())
    }

    /// Says that the next values to be published of a live object are a teleport.
    pub fn note_jump(&mut self, id: ObjectId) {
        self.motion.note_jump(id);
    }

    /// Says that the next values to be published of a live object were written by a client.
    pub fn note_write(&mut self, id: ObjectId, write: TimedWrite) {
        self.motion.note_write(id, write);
    }

    /// Attaches those notes to the values that [`Self::advance`] has just published.
    #[inline]
    pub fn publish_motion(&mut self) {
        self.motion.publish(&mut self.objects, self.tick, self.now);
    }

    /// When a client wrote the values of an object's shadow, unless the server has moved it since.
    pub fn timing(&self, block: usize, slot: usize) -> Option<Timing> {
        motion::timing(&self.objects, block, slot, self.tick)
    }
}

/// The game's events and tags.
impl World {
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        let mut event = self.events.pop()?;
        if self.has_outdated_tags {
            event.refresh_tag(|id| self.details(id).ok()?.tag);
            self.has_outdated_tags = !self.events.is_empty();
        }
        Some(event)
    }

    pub fn set_tag(&mut self, id: ObjectId, tag: u64) -> Result<(), Error> {
        self.block_of(id)?;
        self.objects.details_mut(id).tag = Some(tag);
        self.has_outdated_tags = !self.events.is_empty();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use replicate_derive::Replicated;

    use super::*;

    #[derive(Default, Replicated)]
    #[rep(crate = crate)]
    pub(super) struct Counter {
        pub value: u32,
    }

    pub(super) fn world() -> World {
        World::new(Schema::builder().register::<Counter>().build().unwrap())
    }

    pub(super) fn spawn(world: &mut World) -> ObjectId {
        world.spawn(Counter::default()).unwrap().id()
    }

    /// Despawns an object and frees its slot.
    pub(super) fn remove(world: &mut World, id: ObjectId) {
        let (object_type, place) = world.despawn(id);
        world.store_mut(object_type).drop_value(place);
        world.free_slots(id.block(), id.bit());
        world.compact_families();
    }
}
