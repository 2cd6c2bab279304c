//! Pooled objects.
//!
//! Each life is an object of its own, with its own id, settings and first sight, so nothing of one
//! life can reach the next. All that lives share is a *pool slot*: the number under which the server and
//! each client park the value in between.

mod slots;

use std::collections::VecDeque;

pub(crate) use slots::{PoolSlotId, PoolSlots};

use super::Server;
use super::fan_out::holders;
use super::interest::Relevancy;
use super::world::World;
use crate::base::error::Error;
use crate::base::id::{BLOCK_SIZE, ConnectionId, Handle, MAX_BLOCKS, ObjectId};
use crate::event::Warning;
use crate::model::declare::Replicated;
use crate::model::handler::Stage;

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
    /// Its latest life, which names nothing if it has had none.
    last_life: ObjectId,
    last_owner: Option<ConnectionId>,
}

#[derive(Default)]
struct Pool {
    limit: PoolLimit,
    stats: PoolStats,
    /// The longest parked goes first, so that clients have most likely heard of its release.
    parked: VecDeque<PoolSlot>,
    /// In order of acquire, with some that have ended.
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
}

#[derive(Default)]
pub(super) struct Pools {
    /// By type.
    pools: Vec<Pool>,
    /// The lives that have begun since the last tick, each with its pool slot's last owner.
    handed_on: Vec<(ObjectId, ConnectionId)>,
}

impl Pools {
    fn of(&mut self, object_type: usize) -> &mut Pool {
        self.pools.resize_with(self.pools.len().max(object_type + 1), Pool::default);
        &mut self.pools[object_type]
    }

    pub fn skip_to_pool_slot(&mut self, object_type: usize, number: u32) {
        self.of(object_type).next_pool_slot = number;
    }

    pub fn remove_active(&mut self, object_type: usize) {
        self.of(object_type).stats.active -= 1;
    }

    pub fn check_owners(&mut self, world: &mut World, relevancy: &Relevancy) {
        while let Some((life, last_owner)) = self.handed_on.pop() {
            self.check_owner(life, last_owner, world, relevancy);
        }
    }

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
            && !std::mem::replace(&mut self.of(object_type).has_warned, true)
        {
            let type_name = world.table(object_type).descriptor.name();
            world.warn(Warning::PooledOwnerChanged { object, type_name });
        }
    }
}

impl Server {
    /// Begins a life of a pooled object with this value, in place of a parked one's if there is
    /// any. Clients that have that object's parked copy reuse it.
    ///
    /// A life is like a new object in every way: it has a new handle, no owner, no subobjects and
    /// its type's settings. The `acquired` hook runs before this returns.
    ///
    /// # Errors
    ///
    /// [`Error::PoolFull`] at the pool's limit, and those of [`spawn`](Self::spawn).
    pub fn acquire<T: Replicated>(&mut self, value: T) -> Result<Handle<T>, Error> {
        self.begin_life(|_| value)
    }

    /// As [`acquire`](Self::acquire), but `edit` is given the parked value as its last life left
    /// it, or a default one, so that its buffers are reused.
    pub fn acquire_with<T: Replicated + Default>(
        &mut self,
        edit: impl FnOnce(&mut T),
    ) -> Result<Handle<T>, Error> {
        self.begin_life(|parked| {
            let mut value = parked.unwrap_or_default();
            edit(&mut value);
            value
        })
    }

    fn begin_life<T: Replicated>(
        &mut self,
        make: impl FnOnce(Option<T>) -> T,
    ) -> Result<Handle<T>, Error> {
        let object_type = self.world.spawnable::<T>()?;
        self.make_room::<T>(object_type)?;
        let parked = self.pools.of(object_type).parked.front().copied();
        let value = make(parked.and_then(|pool_slot| {
            self.world.typed_values(object_type).parked.remove(&pool_slot.number)
        }));
        let route = match (self.relevancy.choose_route(&value), parked) {
            (Ok(route), _) => route,
            (Err(error), parked) => {
                self.world
                    .typed_values(object_type)
                    .parked
                    .extend(parked.map(|pool_slot| (pool_slot.number, value)));
                return Err(error);
            }
        };
        let life = self.world.spawn(value)?;
        let (id, pool) = (life.id(), self.pools.of(object_type));
        let pool_slot = pool.parked.pop_front().unwrap_or_else(|| pool.new_pool_slot());
        let stats = &mut pool.stats;
        (stats.active, stats.acquired) = (stats.active + 1, stats.acquired + 1);
        stats.reused += u64::from(parked.is_some());
        stats.peak_active = stats.peak_active.max(stats.active);
        if pool.lives.len() > 2 * stats.active {
            pool.lives.retain(|&life| self.world.block_of(life).is_ok());
        }
        pool.lives.push_back(id);
        self.pools.handed_on.extend(pool_slot.last_owner.map(|owner| (id, owner)));

        let place = self.world.begin_life(id, pool_slot.number);
        if self.may_be_held(pool_slot.last_life) {
            self.world.join_family(pool_slot.last_life, id);
        }
        self.world.run_life_hook(Stage::Acquired, id, (object_type, place));
        self.relevancy.add::<T>(&mut self.world, id, route);
        self.enrol(life);
        Ok(life)
    }

    fn make_room<T: Replicated>(&mut self, object_type: usize) -> Result<(), Error> {
        loop {
            let pool = self.pools.of(object_type);
            if pool.stats.active < pool.limit.size() {
                return Ok(());
            }
            let recycles = matches!(pool.limit, PoolLimit::RecycleOldest(1..));
            let Some(oldest) = pool.lives.pop_front_if(|_| recycles) else {
                pool.stats.refused += 1;
                return Err(Error::PoolFull(T::descriptor().name()));
            };
            if self.contains(oldest) && self.release::<T>(oldest.into()).is_ok() {
                self.pools.of(object_type).stats.recycled += 1;
            }
        }
    }

    /// Whether any client may not have heard the end of this life, or of an earlier one.
    fn may_be_held(&self, life: ObjectId) -> bool {
        let is_held = |&id: &ObjectId| {
            holders(&self.fan_out.subscriptions, id, &self.connections).next().is_some()
        };
        self.world.has_slot(life)
            && (is_held(&life) || self.world.family_of(life).iter().rev().any(is_held))
    }

    /// Ends a life and parks its object, on the server and on each client that has it. Its
    /// subobjects are despawned, and its handle goes stale.
    ///
    /// Copies get its final state. The `released` hook then runs, and what that writes is not sent.
    ///
    /// # Errors
    ///
    /// [`Error::NotPooled`] for an object that was spawned.
    pub fn release<T: Replicated>(&mut self, life: Handle<T>) -> Result<(), Error> {
        if self.has_just_ended(life.id()) {
            return Ok(());
        }
        let id = life.id();
        self.world.get::<T>(id).ok_or(Error::NoSuchObject(id))?;
        let number = self.world.pool_slot_of(id).ok_or(Error::NotPooled(id))?;
        let last_owner = self.owner(id);
        if last_owner.is_some()
            && !self.world.is_published(id)
            && let Some(&(_, earlier)) = self.pools.handed_on.iter().rfind(|entry| entry.0 == id)
        {
            self.pools.check_owner(id, earlier, &mut self.world, &self.relevancy);
        }
        let (object_type, place) = self.end(id);
        self.world.run_life_hook(Stage::Released, id, (object_type, place));
        self.world.park_value(object_type, place, number);
        let pool = self.pools.of(object_type);
        pool.stats.active -= 1;
        pool.parked.push_back(PoolSlot { number, last_life: id, last_owner });
        let room = pool.limit.size().saturating_sub(pool.stats.active);
        self.trim_to::<T>(object_type, room);
        Ok(())
    }

    /// Parks default values until the pool of `T` has `count` objects, active ones included.
    /// Nothing is sent: a client makes its copy when it first sees a life.
    ///
    /// # Errors
    ///
    /// [`Error::PoolFull`] if `count` is past the pool's limit.
    pub fn prewarm<T: Replicated + Default>(&mut self, count: usize) -> Result<(), Error> {
        let object_type = self.schema().type_index::<T>()?;
        let pool = self.pools.of(object_type);
        if count > pool.limit.size().min(MAX_BLOCKS * BLOCK_SIZE) {
            return Err(Error::PoolFull(T::descriptor().name()));
        }
        for _ in pool.stats.active + pool.parked.len()..count {
            let pool = self.pools.of(object_type);
            let pool_slot = pool.new_pool_slot();
            pool.parked.push_back(pool_slot);
            self.world.typed_values(object_type).parked.insert(pool_slot.number, T::default());
        }
        Ok(())
    }

    /// Limits the pool of `T`. Parked objects past the limit are dropped now, and active ones as
    /// they are released.
    pub fn set_pool_limit<T: Replicated>(&mut self, limit: PoolLimit) -> Result<(), Error> {
        let object_type = self.schema().type_index::<T>()?;
        let pool = self.pools.of(object_type);
        pool.limit = limit;
        let room = limit.size().saturating_sub(pool.stats.active);
        self.trim_to::<T>(object_type, room);
        Ok(())
    }

    /// Drops all but `keep` of the parked objects of `T`, and returns how many that was. Clients
    /// drop their parked copies of those.
    pub fn trim_pool<T: Replicated>(&mut self, keep: usize) -> Result<usize, Error> {
        Ok(self.trim_to::<T>(self.schema().type_index::<T>()?, keep))
    }

    fn trim_to<T: Replicated>(&mut self, object_type: usize, keep: usize) -> usize {
        let excess = self.pools.of(object_type).parked.len().saturating_sub(keep);
        for _ in 0..excess {
            let pool_slot =
                self.pools.of(object_type).parked.pop_front().expect("there are that many");
            self.world.typed_values::<T>(object_type).parked.remove(&pool_slot.number);
            self.fan_out.pool_slots.retire((object_type, pool_slot.number), pool_slot.last_life);
        }
        excess
    }

    /// The figures of the pool of `T`.
    pub fn pool_stats<T: Replicated>(&self) -> PoolStats {
        let object_type = self.schema().type_index::<T>().ok();
        let pool = object_type.and_then(|object_type| self.pools.pools.get(object_type));
        pool.map_or_else(PoolStats::default, |pool| PoolStats {
            parked: pool.parked.len(),
            ..pool.stats
        })
    }

    /// The parked values of `T`, in no promised order.
    pub fn parked<T: Replicated>(&self) -> impl Iterator<Item = &T> {
        self.world.values::<T>().into_iter().flat_map(|values| values.parked.values())
    }
}
