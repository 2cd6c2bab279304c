//! Owners, and the other facts that conditions ask about.

use crate::base::condition::Condition;
use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::server::Server;
use crate::server::world::{Access, Owner};

impl Server {
    /// Gives an object to a connection, or to nobody. It replaces any owning object.
    ///
    /// If a client [writes](Self::writer) the object, the owner changes only once that client's
    /// last writes have arrived.
    ///
    /// # Errors
    ///
    /// [`Error::FollowsMaster`] if the object belongs to the master client.
    pub fn set_owner(
        &mut self,
        object: impl Into<ObjectId>,
        owner: Option<ConnectionId>,
    ) -> Result<(), Error> {
        let id = object.into();
        ignore_if_just_ended!(self, id);
        if let Some(gone) = owner.filter(|&owner| self.has_just_ended(owner)) {
            return match self.writer(id) {
                // The handover will find that the new owner has left.
                Some(_) => self.reassign(id, Owner::Connection(gone)),
                None => self.reassign(id, Owner::None).map(|()| self.orphan(id, gone)),
            };
        }
        owner.map(|owner| self.connections.get(owner)).transpose()?;
        self.reassign(id, owner.map_or(Owner::None, Owner::Connection))
    }

    /// Gives an object to another, as a weapon to a pawn. Whoever owns `owner`, now or later,
    /// owns `object` too. [`set_owner`](Self::set_owner) undoes it.
    ///
    /// If the object's type has `authority`, that connection also writes the object.
    ///
    /// # Errors
    ///
    /// [`Error::OwnershipCycle`] or [`Error::RelevancyCycle`] if that would close a cycle, and
    /// [`Error::FollowsMaster`] if the object belongs to the master client.
    pub fn set_owning_object(
        &mut self,
        object: impl Into<ObjectId>,
        owner: impl Into<ObjectId>,
    ) -> Result<(), Error> {
        let (id, owner) = (object.into(), owner.into());
        ignore_if_just_ended!(self, id);
        let next = if self.has_just_ended(owner) { Owner::None } else { Owner::Object(owner) };
        self.reassign(id, next)?;
        if let Some(gone) = self.ended.lost_owner(&self.world, owner) {
            self.orphan(id, gone);
        }
        Ok(())
    }

    /// The connection that owns an object, directly or through owning objects.
    pub fn owner(&self, object: impl Into<ObjectId>) -> Option<ConnectionId> {
        self.world.details(object.into()).ok()?.access.owner
    }

    /// The object that [`set_owning_object`](Self::set_owning_object) gave this one to.
    pub fn owning_object(&self, object: impl Into<ObjectId>) -> Option<ObjectId> {
        let id = object.into();
        match self.world.block_of(id).map(|_| self.world.direct_owner(id)).ok()? {
            Owner::Object(owner) => Some(owner),
            Owner::None | Owner::Connection(_) => None,
        }
    }

    /// Marks an object as one that its owner drives. That connection's role is then autonomous,
    /// and no longer simulated.
    pub fn set_autonomous(
        &mut self,
        object: impl Into<ObjectId>,
        autonomous: bool,
    ) -> Result<(), Error> {
        self.edit_family_access(object.into(), |access| access.autonomous = autonomous)
    }

    /// Marks an object as replicating physics, for the `SimulatedOrPhysics` conditions. Clients
    /// then [forecast](crate::Client::forecast) its `body` fields.
    pub fn set_replicates_physics(
        &mut self,
        object: impl Into<ObjectId>,
        physics: bool,
    ) -> Result<(), Error> {
        self.edit_family_access(object.into(), |access| access.physics = physics)
    }

    fn edit_family_access(
        &mut self,
        root: ObjectId,
        edit: impl Fn(&mut Access),
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, root);
        for id in self.world.with_descendants(self.only_root(root)?) {
            edit(self.world.edit_access(id)?);
            if id != root {
                self.relevancy.mark_dirty(id);
            }
        }
        Ok(())
    }

    /// Marks a connection as a replay, for the conditions that name replays.
    pub fn set_replay(&mut self, connection: ConnectionId, replay: bool) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get_mut(connection)?.replay = replay;
        self.relevancy.set_replay(connection.index(), replay);
        Ok(())
    }

    /// Switches one object's `cond = "Custom"` property on or off.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchProperty`], or [`Error::WrongCondition`] if the property is declared with
    /// another condition.
    pub fn set_custom_condition(
        &mut self,
        object: impl Into<ObjectId>,
        property: &str,
        on: bool,
    ) -> Result<(), Error> {
        let condition = if on { Condition::None } else { Condition::Never };
        self.override_condition(object.into(), property, Condition::Custom, condition)
    }

    /// Sets the condition of one object's `cond = "Dynamic"` property. It cannot be `Custom`,
    /// `Dynamic` or `NetGroup`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidCondition`] for those. [`Error::NoSuchProperty`], or
    /// [`Error::WrongCondition`] if the property is declared with another condition.
    pub fn set_dynamic_condition(
        &mut self,
        object: impl Into<ObjectId>,
        property: &str,
        condition: Condition,
    ) -> Result<(), Error> {
        if matches!(condition, Condition::Custom | Condition::Dynamic | Condition::NetGroup) {
            return Err(Error::InvalidCondition(condition));
        }
        self.override_condition(object.into(), property, Condition::Dynamic, condition)
    }

    fn override_condition(
        &mut self,
        id: ObjectId,
        name: &str,
        needed: Condition,
        condition: Condition,
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, id);
        let property = self.world.table_of(id)?.property(name)?;
        if property.condition() != needed {
            let type_name = self.world.table_of(id)?.descriptor.name();
            return Err(Error::WrongCondition { type_name, property: property.name(), needed });
        }
        self.world.edit_access(id)?.set_override(property.index(), condition);
        Ok(())
    }
}
