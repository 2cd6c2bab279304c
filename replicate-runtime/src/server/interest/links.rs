//! The objects whose answers depend on other objects'.

use std::collections::{BTreeSet, HashSet};

use super::Relevancy;
use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::base::pairs::paired_with;
use crate::server::world::{Owner, World};

type Pairs = BTreeSet<(ObjectId, ObjectId)>;

#[derive(Default)]
pub(super) struct Links {
    children: Pairs,
    dependents: Pairs,
    /// The same pairs, each the other way round.
    principals: Pairs,
}

impl Links {
    pub fn principals(&self, dependent: ObjectId) -> impl Iterator<Item = ObjectId> {
        paired_with(&self.principals, dependent)
    }
}

impl Relevancy {
    /// The owning object whose relevancy this one uses.
    fn used_owner(&self, world: &World, id: ObjectId) -> Option<ObjectId> {
        match self.sites[id]
            .use_owner_relevancy
            .then(|| world.block(id.block()).details(id.slot()).owner)
        {
            Some(Owner::Object(owner)) => Some(owner),
            _ => None,
        }
    }

    /// The object whose answer this one has.
    #[inline]
    pub(super) fn leader(&self, world: &World, id: ObjectId) -> Option<ObjectId> {
        self.used_owner(world, id).or(self.sites[id].parent)
    }

    /// The objects whose answers may depend on this one's.
    pub(super) fn followers(&self, world: &World, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        let owned = world.owned_directly(id).filter(|&owned| self.sites[owned].use_owner_relevancy);
        owned
            .chain(paired_with(&self.links.children, id))
            .chain(paired_with(&self.links.dependents, id))
    }

    /// Prepares for `follower`'s answer to depend on `leader`'s, unless that would close a cycle.
    pub fn link(
        &mut self,
        world: &World,
        follower: ObjectId,
        leader: ObjectId,
    ) -> Result<(), Error> {
        world.block_of(follower).and(world.block_of(leader))?;
        let (mut upward, mut seen) = (vec![leader], HashSet::new());
        // Nothing above can lead back to an object that nothing follows.
        let can_return = self.sites[follower].leads;
        while let Some(id) = upward.pop() {
            if id == follower {
                return Err(Error::RelevancyCycle(follower));
            }
            if can_return && seen.insert(id) {
                upward.extend(self.used_owner(world, id).into_iter().chain(self.sites[id].parent));
                upward.extend(self.links.principals(id));
            }
        }
        if !self.sites[leader].leads {
            self.edit(leader).leads = true;
        }
        self.edit(follower);
        Ok(())
    }

    pub fn attach(
        &mut self,
        world: &World,
        child: ObjectId,
        parent: Option<ObjectId>,
    ) -> Result<(), Error> {
        world.block_of(child)?;
        parent.map(|parent| self.link(world, child, parent)).transpose()?;
        if let Some(old) = std::mem::replace(&mut self.edit(child).parent, parent) {
            self.links.children.remove(&(old, child));
        }
        self.links.children.extend(parent.map(|parent| (parent, child)));
        Ok(())
    }

    pub fn add_dependent(
        &mut self,
        world: &World,
        principal: ObjectId,
        dependent: ObjectId,
    ) -> Result<(), Error> {
        self.link(world, dependent, principal)?;
        self.links.dependents.insert((principal, dependent));
        self.links.principals.insert((dependent, principal));
        Ok(())
    }

    pub fn remove_dependent(&mut self, principal: ObjectId, dependent: ObjectId) {
        self.links.dependents.remove(&(principal, dependent));
        self.links.principals.remove(&(dependent, principal));
        self.edit(dependent);
    }

    /// Unlinks an object that is about to be despawned. Its followers then stand on their own.
    pub(super) fn unlink(&mut self, world: &World, id: ObjectId) {
        if let Some(parent) = self.sites[id].parent.take() {
            self.links.children.remove(&(parent, id));
        }
        for principal in self.links.principals(id).collect::<Vec<_>>() {
            self.remove_dependent(principal, id);
        }
        if self.sites[id].leads {
            for follower in self.followers(world, id).collect::<Vec<_>>() {
                self.remove_dependent(id, follower);
                self.sites[follower].parent.take_if(|parent| *parent == id);
                self.links.children.remove(&(id, follower));
            }
        }
    }
}
