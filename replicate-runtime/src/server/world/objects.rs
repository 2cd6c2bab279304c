//! Where the server's objects live, from their spawn until their slots are reused.

use std::any::Any;

use smallvec::SmallVec;

use super::Point;
use super::access::{Access, InitialOnly};
use super::block::{Block, Details, Relatives};
use super::family::Children;
use super::ownership::Owner;
use super::spawn_state::SpawnStatePool;
use super::stamps::Stamps;
use crate::base::error::Error;
use crate::base::id::{BLOCK_SIZE, ConnectionId, MAX_BLOCKS, ObjectId};
use crate::base::limits::{MAX_DEPTH, MAX_SUBOBJECTS};
use crate::base::mask::ones;
use crate::base::prefetch::{Address, Trail};
use crate::event::EventObject;
use crate::model::declare::Replicated;
use crate::protocol::wire::SpawnOrigin;
use crate::store::{Image, Table};

/// What the server keeps of one type. An object's data is at its [place](Block::place).
pub(crate) struct TypeStorage {
    pub(super) table: Table,
    pub(super) stamps: Stamps,
    blocks: Vec<usize>,
    /// Those of `blocks` that have a free slot. The last is filled first.
    blocks_with_room: Vec<usize>,
    /// For a singleton, the generation of its last object.
    last_generation: u32,
}

impl TypeStorage {
    #[inline]
    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn blocks(&self) -> &[usize] {
        &self.blocks
    }

    #[inline]
    pub fn stamps(&self) -> &Stamps {
        &self.stamps
    }
}

/// Every object's slot, value and shadow.
///
/// A method that returns a `Result` or says "live" checks the id. The others trust that the object
/// still [has its slot](Self::has_slot).
pub(crate) struct Objects {
    storages: Vec<TypeStorage>,
    /// Blocks are never removed, so an index stays valid.
    blocks: Vec<Block>,
    /// The blocks that the next tick must look at.
    scheduled: BlockSet,
    /// The objects whose access has been edited since the last tick, with what it was then.
    access_edits: Vec<(ObjectId, Access)>,
    spawn_states: SpawnStatePool,
    /// Prefetches the values that the game borrows, which tend to be the same in each tick.
    borrowed: Trail<2>,
}

/// Queries.
impl Objects {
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

    /// The block of a live object.
    #[inline]
    pub fn block_of(&self, id: ObjectId) -> Result<&Block, Error> {
        let holds =
            |block: &&Block| block.live & id.bit() != 0 && block.id(id.block(), id.slot()) == id;
        self.blocks.get(id.block()).filter(holds).ok_or(Error::NoSuchObject(id))
    }

    pub fn details(&self, id: ObjectId) -> Result<&Details, Error> {
        Ok(self.block_of(id)?.details(id.slot()))
    }

    pub fn table_of(&self, id: ObjectId) -> Result<&Table, Error> {
        Ok(self.table(self.block_of(id)?.object_type()))
    }

    /// Whether an object, live or despawned, still has its slot.
    pub fn has_slot(&self, id: ObjectId) -> bool {
        let holds = |block: &Block| {
            block.occupied() & id.bit() != 0 && block.id(id.block(), id.slot()) == id
        };
        self.blocks.get(id.block()).is_some_and(holds)
    }

    #[inline]
    pub fn get<T: Replicated>(&self, id: ObjectId) -> Option<&T> {
        let block = self.blocks.get(id.block())?;
        self.table(block.object_type()).values()?.find(block.place(id.slot()), id)
    }

    pub fn live_objects(&self) -> impl Iterator<Item = ObjectId> {
        let blocks = self.blocks.iter().enumerate();
        blocks.flat_map(|(index, block)| block.ids(index, block.live))
    }

    /// The live objects that have been spawned since the last tick.
    pub fn unpublished(&self) -> impl Iterator<Item = ObjectId> {
        let blocks = self.scheduled.iter().map(|index| (index, &self.blocks[index]));
        blocks.flat_map(|(index, block)| block.ids(index, block.unpublished()))
    }

    /// The live objects that clients can write, and that have been touched since the last tick. It
    /// may give some that were touched earlier.
    pub fn touched_writable(&self) -> impl Iterator<Item = ObjectId> {
        let blocks = self.scheduled.iter().map(|index| (index, &self.blocks[index]));
        blocks
            .filter(|(_, block)| self.table(block.object_type()).descriptor.transfer().is_some())
            .flat_map(|(index, block)| block.ids(index, block.live & block.touched))
    }

    /// Whether the next tick has anything to compare or announce.
    pub fn has_work(&self) -> bool {
        !self.access_edits.is_empty()
            || self.scheduled.iter().any(|index| self.blocks[index].has_work())
    }

    #[inline]
    pub fn type_of(&self, id: ObjectId) -> usize {
        self.blocks[id.block()].object_type()
    }

    #[inline]
    pub(super) fn slot_details(&self, id: ObjectId) -> &Details {
        self.blocks[id.block()].details(id.slot())
    }

    #[inline]
    pub(super) fn relatives(&self, id: ObjectId) -> &Relatives {
        self.blocks[id.block()].relatives(id.slot())
    }

    #[inline]
    pub fn access(&self, id: ObjectId) -> &Access {
        &self.slot_details(id).access
    }

    pub fn initial_only_of(&self, id: ObjectId) -> InitialOnly {
        self.access(id).initial_only
    }

    pub fn event_object(&self, id: ObjectId) -> EventObject {
        let object_type = self.table(self.type_of(id)).object_type;
        EventObject { id, object_type, tag: self.slot_details(id).tag }
    }

    /// The value of a live object's `position` field, if it has one.
    pub fn live_position(&self, id: ObjectId) -> Option<Point> {
        let (object_type, place) = self.locate(id)?;
        self.table(object_type).store.position(place)
    }

    /// An object's shadow, without its fast arrays.
    pub fn shadow_image(&self, id: ObjectId) -> Image {
        Image::new(self.table(self.type_of(id)), self.blocks[id.block()].shadow(id.slot()))
    }

    pub fn is_smoothed(&self, id: ObjectId) -> bool {
        self.table(self.type_of(id)).layout.is_smoothed
    }

    pub fn is_published(&self, id: ObjectId) -> bool {
        self.blocks[id.block()].published & id.bit() != 0
    }

    pub fn is_touched(&self, id: ObjectId) -> bool {
        self.blocks[id.block()].touched & id.bit() != 0
    }

    pub fn is_paused(&self, id: ObjectId) -> bool {
        self.blocks[id.block()].paused & id.bit() != 0
    }

    /// Whether the game decides when an object's changes are published, by a pause or manual copies.
    pub fn holds_back_changes(&self, id: ObjectId) -> bool {
        self.is_paused(id) || self.blocks[id.block()].manual & id.bit() != 0
    }

    pub fn is_access_edited(&self, id: ObjectId) -> bool {
        self.blocks[id.block()].access_edited & id.bit() != 0
    }

    /// The pooled object, among those of its type, of which this object is a life.
    #[inline]
    pub fn pool_slot_of(&self, id: ObjectId) -> Option<u32> {
        match self.relatives(id).origin {
            SpawnOrigin::PoolSlot(pool_slot) => Some(pool_slot),
            SpawnOrigin::None | SpawnOrigin::Parent(_) => None,
        }
    }

    #[inline]
    pub fn parent_of(&self, id: ObjectId) -> Option<ObjectId> {
        let is_subobject = self.blocks[id.block()].subobjects & id.bit() != 0;
        if is_subobject { self.relatives(id).origin.parent() } else { None }
    }

    /// The subobjects directly under an object, in order of id. One that is not live has none.
    pub fn children(&self, parent: ObjectId) -> impl Iterator<Item = ObjectId> {
        static NONE: Children = Children::NONE;
        self.block_of(parent).map_or(&NONE, |block| &block.relatives(parent.slot()).children).iter()
    }

    /// An object and then all the live subobjects under it, level by level.
    pub fn with_descendants(&self, id: ObjectId) -> Tree {
        breadth_first([id], |parent| self.children(parent))
    }

    /// An object and then its parents, up to its root.
    #[inline]
    pub fn lineage(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        std::iter::successors(Some(id), |&id| {
            self.parent_of(id).filter(|&parent| self.has_slot(parent))
        })
    }

    /// The root of an object, which may be the object itself.
    #[inline]
    pub fn root_of(&self, id: ObjectId) -> ObjectId {
        self.lineage(id).last().unwrap_or(id)
    }

    /// Checks that a live object can take one more subobject, and returns its root.
    pub fn root_with_room(&self, parent: ObjectId) -> Result<ObjectId, Error> {
        self.block_of(parent)?;
        let (depth, root) = (1..).zip(self.lineage(parent)).last().unwrap_or((1, parent));
        match depth > MAX_DEPTH || self.relatives(root).descendants as usize >= MAX_SUBOBJECTS {
            true => Err(Error::TooManySubobjects(root)),
            false => Ok(root),
        }
    }

    /// A subobject is owned by its parent.
    pub fn direct_owner(&self, id: ObjectId) -> Owner {
        self.parent_of(id).map_or(self.slot_details(id).owner, Owner::Object)
    }

    /// The connection at the top of the chain of owners that starts with `owner`.
    pub fn connection_of(&self, owner: Owner) -> Option<ConnectionId> {
        match owner {
            Owner::None => None,
            Owner::Connection(connection) => Some(connection),
            Owner::Object(object) => self.details(object).ok()?.access.owner,
        }
    }

    /// Checks that `owner` is live, and that giving it `id` would not make `id` own itself.
    pub fn check_owner(&self, id: ObjectId, mut owner: Owner) -> Result<(), Error> {
        while let Owner::Object(object) = owner {
            if object == id {
                return Err(Error::OwnershipCycle(id));
            }
            owner = self.block_of(object).map(|_| self.direct_owner(object))?;
        }
        Ok(())
    }

    /// The objects whose owning connection may have changed since the last tick.
    pub fn newly_owned(&self) -> impl Iterator<Item = ObjectId> {
        self.access_edits.iter().map(|&(id, _)| id)
    }

    /// Prefetches what relevancy reads of an object.
    #[inline]
    pub fn prefetch(&self, id: ObjectId) {
        let block = &self.blocks[id.block()];
        block.prefetch_slot(id.slot());
        self.table(block.object_type()).store.prefetch(block.place(id.slot()));
    }

    /// The type and place of a live object.
    #[inline]
    fn locate(&self, id: ObjectId) -> Option<(usize, usize)> {
        let block = self.block_of(id).ok()?;
        Some((block.object_type(), block.place(id.slot())))
    }
}

/// Slot allocation.
impl Objects {
    pub(super) fn new(tables: Vec<Table>) -> Self {
        let storage = |table: Table| TypeStorage {
            stamps: Stamps::new(&table.layout),
            table,
            blocks: Vec::new(),
            blocks_with_room: Vec::new(),
            last_generation: 0,
        };
        Self {
            storages: tables.into_iter().map(storage).collect(),
            blocks: Vec::new(),
            scheduled: BlockSet::default(),
            access_edits: Vec::new(),
            spawn_states: SpawnStatePool::default(),
            borrowed: Trail::default(),
        }
    }

    /// Whether the type has a free slot, or can be given another block.
    #[inline]
    pub(super) fn has_room(&self, object_type: usize) -> bool {
        self.block_with_room(object_type).is_some() || self.blocks.len() < MAX_BLOCKS
    }

    #[inline]
    pub(super) fn block_with_room(&self, object_type: usize) -> Option<usize> {
        self.storages[object_type].blocks_with_room.last().copied()
    }

    pub(super) fn add_block(&mut self, object_type: usize) -> usize {
        let (storage, index) = (&mut self.storages[object_type], self.blocks.len());
        self.blocks.push(Block::new(object_type, storage.blocks.len() * BLOCK_SIZE));
        storage.blocks.push(index);
        storage.blocks_with_room.push(index);
        storage.stamps.add_block();
        self.scheduled.fit(self.blocks.len());
        index
    }

    /// Puts a new object in the block that [`Self::block_with_room`] gives for its type.
    pub(super) fn insert<T: Replicated>(&mut self, index: usize, value: T) -> ObjectId {
        self.scheduled.insert(index);
        let (block, storage) = self.block_and_storage_mut(index);
        debug_assert_eq!(storage.blocks_with_room.last(), Some(&index));
        let slot = block.allocate(T::descriptor().copy_mode());
        if block.is_full() {
            storage.blocks_with_room.pop();
        }
        if T::DESCRIPTOR.is_singleton() {
            // A client that has two of them tells the newer by its generation.
            storage.last_generation = block.raise_generation(slot, storage.last_generation);
        }
        let id = block.id(index, slot);
        let values = storage.table.values_mut().expect("a table holds its own type");
        values.insert(block.place(slot), id, value);
        id
    }

    /// Catches up with the blocks that a level has filled. The slots that it has left are used last,
    /// so that its blocks tend to be empty for the next level.
    pub(super) fn sort_room(&mut self, object_type: usize) {
        let with_room = &mut self.storages[object_type].blocks_with_room;
        with_room.retain(|&index| !self.blocks[index].is_full());
        with_room.sort_by_key(|&index| self.blocks[index].placed == 0);
    }

    /// Drops all that is kept of some despawned objects, so that their slots can be reused.
    pub(super) fn free_slots(&mut self, index: usize, objects: u64) {
        let block = &mut self.blocks[index];
        let TypeStorage { table, stamps, blocks_with_room, .. } =
            &mut self.storages[block.object_type()];
        let was_full = block.is_full();
        for slot in ones(objects) {
            table.history.discard(block.shadow(slot));
            stamps.clear(block.place(slot));
            table.mirrors.reset(&table.layout, block.place(slot));
            if let Some(state) = block.free(slot) {
                self.spawn_states.recycle(state, table);
            }
        }
        if was_full && !block.is_full() {
            debug_assert!(!blocks_with_room.contains(&index));
            blocks_with_room.push(index);
        }
    }
}

/// Edits, for the other parts of the world.
impl Objects {
    /// A block, for an edit that gives the next tick no work.
    #[inline]
    pub(super) fn block_mut(&mut self, index: usize) -> &mut Block {
        &mut self.blocks[index]
    }

    /// A block, for an edit that the next tick must look at.
    #[inline]
    pub(super) fn schedule(&mut self, index: usize) -> &mut Block {
        self.scheduled.insert(index);
        &mut self.blocks[index]
    }

    /// Starts a tick, and moves the scheduled blocks to `blocks` in ascending order.
    pub(super) fn start_tick(&mut self, blocks: &mut Vec<usize>) {
        self.borrowed.rewind();
        self.scheduled.drain_into(blocks);
    }

    #[inline]
    pub(super) fn table_mut(&mut self, object_type: usize) -> &mut Table {
        &mut self.storages[object_type].table
    }

    #[inline]
    pub(super) fn details_mut(&mut self, id: ObjectId) -> &mut Details {
        self.blocks[id.block()].details_mut(id.slot())
    }

    pub(super) fn relatives_mut(&mut self, id: ObjectId) -> &mut Relatives {
        self.blocks[id.block()].relatives_mut(id.slot())
    }

    /// A block with the storage of its type.
    #[inline]
    pub(super) fn block_and_storage_mut(&mut self, index: usize) -> (&mut Block, &mut TypeStorage) {
        let block = &mut self.blocks[index];
        let storage = &mut self.storages[block.object_type()];
        (block, storage)
    }

    /// Touches a live object, and returns its type and place.
    #[inline]
    pub(super) fn touch(&mut self, id: ObjectId) -> Option<(usize, usize)> {
        let found = self.locate(id)?;
        self.schedule(id.block()).touch(id.bit());
        Some(found)
    }

    pub(super) fn touch_all(&mut self, object_type: usize) {
        for &index in &self.storages[object_type].blocks {
            self.scheduled.insert(index);
            let block = &mut self.blocks[index];
            block.touch(block.live);
        }
    }

    #[inline]
    pub(super) fn borrow_value<T: Replicated>(&mut self, id: ObjectId) -> Option<&mut T> {
        self.borrowed.take_step();
        let block = self.blocks.get_mut(id.block())?;
        let values = self.storages[block.object_type()].table.values_mut()?;
        let entry = values.entry_mut(block.place(id.slot()), id)?;
        self.borrowed.note(Address::ends_of(entry));
        block.touch(id.bit());
        self.scheduled.insert(id.block());
        Some(&mut entry.1)
    }

    pub(super) fn borrow_pair<A: Replicated, B: Replicated>(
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

    /// A live object's access, to be changed. The first edit in a tick logs the old access.
    pub(super) fn log_access_edit(&mut self, id: ObjectId) -> Result<&mut Access, Error> {
        self.block_of(id)?;
        let block = &mut self.blocks[id.block()];
        let is_first_edit = block.begin_access_edit(id.slot());
        let access = &mut block.details_mut(id.slot()).access;
        if is_first_edit {
            self.access_edits.push((id, access.clone()));
        }
        Ok(access)
    }

    pub(super) fn take_access_edit(&mut self) -> Option<(ObjectId, Access)> {
        let (id, before) = self.access_edits.pop()?;
        self.blocks[id.block()].access_edited &= !id.bit();
        Some((id, before))
    }

    /// Keeps the shadow that an object has just been given, at `tick`, as its spawn state.
    pub(super) fn keep_spawn_state(&mut self, id: ObjectId, tick: u64) {
        let block = &mut self.blocks[id.block()];
        let table = &mut self.storages[block.object_type()].table;
        let state = self.spawn_states.capture(block, id.slot(), table, tick);
        block.details_mut(id.slot()).spawn_state = Some(state);
    }

    pub(super) fn expire_history(&mut self, horizon: u64) {
        self.storages.iter_mut().for_each(|storage| storage.table.history.expire(horizon));
    }

    /// Shows every stored word that can hold a name.
    pub(super) fn visit_names(&self, show: &mut dyn FnMut(&[u32])) {
        self.storages.iter().for_each(|storage| storage.table.visit_names(show));
        for block in &self.blocks {
            if !self.table(block.object_type()).layout.naming.is_empty() {
                let states = (0..BLOCK_SIZE).flat_map(|slot| &block.details(slot).spawn_state);
                states.for_each(|state| state.visit_items(show));
            }
        }
    }
}

/// Objects that are under one another, parents first. Most are few enough to need no allocation.
pub(crate) type Tree = SmallVec<[ObjectId; 8]>;

/// The objects of a forest, level by level from `top`.
pub(super) fn breadth_first<I: Iterator<Item = ObjectId>>(
    top: impl IntoIterator<Item = ObjectId>,
    children: impl Fn(ObjectId) -> I,
) -> Tree {
    let (mut found, mut next) = (Tree::from_iter(top), 0);
    while let Some(&parent) = found.get(next) {
        found.extend(children(parent));
        next += 1;
    }
    found
}

/// A set of block indices, with a bit for each.
#[derive(Default)]
struct BlockSet {
    words: Vec<u64>,
    /// Saves reading `words`, so that a world at rest costs nothing whatever its size.
    is_any: bool,
}

impl BlockSet {
    fn fit(&mut self, blocks: usize) {
        self.words.resize(blocks.div_ceil(64), 0);
    }

    #[inline]
    fn insert(&mut self, block: usize) {
        self.words[block / 64] |= 1 << (block % 64);
        self.is_any = true;
    }

    /// In ascending order.
    fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.words.iter().enumerate();
        words.flat_map(|(index, &word)| ones(word).map(move |bit| index * 64 + bit))
    }

    fn drain_into(&mut self, blocks: &mut Vec<usize>) {
        if std::mem::take(&mut self.is_any) {
            self.iter().for_each(|block| blocks.push(block));
            self.words.fill(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::tests::{Counter, remove, spawn, world};
    use super::*;

    #[test]
    fn a_despawned_object_keeps_its_slot_until_it_is_freed() {
        let world = &mut world();
        let first = spawn(world);
        world.despawn(first);
        assert!(world.has_slot(first) && world.block_of(first).is_err());
        assert_ne!(spawn(world).slot(), first.slot());
        world.free_slots(first.block(), first.bit());
        assert!(!world.has_slot(first));
        assert_eq!(spawn(world).slot(), first.slot());
    }

    #[test]
    fn an_old_id_does_not_reach_the_next_object_in_its_slot() {
        let world = &mut world();
        let old = spawn(world);
        world.set_tag(old, 7).unwrap();
        remove(world, old);
        let new = spawn(world);
        assert_eq!(new.slot(), old.slot());
        assert!(world.get_mut::<Counter>(old).is_none() && !world.has_slot(old));
        assert_eq!(world.details(new).unwrap().tag, None);
    }

    #[test]
    fn a_slot_that_has_run_out_of_generations_is_not_reused() {
        let world = &mut world();
        world.skip_to(0, u32::MAX - 1);
        let last = spawn(world);
        remove(world, last);
        assert!(!world.has_slot(last));
        assert_ne!(spawn(world).slot(), last.slot());
    }

    #[test]
    fn random_churn_repeats_no_id_and_adds_a_block_only_when_all_are_full() {
        let (world, mut random) = (&mut world(), fastrand::Rng::with_seed(1));
        let (mut live, mut seen, mut peak) = (Vec::new(), BTreeSet::new(), 0);
        for _ in 0..3000 {
            if live.is_empty() || random.u8(..100) < 55 {
                let id = spawn(world);
                assert!(seen.insert(id));
                live.push(id);
            } else {
                remove(world, live.swap_remove(random.usize(..live.len())));
            }
            peak = live.len().max(peak);
            assert_eq!(world.blocks().len(), peak.div_ceil(BLOCK_SIZE));
        }
        assert!(peak > 2 * BLOCK_SIZE);
        assert_eq!(world.live_objects().collect::<BTreeSet<_>>(), BTreeSet::from_iter(live));
    }

    #[test]
    fn two_edits_of_access_in_a_tick_log_the_access_from_before_both() {
        let world = &mut world();
        let id = spawn(world);
        world.edit_access(id).unwrap().physics = true;
        world.edit_access(id).unwrap().autonomous = true;
        assert!(world.pop_access_edit() == Some((id, Access::NONE)));
        assert!(world.pop_access_edit().is_none() && !world.is_access_edited(id));
    }
}
