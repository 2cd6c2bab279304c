//! Which connection owns each object, directly or through a chain of owning objects.

use std::collections::BTreeSet;

use super::family::breadth_first;
use super::objects::Objects;
use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::pairs::paired_with;

/// What owns an object directly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Owner {
    #[default]
    None,
    Connection(ConnectionId),
    Object(ObjectId),
}

/// Each owner, paired with each live object that it owns directly. The links in the other
/// direction are the `owner` and `access.owner` of each object's details, which this keeps in step.
#[derive(Default)]
pub(super) struct Ownership(BTreeSet<(Owner, ObjectId)>);

impl Ownership {
    pub fn owned_directly(&self, owner: Owner) -> impl Iterator<Item = ObjectId> {
        paired_with(&self.0, owner)
    }

    /// Every object that `owner` owns, directly or not, owners first.
    pub fn all_owned(&self, owner: Owner) -> Vec<ObjectId> {
        breadth_first(self.owned_directly(owner), |id| self.owned_directly(Owner::Object(id)))
    }

    /// Gives a live object a direct owner, and passes the owning connection down to all that the
    /// object owns.
    pub fn set_owner(
        &mut self,
        objects: &mut Objects,
        id: ObjectId,
        owner: Owner,
    ) -> Result<(), Error> {
        let previous = objects.details(id)?.owner;
        objects.check_owner(id, owner)?;
        let was_listed = self.0.remove(&(previous, id));
        debug_assert_eq!(was_listed, previous != Owner::None);
        if owner != Owner::None {
            self.0.insert((owner, id));
        }
        objects.details_mut(id).owner = owner;

        let connection = objects.connection_of(owner);
        let (mut next, mut later) = (Some(id), Vec::new());
        while let Some(object) = next {
            // An object that a client writes stays that client's until its last writes arrive.
            let access = &objects.details(object)?.access;
            if access.owner != connection && access.delegated_at == 0 {
                objects.log_access_edit(object)?.owner = connection;
                later.extend(self.owned_directly(Owner::Object(object)));
            }
            next = later.pop();
        }
        Ok(())
    }

    pub fn disown_all(&mut self, objects: &mut Objects, owner: Owner) {
        for id in self.owned_directly(owner).collect::<Vec<_>>() {
            self.set_owner(objects, id, Owner::None).expect("only live objects have owners");
        }
    }

    /// Unlinks an object that is being despawned. The object keeps its access, which decides who
    /// sees its final state.
    pub fn remove(&mut self, objects: &mut Objects, id: ObjectId) {
        self.0.remove(&(objects.direct_owner(id), id));
        self.disown_all(objects, Owner::Object(id));
    }
}

#[cfg(test)]
mod tests {
    use super::super::World;
    use super::super::tests::{spawn, world};
    use super::*;

    /// A connection that owns the first object, which owns the second, which owns the third.
    fn chain(world: &mut World) -> (ConnectionId, [ObjectId; 3]) {
        let (connection, [a, b, c]) = (ConnectionId::new(1, 0), [(); 3].map(|()| spawn(world)));
        world.set_owner(c, Owner::Object(b)).unwrap();
        world.set_owner(b, Owner::Object(a)).unwrap();
        world.set_owner(a, Owner::Connection(connection)).unwrap();
        (connection, [a, b, c])
    }

    #[test]
    fn the_connection_is_passed_down_a_chain_and_a_cycle_is_refused() {
        let world = &mut world();
        let (connection, [a, b, c]) = chain(world);
        assert!(matches!(world.set_owner(a, Owner::Object(c)), Err(Error::OwnershipCycle(_))));
        assert_eq!(world.access(c).owner, Some(connection));
        assert_eq!(world.owned_by(connection), [a, b, c]);
    }

    #[test]
    fn a_despawned_link_keeps_its_connection_and_those_below_it_lose_theirs() {
        let world = &mut world();
        let (connection, [a, b, c]) = chain(world);
        world.despawn(b);
        assert_eq!([b, c].map(|id| world.access(id).owner), [Some(connection), None]);
        assert_eq!(world.owned_by(connection), [a]);
    }
}
