//! The objects whose answers depend on other objects' answers.
//!
//! A *follower* depends on a *leader* in one of four ways: it is the leader's subobject, it is
//! attached to the leader, it uses the relevancy of the leader as its owner, or it is a *dependent*
//! of the leader, which is then its *principal*. The links never form a cycle.

use std::collections::{BTreeSet, HashSet};

use super::Relevancy;
use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::base::pairs::paired_with;
use crate::server::world::World;

type Pairs = BTreeSet<(ObjectId, ObjectId)>;

#[derive(Default)]
pub(super) struct Links {
    /// Each parent with each root that is attached to it. The world lists its subobjects.
    children: Pairs,
    /// Each principal with each of its dependents.
    dependents: Pairs,
    /// Each dependent with each of its principals.
    principals: Pairs,
}

impl Relevancy {
    pub(super) fn principals(&self, dependent: ObjectId) -> impl Iterator<Item = ObjectId> {
        paired_with(&self.links.principals, dependent)
    }

    /// The objects whose answers an object's verdict reads.
    pub(super) fn leaders(&self, world: &World, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.objects.leader(world, id).into_iter().chain(self.principals(id))
    }

    /// The objects whose verdicts may read an object's answer.
    pub(super) fn followers(&self, world: &World, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        let Self { objects, links, .. } = self;
        let roots = objects[id].is_leader.then(|| {
            let owned = world.owned_directly(id).filter(|&it| objects[it].use_owner_relevancy);
            owned.chain(paired_with(&links.children, id)).chain(paired_with(&links.dependents, id))
        });
        world.children(id).chain(roots.into_iter().flatten())
    }

    /// Call this before a root starts to follow an object. It checks that the link would not close
    /// a cycle, and has both objects judged again.
    pub fn prepare_to_follow(
        &mut self,
        world: &World,
        follower: ObjectId,
        leader: ObjectId,
    ) -> Result<(), Error> {
        world.block_of(follower).and(world.block_of(leader))?;
        let (mut open, mut seen) = (vec![leader], HashSet::new());
        // No chain of leaders can end at an object that has no followers.
        let must_search = self.objects[follower].is_followed();
        while let Some(id) = open.pop() {
            if id == follower {
                return Err(Error::RelevancyCycle(follower));
            }
            if must_search && seen.insert(id) {
                open.extend(self.leaders(world, id).chain(self.objects[id].parent));
            }
        }
        // A follower tells `Far` from `Denied`, so these need an answer even where they are far.
        for id in world.lineage(leader) {
            self.objects.set(id, |object| &mut object.is_leader, true);
        }
        self.objects.mark_dirty(follower);
        Ok(())
    }

    /// Attaches or detaches a live root.
    pub fn set_parent(
        &mut self,
        world: &World,
        child: ObjectId,
        parent: Option<ObjectId>,
    ) -> Result<(), Error> {
        parent.map_or(Ok(()), |parent| self.prepare_to_follow(world, child, parent))?;
        self.detach(child);
        self.objects.set(child, |object| &mut object.parent, parent);
        self.links.children.extend(parent.map(|parent| (parent, child)));
        Ok(())
    }

    fn detach(&mut self, child: ObjectId) {
        if let (Some(parent), None) = (self.objects[child].parent, self.objects[child].filter) {
            let was_listed = self.links.children.remove(&(parent, child));
            debug_assert!(was_listed, "a parent lists each of its children");
            self.objects.set(child, |object| &mut object.parent, None);
        }
    }

    pub fn add_dependent(
        &mut self,
        world: &World,
        principal: ObjectId,
        dependent: ObjectId,
    ) -> Result<(), Error> {
        self.prepare_to_follow(world, dependent, principal)?;
        self.links.dependents.insert((principal, dependent));
        self.links.principals.insert((dependent, principal));
        Ok(())
    }

    pub fn remove_dependent(&mut self, principal: ObjectId, dependent: ObjectId) {
        self.links.dependents.remove(&(principal, dependent));
        self.links.principals.remove(&(dependent, principal));
        debug_assert_eq!(self.links.dependents.len(), self.links.principals.len());
        self.objects.mark_dirty(dependent);
    }

    /// Unlinks an object that is about to be despawned. Its followers are judged again without it.
    pub(super) fn unlink(&mut self, world: &World, id: ObjectId) {
        self.detach(id);
        for principal in self.principals(id).collect::<Vec<_>>() {
            self.remove_dependent(principal, id);
        }
        if self.objects[id].is_leader {
            for follower in self.followers(world, id).collect::<Vec<_>>() {
                self.remove_dependent(id, follower);
                if self.objects[follower].parent == Some(id) {
                    self.detach(follower);
                }
            }
        }
    }
}
