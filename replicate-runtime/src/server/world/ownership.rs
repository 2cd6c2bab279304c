//! Which connection owns each object, directly or through a chain of owning objects.

use std::collections::BTreeSet;

use super::world::World;
use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::pairs::paired_with;
use crate::event::ServerEvent;

/// What owns an object directly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Owner {
    #[default]
    None,
    Connection(ConnectionId),
    Object(ObjectId),
}

/// Each owner with each object that it owns directly.
#[derive(Default)]
pub(super) struct Ownership(BTreeSet<(Owner, ObjectId)>);

impl Ownership {
    fn owned_by(&self, owner: Owner) -> impl Iterator<Item = ObjectId> {
        paired_with(&self.0, owner)
    }

    /// Every object that `owner` owns, directly or not, owners first.
    fn descendants(&self, owner: Owner) -> Vec<ObjectId> {
        let mut found: Vec<_> = self.owned_by(owner).collect();
        let mut next = 0;
        while let Some(&object) = found.get(next) {
            found.extend(self.owned_by(Owner::Object(object)));
            next += 1;
        }
        found
    }
}

impl World {
    pub fn set_owner(&mut self, id: ObjectId, owner: Owner) -> Result<(), Error> {
        let previous = self.details(id)?.owner;
        self.check_owner(id, owner)?;
        self.ownership.0.remove(&(previous, id));
        if owner != Owner::None {
            self.ownership.0.insert((owner, id));
        }
        self.details_mut(id)?.owner = owner;
        let (connection, mut next, mut later) = (self.connection_of(owner), Some(id), Vec::new());
        while let Some(object) = next {
            // What a client writes stays that client's until its last writes have arrived.
            let access = &self.details(object)?.access;
            if access.owner != connection && access.delegated_at == 0 {
                self.edit_access(object)?.owner = connection;
                later.extend(self.owned_directly(object));
            }
            next = later.pop();
        }
        Ok(())
    }

    /// The connection that an owner stands for.
    pub fn connection_of(&self, owner: Owner) -> Option<ConnectionId> {
        match owner {
            Owner::None => None,
            Owner::Connection(connection) => Some(connection),
            Owner::Object(object) => self.details(object).ok()?.access.owner,
        }
    }

    /// What owns a live object directly.
    pub fn direct_owner(&self, id: ObjectId) -> Owner {
        self.blocks[id.block()].details[id.slot()].owner
    }

    /// The objects whose owning connections may have changed since the last tick.
    pub fn newly_owned(&self) -> impl Iterator<Item = ObjectId> {
        self.access_edits.iter().map(|edit| edit.0)
    }

    /// Checks that an object would not come to own itself.
    pub fn check_owner(&self, id: ObjectId, mut owner: Owner) -> Result<(), Error> {
        while let Owner::Object(object) = owner {
            if object == id {
                return Err(Error::OwnershipCycle(id));
            }
            owner = self.details(object)?.owner;
        }
        Ok(())
    }

    fn disown_all(&mut self, owner: Owner) {
        for object in self.ownership.owned_by(owner).collect::<Vec<_>>() {
            self.set_owner(object, Owner::None).expect("only live objects have owners");
        }
    }

    /// Unlinks an object that is being despawned. It keeps its access for its final state.
    pub(super) fn leave_ownership(&mut self, id: ObjectId) {
        let owner = self.blocks[id.block()].details[id.slot()].owner;
        self.ownership.0.remove(&(owner, id));
        self.disown_all(Owner::Object(id));
    }

    pub fn owned_directly(&self, owner: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.ownership.owned_by(Owner::Object(owner))
    }

    /// Every object that a connection owns, directly or not.
    pub fn owned_by(&self, connection: ConnectionId) -> Vec<ObjectId> {
        self.ownership.descendants(Owner::Connection(connection))
    }

    /// An object, and every object that it owns, directly or not.
    pub fn with_owned(&self, id: ObjectId) -> Vec<ObjectId> {
        std::iter::once(id).chain(self.ownership.descendants(Owner::Object(id))).collect()
    }

    /// Returns what the connection owned.
    pub fn remove_connection(&mut self, connection: ConnectionId) -> Vec<ObjectId> {
        let owned = self.owned_by(connection);
        owned.iter().for_each(|&id| self.report_owner_left(id, connection));
        self.disown_all(Owner::Connection(connection));
        owned
    }

    /// A subobject has no event, since it ends with its root.
    pub fn report_owner_left(&mut self, id: ObjectId, connection: ConnectionId) {
        if self.parent_of(id).is_none() {
            let object = self.event_object(id);
            self.events.push(ServerEvent::OwnerLeft { object, connection });
        }
    }
}
