//! Which level each object is in, and which levels each connection has loaded.
//!
//! A connection gets nothing of a level that it has not loaded, whatever any other rule says. An
//! object in a level can still be classed as relevant to all, and so needs no judging when it
//! spawns: "all" then means all that have loaded its level.

use std::collections::BTreeMap;

use super::connections::ConnectionInterest;
use super::{Relevancy, set_member};
use crate::base::id::{LevelId, ObjectId};
use crate::base::mask::assign;
use crate::server::world::World;

#[derive(Default)]
pub(super) struct Levels {
    /// The level that new roots are put in.
    pub map: Option<LevelId>,
    /// By level and block, the objects and subobjects that are in it. No set is empty.
    members: BTreeMap<(LevelId, usize), u64>,
    /// Whether any connection has lost a level since the last tick.
    pub has_unloaded: bool,
}

impl Relevancy {
    /// The level that new roots are put in.
    pub fn map(&self) -> Option<LevelId> {
        self.levels.map
    }

    pub fn set_map(&mut self, map: Option<LevelId>) {
        self.levels.map = map;
    }

    /// The live objects and subobjects in a level.
    pub fn members(&self, world: &World, level: LevelId) -> Vec<ObjectId> {
        let blocks = self.levels.members.range((level, 0)..=(level, usize::MAX));
        blocks.flat_map(|(&(_, block), &set)| world.block(block).ids(block, set)).collect()
    }

    /// Moves a root and its subobjects.
    pub fn set_level(&mut self, world: &World, root: ObjectId, level: Option<LevelId>) {
        if self.objects[root].level != level {
            for id in world.with_descendants(root) {
                self.put_in_level(id, level);
                self.objects.mark_dirty(id);
                // No connection keeps the answer of an object that is relevant to all, so none
                // might notice the change for its followers.
                for follower in Vec::from_iter(self.followers(world, id)) {
                    self.objects.mark_dirty(follower);
                }
            }
        }
    }

    /// Moves one object that is new or is ending, and so needs no judging for it.
    #[inline]
    pub fn put_in_level(&mut self, id: ObjectId, level: Option<LevelId>) {
        let members = &mut self.levels.members;
        if let Some(old) = std::mem::replace(&mut self.objects.get_mut(id).level, level) {
            let set = members.get_mut(&(old, id.block())).expect("a level lists its members");
            *set &= !id.bit();
            if *set == 0 {
                members.remove(&(old, id.block()));
            }
        }
        if let Some(level) = level {
            *members.entry((level, id.block())).or_default() |= id.bit();
        }
        assign(&mut self.objects.classes[id.block()].in_level, id.bit(), level.is_some());
    }

    pub fn has_loaded(&self, connection: usize, level: Option<LevelId>) -> bool {
        self.connections[connection].has_loaded(level)
    }

    /// Has the next tick judge all of a level, if the connection gains or loses it.
    pub fn set_loaded(&mut self, world: &World, connection: usize, level: LevelId, on: bool) {
        if set_member(&mut self.connections[connection].levels, level, on) {
            self.levels.has_unloaded |= !on;
            self.members(world, level).into_iter().for_each(|id| self.reconsider(connection, id));
            self.must_judge = true;
        }
    }

    /// Those of a block's `objects` that are in no level, or in one that a connection has loaded.
    #[inline]
    pub(super) fn loaded_among(&self, to: &ConnectionInterest, block: usize, objects: u64) -> u64 {
        let mut left = objects & self.objects.classes[block].in_level;
        let mut loaded = objects & !left;
        while left != 0 {
            let first = ObjectId::new(block, left.trailing_zeros() as usize, 0);
            let level = self.objects[first].level.expect("it is in a level");
            let members = self.levels.members[&(level, block)];
            loaded |= if to.has_loaded(Some(level)) { left & members } else { 0 };
            left &= !members;
        }
        loaded
    }
}
