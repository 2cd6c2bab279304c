//! Pooled objects.
//!
//! Each life is an object of its own, with its own id, settings and first sight, so nothing of one
//! life can reach the next. Lives share only a *pool slot*: the number under which the server and
//! each client park the value in between.
//!
//! [`Pools`] owns each pool's limit, counts and order of reuse, and `api` and `teardown` call it
//! when a life begins and ends. The parked values are in the world, and [`ParkedCopies`] knows which
//! clients have parked copies.

use std::collections::VecDeque;

use super::connection::{Connection, ConnectionTable};
use super::fan_out::ParkedCopies;
use super::interest::Relevancy;
use super::rpc::Calls;
use super::world::World;
use crate::base::error::Error;
use crate::base::id::{BLOCK_SIZE, ConnectionId, Handle, MAX_BLOCKS, ObjectId};
use crate::event::Warning;
use crate::model::declare::Replicated;
use crate::model::handler::Stage;
use crate::protocol::wire::{Message, PoolNotice, Topic};
use crate::schema::Schema;

/// How many objects a pool can have, active and parked together, and what an acquire does then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PoolLimit {
    /// It grows as needed.
    #[default]
    None,
    /// With this many active, the acquire fails with [`Error::PoolFull`].
    Refuse(usize),
    /// With this many active, the oldest life is released to make room.
    RecycleOldest(usize),
}

impl PoolLimit {
    fn size(self) -> usize {
        match self {
            Self::None => usize::MAX,
            Self::Refuse(size) | Self::RecycleOldest(size) => size,
        }
    }
}

/// What a pool holds, and what it has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// The objects that are in a life now.
    pub active: usize,
    /// The objects that wait for one.
    pub parked: usize,
    /// The most that have been active at once.
    pub peak_active: usize,
    /// The lives that have begun.
    pub acquired: u64,
    /// Those of them that found a parked object.
    pub reused: u64,
    /// The acquires that the limit refused.
    pub refused: u64,
    /// The lives that the limit cut short.
    pub recycled: u64,
}

#[derive(Clone, Copy)]
struct PoolSlot {
    number: u32,
    /// Its latest life, or the default id if it has had none.
    last_life: ObjectId,
    last_owner: Option<ConnectionId>,
}

/// The bookkeeping of one type's pool.
#[derive(Default)]
struct Pool {
    limit: PoolLimit,
    /// All but `parked`, which is the length of the queue.
    stats: PoolStats,
    /// The slot that was parked first is reused first, since clients have most likely heard of its
    /// release.
    parked: VecDeque<PoolSlot>,
    /// The active lives, oldest first. It also holds some that have ended.
    lives: VecDeque<ObjectId>,
    next_pool_slot: u32,
    has_warned: bool,
}

impl Pool {
    fn new_pool_slot(&mut self) -> PoolSlot {
        let number = self.next_pool_slot;
        self.next_pool_slot = number.wrapping_add(1);
        PoolSlot { number, last_life: ObjectId::default(), last_owner: None }
    }

    /// Returns the life to release if the pool is full, or an error if none may be.
    fn make_room(&mut self, is_live: impl Fn(ObjectId) -> bool) -> Result<Option<ObjectId>, ()> {
        if self.stats.active < self.limit.size() {
            return Ok(None);
        }
        let recycles = matches!(self.limit, PoolLimit::RecycleOldest(1..));
        while let Some(oldest) = self.lives.pop_front_if(|_| recycles) {
            if is_live(oldest) {
                self.stats.recycled += 1;
                return Ok(Some(oldest));
            }
        }
        self.stats.refused += 1;
        Err(())
    }

    /// Gives a new life the first parked slot, or else a new one.
    fn begin_life(&mut self, life: ObjectId, is_live: impl Fn(ObjectId) -> bool) -> PoolSlot {
        debug_assert!(self.stats.active < self.limit.size(), "room has been made");
        let stats = &mut self.stats;
        (stats.active, stats.acquired) = (stats.active + 1, stats.acquired + 1);
        stats.reused += u64::from(!self.parked.is_empty());
        stats.peak_active = stats.peak_active.max(stats.active);
        if self.lives.len() > 2 * stats.active {
            self.lives.retain(|&life| is_live(life));
        }
        self.lives.push_back(life);
        self.parked.pop_front().unwrap_or_else(|| self.new_pool_slot())
    }

    /// How many parked objects the limit leaves room for.
    fn room(&self) -> usize {
        self.limit.size().saturating_sub(self.stats.active)
    }
}

pub(super) struct Pools {
    /// By type.
    pools: Vec<Pool>,
    /// The lives that have begun since the last tick in a slot that had an owner, with that owner.
    previous_owners: Vec<(ObjectId, ConnectionId)>,
}

impl Pools {
    pub fn new(schema: &Schema) -> Self {
        let pools = schema.types().iter().map(|_| Pool::default()).collect();
        Self { pools, previous_owners: Vec::new() }
    }

    pub fn stats(&self, object_type: usize) -> PoolStats {
        let pool = &self.pools[object_type];
        PoolStats { parked: pool.parked.len(), ..pool.stats }
    }

    /// Returns a life that must be released before another can begin. Repeat it until there is none.
    pub fn make_room(
        &mut self,
        world: &World,
        object_type: usize,
    ) -> Result<Option<ObjectId>, Error> {
        let oldest = self.pools[object_type].make_room(|id| world.block_of(id).is_ok());
        oldest.map_err(|()| Error::PoolFull(world.table(object_type).descriptor.name()))
    }

    /// The pool slot whose value the next life takes the place of.
    pub fn next_parked(&self, object_type: usize) -> Option<u32> {
        self.pools[object_type].parked.front().map(|pool_slot| pool_slot.number)
    }

    /// Begins a life in a pool that has room. `is_held` says whether any client may still have a copy
    /// of an earlier life.
    pub fn acquire<T: Replicated>(
        &mut self,
        world: &mut World,
        value: T,
        is_held: impl Fn(ObjectId) -> bool,
    ) -> Result<Handle<T>, Error> {
        let life = world.spawn(value)?;
        let (id, object_type) = (life.id(), world.type_of(life.id()));
        let PoolSlot { number, last_life, last_owner } =
            self.pools[object_type].begin_life(id, |id| world.block_of(id).is_ok());
        world.typed_values::<T>(object_type).parked.remove(&number);
        self.previous_owners.extend(last_owner.map(|owner| (id, owner)));
        let place = world.begin_life(id, number);
        // A family travels together, so a client hears the earlier lives end before this one begins.
        if world.has_slot(last_life)
            && (is_held(last_life)
                || world.family_of(last_life).iter().rev().any(|&id| is_held(id)))
        {
            world.join_family(last_life, id);
        }
        world.run_life_hook(Stage::Acquired, id, (object_type, place));

        Ok(life)
    }

    /// Parks the value of a life that has ended, which is at `place`.
    pub fn park(
        &mut self,
        world: &mut World,
        copies: &mut ParkedCopies,
        life: ObjectId,
        (object_type, place): (usize, usize),
        last_owner: Option<ConnectionId>,
    ) {
        let number = world.pool_slot_of(life).expect("the object is pooled");
        world.run_life_hook(Stage::Released, life, (object_type, place));
        world.store_mut(object_type).park(place, number);
        let pool = &mut self.pools[object_type];
        pool.stats.active -= 1;
        pool.parked.push_back(PoolSlot { number, last_life: life, last_owner });
        let room = pool.room();
        self.trim(world, copies, object_type, room);
    }

    /// Takes the slot of a life that has been despawned out of its pool.
    pub fn retire(
        &mut self,
        copies: &mut ParkedCopies,
        life: ObjectId,
        object_type: usize,
        number: u32,
    ) {
        self.pools[object_type].stats.active -= 1;
        copies.retire((object_type, number), life);
    }

    pub fn prewarm<T: Replicated + Default>(
        &mut self,
        world: &mut World,
        count: usize,
    ) -> Result<(), Error> {
        let object_type = world.schema().type_index::<T>()?;
        let pool = &mut self.pools[object_type];
        if count > pool.limit.size().min(MAX_BLOCKS * BLOCK_SIZE) {
            return Err(Error::PoolFull(T::descriptor().name()));
        }
        for _ in pool.stats.active + pool.parked.len()..count {
            let pool_slot = pool.new_pool_slot();
            pool.parked.push_back(pool_slot);
            world.typed_values(object_type).parked.insert(pool_slot.number, T::default());
        }
        Ok(())
    }

    pub fn set_limit(
        &mut self,
        world: &mut World,
        copies: &mut ParkedCopies,
        object_type: usize,
        limit: PoolLimit,
    ) {
        let pool = &mut self.pools[object_type];
        pool.limit = limit;
        let room = pool.room();
        self.trim(world, copies, object_type, room);
    }

    /// Drops all but `keep` of a pool's parked objects, and returns how many that was.
    pub fn trim(
        &mut self,
        world: &mut World,
        copies: &mut ParkedCopies,
        object_type: usize,
        keep: usize,
    ) -> usize {
        let excess = self.pools[object_type].parked.len().saturating_sub(keep);
        for PoolSlot { number, last_life, .. } in self.pools[object_type].parked.drain(..excess) {
            world.store_mut(object_type).take_parked(number);
            copies.retire((object_type, number), last_life);
        }
        excess
    }

    /// Checks the owners of the lives that have begun since the last tick.
    pub fn check_owners(&mut self, world: &mut World, relevancy: &Relevancy) {
        while let Some((life, last_owner)) = self.previous_owners.pop() {
            self.check_owner(life, last_owner, world, relevancy);
        }
    }

    /// Checks the owner of a life that is about to be released, if that is before its first tick.
    pub fn check_owner_early(&mut self, life: ObjectId, world: &mut World, relevancy: &Relevancy) {
        if world.access(life).owner.is_some()
            && !world.is_published(life)
            && let Some(&(_, last_owner)) = self.previous_owners.iter().rfind(|it| it.0 == life)
        {
            self.check_owner(life, last_owner, world, relevancy);
        }
    }

    /// Warns, once for each type, if an `owner_only` life has another owner than its slot's last.
    fn check_owner(
        &mut self,
        object: ObjectId,
        last_owner: ConnectionId,
        world: &mut World,
        relevancy: &Relevancy,
    ) {
        let Ok(block) = world.block_of(object) else {
            return;
        };
        let (object_type, owner) = (block.object_type(), block.details(object.slot()).access.owner);
        if relevancy.object(object).owner_only
            && owner.is_some_and(|owner| owner != last_owner)
            && !std::mem::replace(&mut self.pools[object_type].has_warned, true)
        {
            let type_name = world.table(object_type).descriptor.name();
            world.events.warn(Warning::PooledOwnerChanged { object, type_name });
        }
    }

    /// Acts as if each new pool had had this many slots.
    pub fn skip_to_pool_slot(&mut self, number: u32) {
        self.pools.iter_mut().for_each(|pool| pool.next_pool_slot = number);
    }
}

/// Tells clients to drop their parked copies of the slots that have left their pools.
pub(super) fn announce_retired_slots(
    copies: &mut ParkedCopies,
    world: &World,
    calls: &mut Calls,
    connections: &mut ConnectionTable,
) {
    let copies = copies.take_retired(|last_life| !world.has_slot(last_life));
    let alike = copies.chunk_by(|a, b| (a.0, a.1.0) == (b.0, b.1.0));
    for batch in alike.flat_map(|alike| alike.chunks(PoolNotice::MAX_POOL_SLOTS)) {
        let (connection, (object_type, _)) = batch[0];
        let numbers = batch.iter().map(|&(_, (_, number))| number).collect();
        let message = notice(object_type, &PoolNotice::Trimmed(numbers));
        calls.send_internal(&mut connections[connection], message);
    }
}

/// Tells a client how many lives came and went without its being sent them.
#[inline]
pub(super) fn announce_missed_lives(to: &mut Connection, calls: &mut Calls) {
    while let Some((object_type, count)) = to.views.missed_lives.pop() {
        calls.send_internal(to, notice(object_type, &PoolNotice::Missed(count)));
    }
}

fn notice(object_type: usize, notice: &PoolNotice) -> Message {
    Message::new(Topic::Pool, notice.write(object_type).finish(), true)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn life(number: usize) -> ObjectId {
        ObjectId::new(0, number, 1)
    }

    fn full_pool(limit: PoolLimit) -> Pool {
        let mut pool = Pool { limit, ..Pool::default() };
        (0..limit.size()).for_each(|number| _ = pool.begin_life(life(number), |_| true));
        pool
    }

    #[test]
    fn a_full_pool_refuses_or_recycles_its_oldest_live_object() {
        let mut refusing = full_pool(PoolLimit::Refuse(3));
        assert_eq!((refusing.make_room(|_| true), refusing.stats.refused), (Err(()), 1));
        let mut recycling = full_pool(PoolLimit::RecycleOldest(3));
        assert_eq!(recycling.make_room(|id| id != life(0)), Ok(Some(life(1))));
        assert_eq!(recycling.stats.recycled, 1);
        assert_eq!(full_pool(PoolLimit::RecycleOldest(0)).make_room(|_| true), Err(()));
    }

    #[test]
    fn one_slot_serves_many_lives_in_bounded_memory() {
        let mut pool = Pool::default();
        for number in 0..50 {
            let pool_slot = pool.begin_life(life(number), |_| false);
            assert!(pool_slot.number == 0 && pool.lives.len() <= 3);
            pool.stats.active -= 1;
            pool.parked.push_back(pool_slot);
        }
        assert_eq!((pool.stats.reused, pool.stats.peak_active), (49, 1));
    }
}
