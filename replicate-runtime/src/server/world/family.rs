//! Subobjects, and the units in which objects are delivered.
//!
//! A *family* is what a client must get together or in order: a root with its subobjects, or all the
//! lives of one pooled object with theirs.

use std::collections::BTreeSet;

use super::ownership::Owner;
use super::world::World;
use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::base::limits::{MAX_DEPTH, MAX_SUBOBJECTS};
use crate::base::mask::assign;
use crate::base::pairs::paired_with;
use crate::protocol::wire::SpawnOrigin;

#[derive(Default)]
pub(super) struct Families {
    /// Each live parent with each of its live subobjects.
    children: BTreeSet<(ObjectId, ObjectId)>,
    /// Each in order of spawn. A despawned member stays until its slot is freed.
    families: Vec<Vec<ObjectId>>,
    vacant: Vec<u32>,
    /// The families that still list members which have left.
    thinned: Vec<u32>,
    pub has_had_seals: bool,
}

impl World {
    /// The parent of an object whose slot has not been freed.
    #[inline]
    pub fn parent_of(&self, id: ObjectId) -> Option<ObjectId> {
        self.blocks[id.block()].details[id.slot()].origin.parent()
    }

    /// An object and then its parents, up to its root.
    #[inline]
    pub fn lineage(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        std::iter::successors(Some(id), |&id| {
            self.parent_of(id).filter(|&parent| self.has_slot(parent))
        })
    }

    /// The root of an object, which may be itself.
    #[inline]
    pub fn root_of(&self, id: ObjectId) -> ObjectId {
        self.lineage(id).last().unwrap_or(id)
    }

    pub fn children(&self, parent: ObjectId) -> impl Iterator<Item = ObjectId> {
        paired_with(&self.families.children, parent)
    }

    /// All the live subobjects under an object, parents first.
    pub fn descendants(&self, id: ObjectId) -> Vec<ObjectId> {
        let mut found: Vec<_> = self.children(id).collect();
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            found.extend(self.children(parent));
            next += 1;
        }
        found
    }

    /// An object and then its descendants.
    pub fn with_descendants(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> + use<> {
        std::iter::once(id).chain(self.descendants(id))
    }

    /// The members of an object's family, or none.
    #[inline]
    pub fn family_of(&self, id: ObjectId) -> &[ObjectId] {
        let family = self.blocks[id.block()].details[id.slot()].family;
        family.map_or(&[], |family| &self.families.families[family as usize])
    }

    /// Checks that a live object can take one more subobject.
    pub fn check_room_under(&self, parent: ObjectId) -> Result<(), Error> {
        self.block_of(parent)?;
        let root = self.root_of(parent);
        let is_full = || {
            self.family_of(root).len() > MAX_SUBOBJECTS
                && self.descendants(root).len() >= MAX_SUBOBJECTS
        };
        match self.lineage(parent).count() > MAX_DEPTH || is_full() {
            true => Err(Error::TooManySubobjects(root)),
            false => Ok(()),
        }
    }

    /// Makes a new object a subobject, with all that it takes from its root.
    pub fn adopt(&mut self, parent: ObjectId, child: ObjectId) -> Result<(), Error> {
        let (root, bit) = (self.root_of(parent), child.bit());
        let block = &self.blocks[root.block()];
        let has = |set: u64| set & root.bit() != 0;
        let (manual, paused, begins_life) =
            (has(block.manual), has(block.paused), has(block.lives & !block.published));
        let details = &block.details[root.slot()];
        let (pace, access) = (details.pace, (details.access.autonomous, details.access.physics));

        let block = &mut self.blocks[child.block()];
        assign(&mut block.manual, bit, manual);
        assign(&mut block.paused, bit, paused);
        assign(&mut block.lives, bit, begins_life);
        assign(&mut block.paced, bit, pace.is_some());
        let details = &mut block.details[child.slot()];
        (details.origin, details.pace) = (SpawnOrigin::Parent(parent), pace);
        (details.access.autonomous, details.access.physics) = access;
        self.note_rate(child);
        self.families.children.insert((parent, child));
        self.join_family(root, child);
        self.update_initial_only(child, None);
        self.set_owner(child, Owner::Object(parent))
    }

    /// Has `newcomer` delivered with `member`, and after it.
    pub fn join_family(&mut self, member: ObjectId, newcomer: ObjectId) {
        let Families { families, vacant, .. } = &mut self.families;
        let family =
            self.blocks[member.block()].details[member.slot()].family.unwrap_or_else(|| {
                let family = vacant.pop().unwrap_or_else(|| {
                    families.push(Vec::new());
                    families.len() as u32 - 1
                });
                families[family as usize].push(member);
                family
            });
        families[family as usize].push(newcomer);
        self.set_family(member, Some(family));
        self.set_family(newcomer, Some(family));
    }

    fn set_family(&mut self, id: ObjectId, family: Option<u32>) {
        let block = &mut self.blocks[id.block()];
        block.details[id.slot()].family = family;
        assign(&mut block.in_family, id.bit(), family.is_some());
    }

    pub(super) fn leave_parent(&mut self, id: ObjectId) {
        if let Some(parent) = self.parent_of(id) {
            self.families.children.remove(&(parent, id));
        }
    }

    /// Takes out a member of which no client has a copy. [`Self::compact_families`] must follow.
    pub(super) fn leave_family(&mut self, id: ObjectId) {
        self.families.thinned.extend(self.blocks[id.block()].details[id.slot()].family);
        self.set_family(id, None);
    }

    /// Passes over each family once, however many have left it. One that is left alone travels alone.
    pub fn compact_families(&mut self) {
        self.families.thinned.sort_unstable();
        self.families.thinned.dedup();
        while let Some(family) = self.families.thinned.pop() {
            let members = &mut self.families.families[family as usize];
            members.retain(|id| self.blocks[id.block()].details[id.slot()].family.is_some());
            if members.len() < 2 {
                let last = members.pop();
                self.families.vacant.push(family);
                last.into_iter().for_each(|last| self.set_family(last, None));
            }
        }
    }
}
