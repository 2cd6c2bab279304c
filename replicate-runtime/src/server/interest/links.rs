//! The objects whose answers depend on other objects' answers.
//!
//! A *follower* depends on a *leader* in one of three ways: it is the leader's child, it uses the
//! relevancy of the leader as its owner, or it is a *dependent* of the leader, which is then its
//! *principal*. The links never form a cycle.

use std::collections::{BTreeSet, HashSet};

use super::objects::Objects;
use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::base::pairs::paired_with;
use crate::server::world::World;

type Pairs = BTreeSet<(ObjectId, ObjectId)>;

#[derive(Default)]
pub(super) struct Links {
    /// Each parent with each of its children.
    children: Pairs,
    /// Each principal with each of its dependents.
    dependents: Pairs,
    /// Each dependent with each of its principals.
    principals: Pairs,
}

impl Links {
    pub fn principals(&self, dependent: ObjectId) -> impl Iterator<Item = ObjectId> {
        paired_with(&self.principals, dependent)
    }

    /// The objects whose answers an object's verdict reads.
    pub fn leaders(
        &self,
        world: &World,
        objects: &Objects,
        id: ObjectId,
    ) -> impl Iterator<Item = ObjectId> {
        objects.leader(world, id).into_iter().chain(self.principals(id))
    }

    /// The objects whose verdicts may read an object's answer.
    pub fn followers(
        &self,
        world: &World,
        objects: &Objects,
        id: ObjectId,
    ) -> impl Iterator<Item = ObjectId> {
        let owned = world.owned_directly(id).filter(|&owned| objects[owned].use_owner_relevancy);
        owned.chain(paired_with(&self.children, id)).chain(paired_with(&self.dependents, id))
    }

    /// Checks that a link would not close a cycle, and has both objects judged again. The caller
    /// then makes the link.
    pub fn prepare(
        &self,
        world: &World,
        objects: &mut Objects,
        follower: ObjectId,
        leader: ObjectId,
    ) -> Result<(), Error> {
        world.block_of(follower).and(world.block_of(leader))?;
        let (mut open, mut seen) = (vec![leader], HashSet::new());
        // No chain of leaders can end at an object that has no followers.
        let must_search = objects[follower].is_leader;
        while let Some(id) = open.pop() {
            if id == follower {
                return Err(Error::RelevancyCycle(follower));
            }
            if must_search && seen.insert(id) {
                open.extend(objects.followed_owner(world, id));
                open.extend(objects[id].parent);
                open.extend(self.principals(id));
            }
        }
        objects.set(leader, |object| &mut object.is_leader, true);
        objects.mark_dirty(follower);
        Ok(())
    }

    pub fn set_parent(
        &mut self,
        world: &World,
        objects: &mut Objects,
        child: ObjectId,
        parent: Option<ObjectId>,
    ) -> Result<(), Error> {
        world.block_of(child)?;
        match parent {
            Some(parent) => self.prepare(world, objects, child, parent)?,
            None => objects.mark_dirty(child),
        }
        self.remove_child(objects, child);
        objects.set(child, |object| &mut object.parent, parent);
        self.children.extend(parent.map(|parent| (parent, child)));
        Ok(())
    }

    fn remove_child(&mut self, objects: &Objects, child: ObjectId) {
        if let Some(parent) = objects[child].parent {
            let was_listed = self.children.remove(&(parent, child));
            debug_assert!(was_listed, "a parent lists each of its children");
        }
    }

    pub fn add_dependent(
        &mut self,
        world: &World,
        objects: &mut Objects,
        principal: ObjectId,
        dependent: ObjectId,
    ) -> Result<(), Error> {
        self.prepare(world, objects, dependent, principal)?;
        self.dependents.insert((principal, dependent));
        self.principals.insert((dependent, principal));
        Ok(())
    }

    pub fn remove_dependent(
        &mut self,
        objects: &mut Objects,
        principal: ObjectId,
        dependent: ObjectId,
    ) {
        self.dependents.remove(&(principal, dependent));
        self.principals.remove(&(dependent, principal));
        debug_assert_eq!(self.dependents.len(), self.principals.len());
        objects.mark_dirty(dependent);
    }

    /// Unlinks an object that is about to be despawned. Its followers are judged again without it.
    pub fn remove(&mut self, world: &World, objects: &mut Objects, id: ObjectId) {
        self.remove_child(objects, id);
        for principal in self.principals(id).collect::<Vec<_>>() {
            self.remove_dependent(objects, principal, id);
        }
        if objects[id].is_leader {
            for follower in self.followers(world, objects, id).collect::<Vec<_>>() {
                self.remove_dependent(objects, id, follower);
                if self.children.remove(&(id, follower)) {
                    objects.set(follower, |object| &mut object.parent, None);
                }
            }
        }
    }
}
