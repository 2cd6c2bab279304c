//! Spawning, reading, writing and despawning objects.

use std::ops::{Index, IndexMut};

use crate::base::error::Error;
use crate::base::id::{Handle, ObjectId, no_such_object};
use crate::model::array::clone_keeping_arrays;
use crate::model::declare::{CopyMode, Replicated, Singleton};
use crate::model::value::TypeRef;
use crate::server::Server;
use crate::server::interest::Relevancy;
use crate::server::world::World;
use crate::store::Values;

impl Server {
    /// Adds an object. The next tick copies it, with any edits made until then.
    ///
    /// # Errors
    ///
    /// [`Error::MissingContext`] if its handlers take a context that has not been set,
    /// [`Error::Unrouted`] or [`Error::NoSuchNode`] for a bad route,
    /// [`Error::DuplicateSingleton`] and [`Error::TooManyObjects`].
    pub fn spawn<T: Replicated>(&mut self, value: T) -> Result<Handle<T>, Error> {
        let object = add_object(&mut self.world, &mut self.relevancy, value)?;
        self.register_authority(object);
        Ok(object)
    }

    /// Ends an object, and returns its value. Each copy gets the final state and then ends. The
    /// objects that it owned live on without an owner, and its subobjects end first.
    ///
    /// Despawning a life of a pooled object takes that object out of its pool.
    pub fn despawn<T: Replicated>(&mut self, object: Handle<T>) -> Result<T, Error> {
        let id = object.id();
        self.world.get::<T>(id).ok_or(Error::NoSuchObject(id))?;
        let (object_type, place) = self.despawn_object(id);
        self.world.typed_values(object_type).remove(place).ok_or(Error::NoSuchObject(id))
    }

    /// As [`despawn`](Self::despawn), and each client keeps what it has, as for a ragdoll or debris
    /// that every machine moves by itself.
    ///
    /// Each client to which the object is relevant gets its final state, even if it had no copy yet.
    /// A [`Despawned`](crate::ClientEvent::Despawned) with [`TornOff`](crate::DespawnReason::TornOff)
    /// then hands its game the copy's value.
    pub fn tear_off<T: Replicated>(&mut self, object: Handle<T>) -> Result<T, Error> {
        let id = object.id();
        self.world.get::<T>(id).ok_or(Error::NoSuchObject(id))?;
        self.world.mark_torn_off(id);
        self.calls.need(&mut self.world, id);
        self.despawn(object)
    }

    /// As [`despawn`](Self::despawn), for an object of any type, such as an event's. Its value is
    /// dropped.
    pub fn despawn_any(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let id = object.into();
        ignore_if_just_ended!(self, id);
        self.world.block_of(id)?;
        self.despawn_and_drop(id);
        Ok(())
    }

    /// Whether an object has been spawned and not despawned.
    pub fn contains(&self, object: impl Into<ObjectId>) -> bool {
        self.world.block_of(object.into()).is_ok()
    }

    /// An object's type.
    pub fn type_of(&self, object: impl Into<ObjectId>) -> Option<TypeRef> {
        Some(self.world.table_of(object.into()).ok()?.object_type)
    }

    /// An object's live value.
    #[inline]
    pub fn get<T: Replicated>(&self, object: Handle<T>) -> Option<&T> {
        self.world.get(object.id())
    }

    /// An object's live value, to be changed. The next tick compares it with its shadow, and
    /// sends nothing if it is the same.
    #[inline]
    pub fn get_mut<T: Replicated>(&mut self, object: Handle<T>) -> Option<&mut T> {
        self.world.get_mut(object.id())
    }

    /// Two different objects at once, as [`get_mut`](Self::get_mut) gives them.
    pub fn get_pair_mut<A: Replicated, B: Replicated>(
        &mut self,
        a: Handle<A>,
        b: Handle<B>,
    ) -> Option<(&mut A, &mut B)> {
        self.world.get_pair_mut(a.id(), b.id())
    }

    /// Assigns a value that the game keeps elsewhere, `skip` fields included, with
    /// [`Clone::clone_from`]. Only what differs is sent: the items of a fast array are matched by id.
    pub fn set<T: Replicated + Clone>(
        &mut self,
        object: Handle<T>,
        value: &T,
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, object.id());
        clone_keeping_arrays(self.get_mut(object).ok_or(Error::NoSuchObject(object.id()))?, value);
        Ok(())
    }

    /// Every object of type `T`, in no promised order.
    pub fn iter<T: Replicated>(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        self.world.values().into_iter().flat_map(Values::iter)
    }

    /// The one object of a type with `#[rep(singleton)]`, from its spawn until its despawn.
    pub fn singleton<T: Singleton>(&self) -> Option<(Handle<T>, &T)> {
        self.iter().next()
    }

    /// Every object of type `T`, to be changed. The next tick compares them all.
    pub fn iter_mut<T: Replicated>(&mut self) -> impl Iterator<Item = (Handle<T>, &mut T)> {
        self.world.values_mut().into_iter().flat_map(Values::iter_mut)
    }

    /// Gives an object a number of the game's, such as an ECS entity, which its events return.
    /// It is not sent.
    pub fn set_tag(&mut self, object: impl Into<ObjectId>, tag: u64) -> Result<(), Error> {
        let object = object.into();
        ignore_if_just_ended!(self, object);
        self.world.set_tag(object, tag)
    }

    /// The tag that [`set_tag`](Self::set_tag) gave an object.
    pub fn tag(&self, object: impl Into<ObjectId>) -> Option<u64> {
        self.world.details(object.into()).ok()?.tag
    }

    /// Says that this tick's changes to an object and its subobjects are a jump, so that clients
    /// snap to them and do not [smooth](crate::smooth) the way there. It also
    /// [forces an update](Self::force_update), and asks for a copy in the manual mode. In a
    /// [pause](Self::pause), the values that follow it are the jump.
    pub fn teleport(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let root = root_unless_just_ended!(self, object);
        let tick = self.world.tick() + 1;
        for id in self.world.with_descendants(root) {
            if self.world.is_smoothed(id) {
                self.world.edit_access(id)?.teleport(tick);
                self.world.note_jump(id);
            }
        }
        self.world.request_copy(root);
        self.force_update(root)
    }

    /// Overrides the copy mode of an object's type.
    pub fn set_copy_mode(
        &mut self,
        object: impl Into<ObjectId>,
        mode: CopyMode,
    ) -> Result<(), Error> {
        let root = root_unless_just_ended!(self, object);
        self.world.set_copy_mode(root, mode);
        Ok(())
    }

    /// Has the next tick copy an object whose mode is [`CopyMode::Manual`]. Until then, late
    /// joiners and resends get the last copied state too.
    pub fn request_copy(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let object = object.into();
        ignore_if_just_ended!(self, object);
        self.world.request_copy(self.root(object)?);
        Ok(())
    }

    /// Holds back an object's changes from every connection, from the next tick on. Late joiners
    /// get the state from before. Its spawn and its despawn, with the final state, still go.
    pub fn pause(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let root = root_unless_just_ended!(self, object);
        self.world.set_paused(root, true);
        Ok(())
    }

    /// Ends a [`pause`](Self::pause). The next tick sends all that was held back.
    pub fn resume(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let root = root_unless_just_ended!(self, object);
        self.world.set_paused(root, false);
        Ok(())
    }
}

/// Adds a root that is not pooled to the world and to relevancy.
#[inline]
pub(super) fn add_object<T: Replicated>(
    world: &mut World,
    relevancy: &mut Relevancy,
    value: T,
) -> Result<Handle<T>, Error> {
    let route = relevancy.nodes.choose_route(&value)?;
    let object = world.spawn(value)?;
    relevancy.add(world, object.id(), route);
    Ok(object)
}

/// As [`get`](Self::get), but it panics if the object is absent.
impl<T: Replicated> Index<Handle<T>> for Server {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, object: Handle<T>) -> &T {
        let Some(value) = self.get(object) else { no_such_object("server", object) };
        value
    }
}

/// As [`get_mut`](Self::get_mut), but it panics if the object is absent.
impl<T: Replicated> IndexMut<Handle<T>> for Server {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, object: Handle<T>) -> &mut T {
        let Some(value) = self.get_mut(object) else { no_such_object("server", object) };
        value
    }
}
