//! Components and subobjects.

use crate::base::condition::Condition;
use crate::base::error::Error;
use crate::base::id::{Handle, ObjectId};
use crate::model::declare::Replicated;
use crate::server::Server;
use crate::server::interest::SubobjectFilter;

impl Server {
    /// Adds a part to an object or to another subobject. It has its own handle, properties and
    /// handlers, and takes its owner, relevancy, dormancy, priority, update rate and copy mode
    /// from its root. If its type is `owner_only` or `team_only`, only the owner or the team gets it.
    ///
    /// [`despawn`](Self::despawn) removes it.
    ///
    /// # Errors
    ///
    /// [`Error::TooManySubobjects`], [`Error::MissingContext`] or [`Error::TooManyObjects`].
    pub fn add_subobject<T: Replicated>(
        &mut self,
        parent: impl Into<ObjectId>,
        value: T,
    ) -> Result<Handle<T>, Error> {
        let parent = parent.into();
        let root = self.world.root_with_room(parent)?;
        let subobject = self.world.spawn(value)?;
        self.world.adopt(parent, subobject.id());
        self.world.skip_wait(root);
        self.relevancy.add_subobject(&self.world, parent, subobject.id());
        Ok(subobject)
    }

    /// As [`add_subobject`](Self::add_subobject), for one that [`component`](Self::component)
    /// finds by its type. It is an error if the parent has one of that type.
    ///
    /// # Errors
    ///
    /// [`Error::DuplicateComponent`] in that case, and those of `add_subobject`.
    pub fn add_component<T: Replicated>(
        &mut self,
        parent: impl Into<ObjectId>,
        value: T,
    ) -> Result<Handle<T>, Error> {
        let parent = parent.into();
        match self.component::<T>(parent) {
            Some(_) => Err(Error::DuplicateComponent(T::descriptor().name())),
            None => self.add_subobject(parent, value),
        }
    }

    /// An object's subobject of type `T`. Of several, it is the first in order of id.
    pub fn component<T: Replicated>(&self, parent: impl Into<ObjectId>) -> Option<Handle<T>> {
        self.subobjects(parent).map(Handle::from).find(|&subobject| self.get(subobject).is_some())
    }

    /// The subobjects directly under an object, in order of id.
    pub fn subobjects(&self, parent: impl Into<ObjectId>) -> impl Iterator<Item = ObjectId> {
        self.world.children(parent.into())
    }

    /// The object that this one is a subobject of.
    pub fn parent_of(&self, subobject: impl Into<ObjectId>) -> Option<ObjectId> {
        let id = subobject.into();
        self.world.block_of(id).ok().and_then(|_| self.world.parent_of(id))
    }

    /// The object at the top of this one's parents, or itself if it has none.
    pub fn root_of(&self, object: impl Into<ObjectId>) -> Option<ObjectId> {
        self.root(object).ok()
    }

    /// Says which connections get a subobject, of those that get its parent. A new subobject is
    /// registered with [`Condition::None`]. Where the condition stops holding, the copy ends.
    ///
    /// Under `InitialOnly` and `InitialOrOwner` the copy stays after its first sight, and gets no
    /// changes. The switch of `Custom` is [`set_subobject_enabled`](Self::set_subobject_enabled).
    /// `Dynamic` holds until this is called with another condition.
    ///
    /// # Errors
    ///
    /// [`Error::NotSubobject`] for a root.
    pub fn register_subobject(
        &mut self,
        subobject: impl Into<ObjectId>,
        condition: Condition,
    ) -> Result<(), Error> {
        let id = subobject.into();
        self.edit_filter(id, self.relevancy.registration(id, condition))
    }

    /// Ends the copies of a subobject and of those under it, until it is registered again. The
    /// server keeps its value and its handle.
    ///
    /// # Errors
    ///
    /// [`Error::NotSubobject`] for a root.
    pub fn unregister_subobject(&mut self, subobject: impl Into<ObjectId>) -> Result<(), Error> {
        self.edit_filter(subobject.into(), |filter| filter.condition = None)
    }

    /// Switches a subobject's replication off, as unregistering it does, or on again. It keeps
    /// its condition.
    ///
    /// # Errors
    ///
    /// [`Error::NotSubobject`] for a root.
    pub fn set_subobject_enabled(
        &mut self,
        subobject: impl Into<ObjectId>,
        on: bool,
    ) -> Result<(), Error> {
        self.edit_filter(subobject.into(), |filter| filter.switched_on = on)
    }

    fn edit_filter(
        &mut self,
        id: ObjectId,
        edit: impl FnOnce(&mut SubobjectFilter),
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, id);
        self.world.block_of(id)?;
        let has_stopped = self.relevancy.edit_filter(id, edit)?;
        for id in self.world.with_descendants(id) {
            self.world.update_initial_only(id, self.relevancy.condition_of(id));
            if has_stopped {
                self.fan_out.dismiss_everywhere(id, &self.world, &mut self.connections);
                self.authority.writers.wake(&self.world, id);
                self.relevancy.mark_dirty(id);
            }
        }
        Ok(())
    }

    /// Puts a subobject in a group. It then goes only to the connections that have
    /// [joined](Self::join_group) any of its groups, and for which its condition holds too.
    ///
    /// # Errors
    ///
    /// [`Error::NotSubobject`] for a root.
    pub fn add_to_net_group(
        &mut self,
        subobject: impl Into<ObjectId>,
        group: u64,
    ) -> Result<(), Error> {
        let subobject = subobject.into();
        ignore_if_just_ended!(self, subobject);
        self.relevancy.set_net_group(&self.world, subobject, group, true)
    }

    /// Takes a subobject out of a group. Out of its last, it goes to nobody until it is given
    /// another or is [registered](Self::register_subobject) again.
    ///
    /// # Errors
    ///
    /// [`Error::NotSubobject`] for a root.
    pub fn remove_from_net_group(
        &mut self,
        subobject: impl Into<ObjectId>,
        group: u64,
    ) -> Result<(), Error> {
        let subobject = subobject.into();
        ignore_if_just_ended!(self, subobject);
        self.relevancy.set_net_group(&self.world, subobject, group, false)
    }
}
