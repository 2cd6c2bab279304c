//! Objects that clients write or spawn, and the master client.

use std::time::Duration;

use super::objects::add_object;
use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::model::declare::{Replicated, Transfer};
use crate::server::Server;
use crate::server::authority::{ClientWrite, RefusedWrites, Verdict};
use crate::server::world::Owner;

impl Server {
    /// The client that writes an object, if the server does not.
    pub fn writer(&self, object: impl Into<ObjectId>) -> Option<ConnectionId> {
        self.authority.writers.writer(self.root(object).ok()?)
    }

    /// An object's transfer mode. It is `Server` for a type without `authority`.
    pub fn transfer(&self, object: impl Into<ObjectId>) -> Option<Transfer> {
        Some(self.authority.writers.transfer(self.root(object).ok()?))
    }

    /// Overrides the transfer mode of an object whose type has `authority`. The object keeps its
    /// owner, unless the mode is [`Transfer::Master`].
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key.
    pub fn set_transfer(
        &mut self,
        object: impl Into<ObjectId>,
        transfer: Transfer,
    ) -> Result<(), Error> {
        let id = root_unless_just_ended!(self, object);
        let (authority, cx) = &mut self.authority();
        authority.writers.set_transfer(cx, id, transfer)
    }

    /// How long a writer keeps a [`Transfer::Take`] object before another client can take it:
    /// half a second unless set.
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key.
    pub fn set_take_cooldown(
        &mut self,
        object: impl Into<ObjectId>,
        cooldown: Duration,
    ) -> Result<(), Error> {
        let id = root_unless_just_ended!(self, object);
        self.authority.writers.settings(&self.world, id).map(|object| object.cooldown = cooldown)
    }

    /// How long a handover waits for the writer's last writes: up to 600 seconds, and 3 unless
    /// set. Those that come later are refused. A writer that has had no copy of its object for as
    /// long loses it to any claim.
    pub fn set_handover_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        Error::check_range("the handover time-out in seconds", timeout.as_secs_f64(), 0.0, 600.0)?;
        self.authority.writers.handover_timeout = timeout;
        Ok(())
    }

    /// Has `check` see each client's write to a `T`, and each spawn of one, before it takes
    /// effect. It replaces any earlier check. Without one, every value within its bounds is accepted.
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key.
    pub fn set_write_check<T: Replicated>(
        &mut self,
        check: impl FnMut(ClientWrite<'_, T>) -> Verdict + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.authority.checker.set_check(self.authority_type::<T>()?, check);
        Ok(())
    }

    /// Refuses the claims that `allows` does not accept. It replaces any earlier rule.
    pub fn set_claim_check(
        &mut self,
        allows: impl FnMut(ConnectionId, ObjectId) -> bool + Send + Sync + 'static,
    ) {
        self.authority.writers.claim_check = Some(Box::new(allows));
    }

    /// The writes that the server has refused, of all its connections, past and present.
    pub fn refused_writes(&self) -> RefusedWrites {
        self.authority.checker.refused()
    }

    /// The same, for one open connection.
    pub fn refused_writes_of(&self, connection: ConnectionId) -> Option<RefusedWrites> {
        self.connections.contains(connection).then(|| self.authority.checker.refused_of(connection))
    }

    /// Lets each client [spawn](crate::Client::spawn) objects of a type with `authority`, until
    /// `quota` of those that it spawned are live, whoever owns them by then. A quota of 0 ends
    /// that, and despawns nothing.
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key.
    pub fn allow_client_spawns<T: Replicated>(&mut self, quota: usize) -> Result<(), Error> {
        let object_type = self.authority_type::<T>()?;
        self.world.usable_type::<T>()?;
        self.authority.spawns.allow(object_type, quota, |world, relevancy, value| {
            let value = value.downcast::<T>().expect("it comes from a store of this type");
            add_object(world, relevancy, *value).map(ObjectId::from)
        });
        Ok(())
    }

    /// The client that writes the [`Transfer::Master`] objects. In a game that has such objects or
    /// types, the oldest admitted connection that is no replay becomes it whenever there is none.
    pub fn master(&self) -> Option<ConnectionId> {
        self.authority.writers.master()
    }

    /// Makes a connection the master. Each `Master` object follows once the last master's writes
    /// to it have arrived.
    pub fn set_master(&mut self, connection: ConnectionId) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get(connection)?;
        let (authority, cx) = &mut self.authority();
        authority.writers.set_master(cx, connection);
        Ok(())
    }

    /// The index of a type that has `authority`.
    fn authority_type<T: Replicated>(&self) -> Result<usize, Error> {
        T::descriptor().transfer().ok_or(Error::NoAuthorityKey(T::descriptor().name()))?;
        self.schema().type_index::<T>()
    }

    /// Tells authority of a new root, if its type has `authority`.
    #[inline]
    pub(super) fn register_authority(&mut self, object: impl Into<ObjectId>) {
        let id = object.into();
        if let Some(transfer) = self.world.table(self.world.type_of(id)).descriptor.transfer() {
            let (authority, cx) = &mut self.authority();
            authority.writers.add_object(cx, id, transfer);
        }
    }

    /// Changes a root's owner, which waits for a handover if a client writes the object.
    pub(super) fn reassign(&mut self, id: ObjectId, owner: Owner) -> Result<(), Error> {
        let (authority, cx) = &mut self.authority();
        authority.writers.reassign(cx, id, owner)
    }

    /// Deals with an object that the game has given to a connection which has just closed.
    pub(super) fn orphan(&mut self, id: ObjectId, connection: ConnectionId) {
        let (authority, cx) = &mut self.authority();
        authority.writers.orphan(cx, id, connection);
    }
}
