//! Subobjects, and the groups in which objects are delivered.
//!
//! A *family* is the objects that a client must get together or in order: a root with its
//! subobjects, or all the lives of one pooled object with theirs.

use smallvec::SmallVec;

use super::access::InitialOnly;
use super::objects::Objects;
use crate::base::condition::Condition;
use crate::base::id::ObjectId;

/// The live subobjects directly under one parent, in order of id.
pub(super) struct Children {
    /// A removal leaves a hole, which is an id of generation 0. Closing each hole at once would
    /// make the removal of all take quadratic time.
    ids: SmallVec<[ObjectId; 2]>,
    holes: usize,
}

impl Children {
    pub const NONE: Self = Self { ids: SmallVec::new_const(), holes: 0 };

    pub fn iter(&self) -> impl Iterator<Item = ObjectId> {
        self.ids.iter().copied().filter(|id| id.generation != 0)
    }

    fn insert(&mut self, child: ObjectId) {
        self.ids.insert(self.ids.partition_point(|&id| id < child), child);
    }

    fn remove(&mut self, child: ObjectId) {
        let place = self.ids.binary_search(&child).expect("a parent lists its live subobjects");
        self.ids[place].generation = 0;
        self.holes += 1;
        if 2 * self.holes > self.ids.len() {
            self.ids.retain(|id| id.generation != 0);
            self.holes = 0;
        }
    }
}

#[derive(Default)]
pub(super) struct Families {
    /// The members of each family in order of spawn. A despawned member stays until its slot is
    /// freed. This is not a `Slab`, so that a vacant list keeps its buffer for the next family.
    members: Vec<Vec<ObjectId>>,
    vacant: Vec<u32>,
    /// The families that still list members which have left.
    to_compact: Vec<u32>,
    /// False until some subobject has been initial-only, which in most games is never.
    pub has_had_initial_only: bool,
}

impl Families {
    #[inline]
    pub fn members(&self, objects: &Objects, id: ObjectId) -> &[ObjectId] {
        objects.relatives(id).family.map_or(&[], |family| &self.members[family as usize])
    }

    /// Puts a new object under a live parent, and into the family of their root.
    pub fn add_child(&mut self, objects: &mut Objects, parent: ObjectId, child: ObjectId) {
        let root = objects.root_of(parent);
        debug_assert_eq!(objects.parent_of(child), Some(parent));
        objects.relatives_mut(parent).children.insert(child);
        objects.relatives_mut(root).descendants += 1;
        self.join(objects, root, child);
        self.update_initial_only(objects, child, None);
    }

    /// Adds `newcomer` to the family of `member`, which is founded if there is none.
    pub fn join(&mut self, objects: &mut Objects, member: ObjectId, newcomer: ObjectId) {
        debug_assert!(objects.relatives(newcomer).family.is_none());
        let family = objects.relatives(member).family.unwrap_or_else(|| {
            let family = self.vacant.pop().unwrap_or_else(|| {
                self.members.push(Vec::new());
                self.members.len() as u32 - 1
            });
            debug_assert!(self.members[family as usize].is_empty());
            self.members[family as usize].push(member);
            family
        });
        self.members[family as usize].push(newcomer);
        set_family(objects, member, Some(family));
        set_family(objects, newcomer, Some(family));
    }

    /// Takes out a member of which no client has a copy. [`Self::compact`] must follow.
    pub fn leave(&mut self, objects: &mut Objects, id: ObjectId) {
        self.to_compact.extend(objects.relatives(id).family);
        set_family(objects, id, None);
    }

    /// Drops the members that have left, in one pass over each family however many they are. A
    /// family with one member left is dissolved.
    pub fn compact(&mut self, objects: &mut Objects) {
        self.to_compact.sort_unstable();
        self.to_compact.dedup();
        while let Some(family) = self.to_compact.pop() {
            let members = &mut self.members[family as usize];
            members.retain(|&id| objects.relatives(id).family.is_some());
            if members.len() < 2 {
                if let Some(last) = members.pop() {
                    set_family(objects, last, None);
                }
                self.vacant.push(family);
            }
        }
    }

    /// A subobject takes the stricter of its own condition and its parent's state.
    pub fn update_initial_only(
        &mut self,
        objects: &mut Objects,
        id: ObjectId,
        condition: Option<Condition>,
    ) {
        let own = condition.map(InitialOnly::of).unwrap_or_default();
        let parent = objects.parent_of(id);
        let state = parent.map_or(own, |parent| own.max(objects.initial_only_of(parent)));
        if state != objects.initial_only_of(id) {
            objects.log_access_edit(id).expect("the subobject is live").initial_only = state;
            objects.block_mut(id.block()).ever_initial_only |= id.bit();
            self.has_had_initial_only = true;
        }
    }
}

fn set_family(objects: &mut Objects, id: ObjectId, family: Option<u32>) {
    objects.block_mut(id.block()).set_family(id.slot(), family);
}

/// Unlinks an object that is being despawned. The object stays in its family.
pub(super) fn leave_parent(objects: &mut Objects, id: ObjectId) {
    if let Some(parent) = objects.parent_of(id) {
        objects.relatives_mut(parent).children.remove(id);
        objects.relatives_mut(objects.root_of(parent)).descendants -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{remove, spawn, world};
    use super::*;

    #[test]
    fn a_despawned_member_stays_until_it_is_freed_and_the_last_member_travels_alone() {
        let world = &mut world();
        let [root, child, grandchild] = [(); 3].map(|()| spawn(world));
        world.adopt(root, child);
        world.adopt(child, grandchild);
        world.despawn(grandchild);
        assert_eq!(world.with_descendants(root)[..], [root, child]);
        assert_eq!(world.family_of(root), [root, child, grandchild]);
        world.free_slots(grandchild.block(), grandchild.bit());
        world.compact_families();
        assert_eq!(world.family_of(root), [root, child]);
        remove(world, child);
        assert!(world.family_of(root).is_empty() && world.block(0).in_family == 0);
    }

    #[test]
    fn children_stay_in_order_and_in_bounded_memory_while_their_slots_are_reused() {
        let (mut children, mut random) = (Children::NONE, fastrand::Rng::with_seed(1));
        let mut slots = [None; 40];
        for generation in 1..2000 {
            let slot = random.usize(..slots.len());
            match slots[slot].take() {
                Some(id) => children.remove(id),
                None => children.insert(*slots[slot].insert(ObjectId::new(0, slot, generation))),
            }
            assert!(children.iter().eq(slots.into_iter().flatten()));
            assert!(children.ids.len() <= 2 * children.iter().count());
        }
    }

    #[test]
    fn a_subobject_is_at_least_as_initial_only_as_its_parent() {
        let world = &mut world();
        let [root, child, grandchild] = [(); 3].map(|()| spawn(world));
        world.adopt(root, child);
        world.update_initial_only(child, Some(Condition::InitialOrOwner));
        world.adopt(child, grandchild);
        assert!(world.initial_only_of(grandchild) == InitialOnly::AllButOwner);
        world.update_initial_only(grandchild, Some(Condition::InitialOnly));
        assert!(world.initial_only_of(grandchild) == InitialOnly::All);
    }
}
