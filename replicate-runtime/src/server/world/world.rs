//! Where the server's objects live, from their spawn until their slots are reused.

use std::any::{Any, TypeId};
use std::time::Duration;

use super::access::{Access, Audience};
use super::birth::SpareBirths;
use super::block::{Block, BlockChanges};
use super::details::Details;
use super::family::Families;
use super::listed::Listed;
use super::motion::Motion;
use super::ownership::Ownership;
use super::shadow::Differ;
use super::stamps::Stamps;
use crate::base::error::Error;
use crate::base::id::{BLOCK_SIZE, ConnectionId, Handle, MAX_BLOCKS, ObjectId};
use crate::base::mask::{assign, ones};
use crate::base::prefetch::{Address, Trail, prefetch};
use crate::event::{ChangeTicket, EventObject, EventQueue, Queued, ServerEvent, Warning};
use crate::model::declare::{CopyMode, Replicated};
use crate::model::handler::{GameValues, Role, Stage, Trigger};
use crate::model::row::RowId;
use crate::model::rpc::Callee;
use crate::model::value::Names;
use crate::protocol::wire::SpawnOrigin;
use crate::schema::Schema;
use crate::store::{Table, Values};

/// The objects of one type.
pub(crate) struct TypeStorage {
    pub(super) table: Table,
    pub(super) stamps: Stamps,
    blocks: Vec<usize>,
    blocks_with_room: Vec<usize>,
}

impl TypeStorage {
    #[inline]
    pub fn table(&self) -> &Table {
        &self.table
    }

    #[inline]
    pub fn stamps(&self) -> &Stamps {
        &self.stamps
    }
}

pub(crate) struct World {
    pub(super) schema: Schema,
    pub(super) storages: Vec<TypeStorage>,
    pub(super) blocks: Vec<Block>,
    /// The last tick that was sent. What the game does now belongs to the next.
    pub(super) tick: u64,
    /// Its time.
    pub(super) now: Duration,
    pub(super) game: GameValues,
    pub(super) events: EventQueue<ServerEvent>,
    pub(super) ownership: Ownership,
    pub(super) families: Families,
    pub(super) spare_births: SpareBirths,
    pub(super) differ: Differ,
    pub(super) motion: Motion,
    pub(super) listed: Listed,
    /// The values that the game borrows mutably. It tends to go through the same ones in each tick.
    pub(super) borrowed: Trail<2>,
    /// The blocks whose shadows changed in the last tick, in order.
    pub(super) news: Vec<(usize, BlockChanges)>,
    /// The positions of the objects that may have moved in the last tick.
    pub(super) positions: Vec<(ObjectId, Point)>,
    /// The objects whose access has been edited since the last tick, with what it was then.
    pub(super) access_edits: Vec<(ObjectId, Access)>,
}

impl World {
    pub fn new(schema: Schema) -> Self {
        let mut differ = Differ::new(&schema);
        let storages = schema.new_tables(&mut differ.capture).map(|table| TypeStorage {
            stamps: Stamps::new(&table.layout),
            table,
            blocks: Vec::new(),
            blocks_with_room: Vec::new(),
        });
        Self {
            storages: storages.collect(),
            motion: Motion::new(&schema),
            schema,
            blocks: Vec::new(),
            tick: 0,
            now: Duration::ZERO,
            positions: Vec::new(),
            game: GameValues::default(),
            events: EventQueue::default(),
            ownership: Ownership::default(),
            families: Families::default(),
            spare_births: SpareBirths::default(),
            differ,
            listed: Listed::default(),
            borrowed: Trail::default(),
            news: Vec::new(),
            access_edits: Vec::new(),
        }
    }

    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The last tick that was sent.
    #[inline]
    pub fn tick(&self) -> u64 {
        self.tick
    }

    #[inline]
    pub fn block(&self, index: usize) -> &Block {
        &self.blocks[index]
    }

    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    #[inline]
    pub fn storage(&self, object_type: usize) -> &TypeStorage {
        &self.storages[object_type]
    }

    #[inline]
    pub fn table(&self, object_type: usize) -> &Table {
        &self.storages[object_type].table
    }

    #[inline]
    pub fn type_of(&self, id: ObjectId) -> usize {
        self.blocks[id.block()].object_type
    }

    #[inline]
    pub fn access(&self, id: ObjectId) -> &Access {
        &self.blocks[id.block()].details[id.slot()].access
    }

    /// The blocks whose shadows changed in the last tick, in order.
    #[inline]
    pub fn changes(&self) -> &[(usize, BlockChanges)] {
        &self.news
    }

    #[inline]
    pub fn positions(&self) -> &[(ObjectId, Point)] {
        &self.positions
    }

    pub fn events(&self) -> &EventQueue<ServerEvent> {
        &self.events
    }

    pub fn events_mut(&mut self) -> &mut EventQueue<ServerEvent> {
        &mut self.events
    }

    pub fn push_event(&mut self, event: ServerEvent) {
        self.events.push(event);
    }

    pub fn warn(&mut self, warning: Warning) {
        self.events.warn(warning);
    }

    pub fn set_context<C: Any + Send + Sync>(&mut self, value: C) {
        self.game.set(value);
    }

    pub fn context<C: Any>(&self) -> Option<&C> {
        self.game.get()
    }

    pub fn context_mut<C: Any>(&mut self) -> Option<&mut C> {
        self.game.get_mut()
    }

    pub fn set_tag(&mut self, id: ObjectId, tag: u64) -> Result<(), Error> {
        self.details_mut(id)?.tag = Some(tag);
        Ok(())
    }

    /// A type's values, for taking out or parking those of ended objects. No object is touched.
    pub fn typed_values<T: Replicated>(&mut self, object_type: usize) -> &mut Values<T> {
        self.storages[object_type].table.values_mut().expect("a type storage holds its own type")
    }

    pub fn drop_value(&mut self, object_type: usize, place: usize) {
        self.storages[object_type].table.store.drop_value(place);
    }

    pub fn park_value(&mut self, object_type: usize, place: usize, pool_slot: u32) {
        self.storages[object_type].table.store.park(place, pool_slot);
    }

    /// Makes a new object a life of a pooled object. Returns the place of its value.
    pub fn begin_life(&mut self, id: ObjectId, pool_slot: u32) -> usize {
        let block = &mut self.blocks[id.block()];
        block.details[id.slot()].origin = SpawnOrigin::PoolSlot(pool_slot);
        block.lives |= id.bit();
        block.place(id.slot())
    }

    pub fn run_life_hook(
        &mut self,
        stage: Stage<'_>,
        object: ObjectId,
        (object_type, place): (usize, usize),
    ) {
        let (table, tick) = (&mut self.storages[object_type].table, self.tick + 1);
        if table.survey.has_life_hooks {
            let first_sight = matches!(stage, Stage::Acquired);
            let trigger = Trigger { object, role: Role::Authority, tick, first_sight };
            table.store.notify(place, stage, trigger, &mut self.game);
        }
    }

    /// Records that a connection was the owner or a replay when a life began.
    pub fn note_spawn_audience(
        &mut self,
        block: usize,
        slot: usize,
        connection: usize,
        audience: Audience,
    ) {
        let state = self.blocks[block].details[slot].spawn_state.as_mut();
        state.expect("a life keeps its spawn state").note_witness(connection, audience);
    }

    /// Stamps the properties that a connection may now see and could not before. Returns true if
    /// the object must be sent to that connection afresh.
    pub fn note_access_change(
        &mut self,
        block: usize,
        slot: usize,
        [old, new]: [(&Access, Audience); 2],
    ) -> bool {
        let block = &mut self.blocks[block];
        let storage = &mut self.storages[block.object_type];
        let role = |(access, audience): (&Access, Audience)| {
            (audience.owner, access.is_autonomous(audience), access.writer_since(audience))
        };
        let mut differs = role(old) != role(new);
        differs |= storage.table.layout.is_smoothed && old.0.marks() != new.0.marks();
        for (place, &property) in storage.table.layout.conditional.iter().enumerate() {
            let [was, is] = [old, new].map(|(access, audience)| {
                access.permits(&storage.table.layout, property, audience)
            });
            differs |= was != is;
            if is && !was {
                storage.stamps.set_permitted(block.place(slot), place, self.tick);
            }
        }
        if old.0.initial_only.applies_to(old.1) && !new.0.initial_only.applies_to(new.1) {
            block.details[slot].initial_only_ended_at = self.tick;
            differs = true;
        }
        differs
    }

    pub fn names(&self) -> &Names {
        &self.differ.capture.vocabulary.names
    }

    /// Whether the next tick has anything to compare or announce.
    pub fn has_work(&self) -> bool {
        let busy = |block: &Block| block.due() != 0 || !block.news.is_empty();
        !self.access_edits.is_empty() || self.listed.iter().any(|block| busy(&self.blocks[block]))
    }

    /// The block of a live object.
    #[inline]
    pub fn block_of(&self, id: ObjectId) -> Result<&Block, Error> {
        let holds =
            |block: &&Block| block.live & id.bit() != 0 && block.id(id.block(), id.slot()) == id;
        self.blocks.get(id.block()).filter(holds).ok_or(Error::NoSuchObject(id))
    }

    pub fn details(&self, id: ObjectId) -> Result<&Details, Error> {
        Ok(&self.block_of(id)?.details[id.slot()])
    }

    pub(super) fn details_mut(&mut self, id: ObjectId) -> Result<&mut Details, Error> {
        self.block_of(id)?;
        Ok(&mut self.blocks[id.block()].details[id.slot()])
    }

    pub fn table_of(&self, id: ObjectId) -> Result<&Table, Error> {
        Ok(&self.storages[self.block_of(id)?.object_type].table)
    }

    /// Prefetches what judging an object reads.
    #[inline]
    pub fn prefetch(&self, id: ObjectId) {
        let block = &self.blocks[id.block()];
        prefetch(&block.slots[id.slot()]);
        self.storages[block.object_type].table.store.prefetch(block.place(id.slot()));
    }

    #[inline]
    pub fn prefetch_shadow(&self, block: usize, slot: usize) {
        let block = &self.blocks[block];
        self.storages[block.object_type].table.history.prefetch(block.slots[slot].shadow);
    }

    pub fn live_objects(&self) -> impl Iterator<Item = ObjectId> {
        let blocks = self.blocks.iter().enumerate();
        blocks.flat_map(|(index, block)| ones(block.live).map(move |slot| block.id(index, slot)))
    }

    /// The value of a live object's `position` field, if it has one.
    pub fn live_position(&self, id: ObjectId) -> Option<Point> {
        let (object_type, place) = self.locate(id)?;
        self.storages[object_type].table.store.position(place)
    }

    pub fn event_object(&self, id: ObjectId) -> EventObject {
        let block = &self.blocks[id.block()];
        let object_type = self.storages[block.object_type].table.object_type;
        EventObject { id, object_type, tag: block.details[id.slot()].tag }
    }

    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        let mut event = self.events.pop()?;
        event.refresh_tag(|id| self.details(id).ok()?.tag);
        Some(event)
    }

    /// Has the next tick look at a block.
    #[inline]
    pub(super) fn list(&mut self, index: usize) -> &mut Block {
        self.listed.insert(index);
        &mut self.blocks[index]
    }

    /// The type and place of a live object.
    #[inline]
    fn locate(&self, id: ObjectId) -> Option<(usize, usize)> {
        let block = self.block_of(id).ok()?;
        Some((block.object_type, block.place(id.slot())))
    }

    /// As `locate`, for an object that is about to be borrowed mutably.
    #[inline]
    fn touch(&mut self, id: ObjectId) -> Option<(usize, usize)> {
        let found = self.locate(id)?;
        self.list(id.block()).touched |= id.bit();
        Some(found)
    }

    #[inline]
    pub fn get<T: Replicated>(&self, id: ObjectId) -> Option<&T> {
        let block = self.blocks.get(id.block())?;
        self.storages[block.object_type].table.values()?.find(block.place(id.slot()), id)
    }

    #[inline]
    pub fn get_mut<T: Replicated>(&mut self, id: ObjectId) -> Option<&mut T> {
        self.borrowed.take_step();
        let block = self.blocks.get_mut(id.block())?;
        let values = self.storages[block.object_type].table.values_mut()?;
        let entry = values.entry_mut(block.place(id.slot()), id)?;
        self.borrowed.note(Address::ends_of(entry));
        block.touched |= id.bit();
        self.listed.insert(id.block());
        Some(&mut entry.1)
    }

    /// Touches a live object, for a call on it.
    pub fn callee(
        &mut self,
        id: ObjectId,
        caller: ConnectionId,
    ) -> Option<(EventObject, Callee<'_>)> {
        let ((object_type, place), object) = (self.touch(id)?, self.event_object(id));
        let value = self.storages[object_type].table.store.value_mut(place);
        let game = &mut self.game;
        let caller = Some(caller);
        Some((object, Callee { object: id, caller, value, game, missing_context: None }))
    }

    pub fn get_pair_mut<A: Replicated, B: Replicated>(
        &mut self,
        a: ObjectId,
        b: ObjectId,
    ) -> Option<(&mut A, &mut B)> {
        let ((a_type, a_place), (b_type, b_place)) = (self.touch(a)?, self.touch(b)?);
        if a_type == b_type {
            let values = self.storages[a_type].table.values_mut::<A>()?;
            let [a, b] = values.get_two_mut([a_place, b_place])?;
            return Some((a, (b as &mut dyn Any).downcast_mut()?));
        }
        let [a, b] = self.storages.get_disjoint_mut([a_type, b_type]).ok()?;
        Some((a.table.values_mut()?.get_mut(a_place)?, b.table.values_mut()?.get_mut(b_place)?))
    }

    pub fn values<T: Replicated>(&self) -> Option<&Values<T>> {
        self.storages[self.schema.index_of(TypeId::of::<T>())?].table.values()
    }

    /// Touches every `T`.
    pub fn values_mut<T: Replicated>(&mut self) -> Option<&mut Values<T>> {
        let object_type = self.schema.index_of(TypeId::of::<T>())?;
        for position in 0..self.storages[object_type].blocks.len() {
            let block = self.list(self.storages[object_type].blocks[position]);
            block.touched |= block.live;
        }
        self.storages[object_type].table.values_mut()
    }

    /// The index of a type whose objects can be spawned now.
    #[inline]
    pub fn spawnable<T: Replicated>(&self) -> Result<usize, Error> {
        let object_type = self.schema.type_index::<T>()?;
        let factory = &self.schema.types()[object_type].factory;
        let calls_back = self.schema.notifies_on_authority() || factory.survey.has_life_hooks;
        if calls_back && let Some(context) = factory.missing_context(&self.game) {
            return Err(Error::MissingContext(context));
        }
        match self.storages[object_type].blocks_with_room.is_empty()
            && self.blocks.len() == MAX_BLOCKS
        {
            true => Err(Error::TooManyObjects),
            false => Ok(object_type),
        }
    }

    pub fn spawn<T: Replicated>(&mut self, value: T) -> Result<Handle<T>, Error> {
        let object_type = self.spawnable::<T>()?;
        let index = self.block_with_room(object_type);
        let block = self.list(index);
        let slot = block.free.trailing_zeros() as usize;
        block.slots[slot].generation += 1;
        let (id, place) = (block.id(index, slot), block.place(slot));
        block.free &= !id.bit();
        block.live |= id.bit();
        assign(&mut block.manual, id.bit(), T::descriptor().copy_mode() == CopyMode::Manual);
        let full = block.free == 0;
        let storage = &mut self.storages[object_type];
        if full {
            storage.blocks_with_room.pop();
        }
        let values = storage.table.values_mut().expect("a type storage holds its own type");
        values.insert(place, id, value);
        if let Some(hertz) = T::descriptor().update_hz() {
            self.edit_update_rate(id, |pace| pace.update_hz = Some(hertz));
        }
        Ok(id.into())
    }

    fn block_with_room(&mut self, object_type: usize) -> usize {
        let (storage, index) = (&mut self.storages[object_type], self.blocks.len());
        if let Some(&block) = storage.blocks_with_room.last() {
            return block;
        }
        self.blocks.push(Block::new(object_type, storage.blocks.len() * BLOCK_SIZE));
        storage.blocks.push(index);
        storage.blocks_with_room.push(index);
        storage.stamps.add_block();
        if !storage.table.layout.swept.is_empty() {
            self.differ.sweep.blocks.push(index);
        }
        self.listed.fit(self.blocks.len());
        self.events.fit(self.blocks.len() * BLOCK_SIZE);
        index
    }

    /// Acts as if the world had run until `tick`, and each slot had had `generation` objects.
    pub fn skip_to(&mut self, tick: u64, generation: u32) {
        self.tick = tick;
        for object_type in 0..self.storages.len() {
            let index = self.block_with_room(object_type);
            self.blocks[index].slots.iter_mut().for_each(|slot| slot.generation = generation);
        }
    }

    /// Ends a live object that has no subobjects. Returns the type and place of its value, which
    /// is to be taken out.
    pub fn despawn(&mut self, id: ObjectId) -> (usize, usize) {
        if self.is_published(id) {
            self.copy_final_state(id);
            let object = self.event_object(id);
            self.events.push(match self.pool_slot_of(id) {
                Some(_) => ServerEvent::Released { object },
                None => ServerEvent::Despawned { object },
            });
        }
        self.publish_final_motion(id);
        self.leave_parent(id);
        self.leave_ownership(id);
        let block = self.list(id.block());
        for set in [&mut block.live, &mut block.published, &mut block.touched, &mut block.paused] {
            *set &= !id.bit();
        }
        block.copy_requested &= !id.bit();
        block.paced &= !id.bit();
        block.news.despawned |= id.bit();
        (block.object_type, block.place(id.slot()))
    }

    pub fn is_published(&self, id: ObjectId) -> bool {
        self.blocks[id.block()].published & id.bit() != 0
    }

    /// Which of its type's pooled objects this is a life of.
    #[inline]
    pub fn pool_slot_of(&self, id: ObjectId) -> Option<u32> {
        match self.blocks[id.block()].details[id.slot()].origin {
            SpawnOrigin::PoolSlot(pool_slot) => Some(pool_slot),
            SpawnOrigin::None | SpawnOrigin::Parent(_) => None,
        }
    }

    /// Whether an object, live or despawned, still has its slot.
    pub fn has_slot(&self, id: ObjectId) -> bool {
        let holds = |block: &Block| {
            (block.free | block.retired) & id.bit() == 0 && block.id(id.block(), id.slot()) == id
        };
        self.blocks.get(id.block()).is_some_and(holds)
    }

    /// Frees the slots of despawned objects of which no connection has a copy.
    pub fn free_slots(&mut self, index: usize, objects: u64) {
        for slot in ones(objects & self.blocks[index].in_family) {
            self.leave_family(self.blocks[index].id(index, slot));
        }
        let block = &mut self.blocks[index];
        let storage = &mut self.storages[block.object_type];
        let was_full = block.free == 0;
        block.owned &= !objects;
        block.lives &= !objects;
        for slot in ones(objects) {
            let shadow = std::mem::replace(&mut block.slots[slot].shadow, RowId::DEFAULTS);
            storage.table.history.discard(shadow);
            storage.stamps.clear(block.place(slot));
            storage.table.mirrors.reset(&storage.table.layout, block.place(slot));
            if let Some(birth) = block.details.take(slot).spawn_state {
                storage.table.history.discard(birth.row);
                self.spare_births.put(birth);
            }
            block.slots[slot].ticket = ChangeTicket::default();
            match block.slots[slot].generation {
                u32::MAX => block.retired |= 1 << slot,
                _ => block.free |= 1 << slot,
            }
        }
        if was_full && block.free != 0 {
            storage.blocks_with_room.push(index);
        }
    }

    /// An object's access, to be changed. Connections learn of it in the next tick.
    pub fn edit_access(&mut self, id: ObjectId) -> Result<&mut Access, Error> {
        self.block_of(id)?;
        let block = &mut self.blocks[id.block()];
        let access = &mut block.details[id.slot()].access;
        if block.access_edited & id.bit() == 0 {
            block.access_edited |= id.bit();
            block.owned |= id.bit();
            self.access_edits.push((id, access.clone()));
        }
        Ok(access)
    }

    /// One object whose access was edited before this tick, and what it was.
    pub fn pop_access_edit(&mut self) -> Option<(ObjectId, Access)> {
        let (id, before) = self.access_edits.pop()?;
        self.blocks[id.block()].access_edited &= !id.bit();
        Some((id, before))
    }
}

pub(crate) type Point = [f64; 3];
