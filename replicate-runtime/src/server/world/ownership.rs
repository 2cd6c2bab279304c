//! Which connection owns each object, directly or through a chain of owning objects, and which
//! team it is on. Both pass down the same chain.

use std::collections::{BTreeMap, BTreeSet};

use super::objects::{Objects, breadth_first};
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

#[derive(Default)]
pub(super) struct Ownership {
    /// Each owner, paired with each live root that it owns directly. The links in the other direction
    /// are the `owner` and `access.owner` of each object's details, which this keeps in step.
    roots: BTreeSet<(Owner, ObjectId)>,
    /// The team of each connection that has one.
    teams: BTreeMap<ConnectionId, u64>,
}

impl Ownership {
    pub fn roots_of(&self, owner: Owner) -> impl Iterator<Item = ObjectId> {
        paired_with(&self.roots, owner)
    }

    /// An object's subobjects, and the roots that it owns directly.
    fn under(&self, objects: &Objects, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        objects.children(id).chain(self.roots_of(Owner::Object(id)))
    }

    /// Some objects and then all that they own, directly or not.
    pub fn with_owned(
        &self,
        objects: &Objects,
        owners: impl IntoIterator<Item = ObjectId>,
    ) -> Vec<ObjectId> {
        breadth_first(owners, |id| self.under(objects, id)).into_vec()
    }

    /// Gives a live root a direct owner.
    pub fn set_owner(
        &mut self,
        objects: &mut Objects,
        id: ObjectId,
        owner: Owner,
    ) -> Result<(), Error> {
        let previous = objects.details(id)?.owner;
        debug_assert!(objects.parent_of(id).is_none());
        objects.check_owner(id, owner)?;
        let was_listed = self.roots.remove(&(previous, id));
        debug_assert_eq!(was_listed, previous != Owner::None);
        self.roots.extend((owner != Owner::None).then_some((owner, id)));
        objects.details_mut(id).owner = owner;
        if let Owner::Object(owner) = owner {
            objects.details_mut(owner).has_owned = true;
        }
        self.pass_down(objects, id, objects.connection_of(owner));
        self.pass_team_down(objects, id);
        Ok(())
    }

    /// Sets the owning connection of a live object, and of all that it owns.
    pub fn pass_down(&self, objects: &mut Objects, id: ObjectId, to: Option<ConnectionId>) {
        let (mut next, mut later) = (Some(id), Vec::new());
        while let Some(object) = next {
            // An object that a client writes stays that client's until its last writes arrive.
            let access = objects.access(object);
            if access.owner != to && access.delegated_at == 0 {
                objects.log_access_edit(object).expect("only live objects have owners").owner = to;
                later.extend(self.under(objects, object));
            }
            next = later.pop();
        }
    }

    pub fn team_of(&self, objects: &Objects, member: Owner) -> Option<u64> {
        match member {
            Owner::None => None,
            Owner::Connection(connection) => self.teams.get(&connection).copied(),
            Owner::Object(id) => objects.details(id).ok()?.access.team,
        }
    }

    pub fn set_team(&mut self, objects: &mut Objects, member: Owner, team: Option<u64>) {
        match member {
            Owner::None => {}
            Owner::Connection(connection) => {
                self.teams.remove(&connection);
                self.teams.extend(team.map(|team| (connection, team)));
                self.roots_of(member).for_each(|id| self.pass_team_down(objects, id));
            }
            Owner::Object(id) => {
                objects.details_mut(id).team = team;
                self.pass_team_down(objects, id);
            }
        }
    }

    /// Works out the team of a live object, and of all that takes its team from it.
    pub fn pass_team_down(&self, objects: &mut Objects, id: ObjectId) {
        let (mut next, mut later) = (Some(id), Vec::new());
        while let Some(object) = next {
            let details = objects.slot_details(object);
            let team = details.team.or_else(|| self.team_of(objects, objects.direct_owner(object)));
            if details.access.team != team {
                objects.log_access_edit(object).expect("only live objects are owned").team = team;
                later.extend(self.under(objects, object));
            }
            next = later.pop();
        }
    }

    pub fn disown_all(&mut self, objects: &mut Objects, owner: Owner) {
        for id in self.roots_of(owner).collect::<Vec<_>>() {
            self.set_owner(objects, id, Owner::None).expect("only live objects have owners");
        }
    }

    /// Unlinks an object that is being despawned. The object keeps its access, which decides who
    /// sees its final state.
    pub fn remove(&mut self, objects: &mut Objects, id: ObjectId) {
        let details = objects.slot_details(id);
        if details.owner != Owner::None {
            self.roots.remove(&(details.owner, id));
        }
        if details.has_owned {
            self.disown_all(objects, Owner::Object(id));
        }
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
