//! Pooled objects.

use crate::base::error::Error;
use crate::base::id::Handle;
use crate::model::declare::Replicated;
use crate::server::Server;
use crate::server::fan_out::holders;
use crate::server::interest::Route;
use crate::server::pools::{PoolLimit, PoolStats};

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
        let object_type = self.world.spawnable::<T>()?;
        let route = self.relevancy.nodes.choose_route(&value)?;
        self.make_room(object_type)?;
        self.begin_life(value, route)
    }

    /// As [`acquire`](Self::acquire), but `edit` is given the parked value as its last life left
    /// it, or a default one, so that its buffers are reused.
    ///
    /// A [router](Self::set_router) sees the value only after `edit`. If it refuses, the edited value
    /// stays parked, and a life that was recycled to get it stays released.
    pub fn acquire_with<T: Replicated + Default>(
        &mut self,
        edit: impl FnOnce(&mut T),
    ) -> Result<Handle<T>, Error> {
        let object_type = self.world.spawnable::<T>()?;
        self.make_room(object_type)?;
        let next = self.pools.next_parked(object_type);
        let parked = &mut self.world.typed_values::<T>(object_type).parked;
        let mut value = next.and_then(|it| parked.remove(&it)).unwrap_or_default();
        edit(&mut value);
        match self.relevancy.nodes.choose_route(&value) {
            Ok(route) => self.begin_life(value, route),
            Err(error) => {
                parked.extend(next.map(|it| (it, value)));
                Err(error)
            }
        }
    }

    fn make_room(&mut self, object_type: usize) -> Result<(), Error> {
        while let Some(oldest) = self.pools.make_room(&self.world, object_type)? {
            self.release_life(oldest);
        }
        Ok(())
    }

    fn begin_life<T: Replicated>(&mut self, value: T, route: Route) -> Result<Handle<T>, Error> {
        let Self { world, relevancy, fan_out, connections, pools, .. } = self;
        let is_held = |id| holders(&fan_out.subscriptions, id, connections).next().is_some();
        let life = pools.acquire(world, value, is_held)?;
        relevancy.add(world, life.id(), route);
        self.register_authority(life);
        Ok(life)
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
        let id = life.id();
        ignore_if_just_ended!(self, id);
        self.get(life).ok_or(Error::NoSuchObject(id))?;
        self.world.pool_slot_of(id).ok_or(Error::NotPooled(id))?;
        self.release_life(id);
        Ok(())
    }

    /// Parks default values until the pool of `T` has `count` objects, active ones included.
    /// Nothing is sent: a client makes its copy when it first sees a life.
    ///
    /// # Errors
    ///
    /// [`Error::PoolFull`] if `count` is past the pool's limit.
    pub fn prewarm<T: Replicated + Default>(&mut self, count: usize) -> Result<(), Error> {
        self.pools.prewarm::<T>(&mut self.world, count)
    }

    /// Limits the pool of `T`. Parked objects past the limit are dropped now, and active ones as
    /// they are released.
    pub fn set_pool_limit<T: Replicated>(&mut self, limit: PoolLimit) -> Result<(), Error> {
        let object_type = self.schema().type_index::<T>()?;
        self.pools.set_limit(&mut self.world, &mut self.fan_out.parked_copies, object_type, limit);
        Ok(())
    }

    /// Drops all but `keep` of the parked objects of `T`, and returns how many that was. Clients
    /// drop their parked copies of those.
    pub fn trim_pool<T: Replicated>(&mut self, keep: usize) -> Result<usize, Error> {
        let object_type = self.schema().type_index::<T>()?;
        Ok(self.pools.trim(&mut self.world, &mut self.fan_out.parked_copies, object_type, keep))
    }

    /// The figures of the pool of `T`.
    pub fn pool_stats<T: Replicated>(&self) -> PoolStats {
        self.schema().type_index::<T>().map(|index| self.pools.stats(index)).unwrap_or_default()
    }

    /// The parked values of `T`, in no promised order.
    pub fn parked<T: Replicated>(&self) -> impl Iterator<Item = &T> {
        self.world.values::<T>().into_iter().flat_map(|values| values.parked.values())
    }
}
