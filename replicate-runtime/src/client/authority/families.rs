//! The families that the server has granted to this client.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::family::Family;
use crate::base::error::{DisconnectReason, Error};
use crate::base::id::{BLOCK_SIZE, MAX_BLOCKS, ObjectId};
use crate::client::replica::Copies;
use crate::store::SweepBudget;

#[derive(Default)]
pub(super) struct Families {
    by_root: BTreeMap<ObjectId, Family>,
    /// The root at which the next sweep goes on.
    sweep_from: ObjectId,
    sweep_budget: SweepBudget,
}

impl Families {
    pub fn is_empty(&self) -> bool {
        self.by_root.is_empty()
    }

    pub fn get(&self, root: ObjectId) -> Option<&Family> {
        self.by_root.get(&root)
    }

    pub fn get_mut(&mut self, root: ObjectId) -> Option<&mut Family> {
        self.by_root.get_mut(&root)
    }

    /// A family whose root the game already writes.
    pub fn written(&mut self, root: ObjectId) -> Result<&mut Family, Error> {
        self.get_mut(root).filter(|family| family.writes(root)).ok_or(Error::NotWriter(root))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Family> {
        self.by_root.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Family> {
        self.by_root.values_mut()
    }

    /// Adds a granted object. The grant of a root starts a new family.
    pub fn grant(
        &mut self,
        [object, root]: [ObjectId; 2],
        object_type: u64,
        first_tick: u64,
        turn: u64,
        copies: &mut Copies,
    ) -> Result<(), DisconnectReason> {
        let object_type = usize::try_from(object_type).or(Err(DisconnectReason::CorruptCall))?;
        let registered = copies.schema().types().get(object_type);
        let descriptor = registered.ok_or(DisconnectReason::CorruptCall)?.descriptor;
        if object == root {
            self.remove(root, copies);
            self.by_root.insert(root, Family::new(root, descriptor, first_tick, turn));
        }
        let has_room = self.by_root.len() <= MAX_BLOCKS * BLOCK_SIZE;
        // A family that has been surrendered can still get the grant of a new subobject.
        let Some(family) = self.get_mut(root) else {
            return Ok(());
        };
        let is_valid = family.add_member(object, object_type, copies) && has_room;
        is_valid.then_some(()).ok_or(DisconnectReason::CorruptCall)
    }

    /// Starts writing the granted copies that have caught up with their grants.
    pub fn activate(&mut self, copies: &mut Copies) {
        self.iter_mut().for_each(|family| family.activate(copies));
    }

    /// Stops writing the copies that have ended, frozen or got another writer.
    pub fn drop_lost(&mut self, copies: &mut Copies) {
        self.by_root.retain(|_, family| family.drop_lost(copies));
    }

    pub fn remove(&mut self, root: ObjectId, copies: &mut Copies) {
        if let Some(family) = self.by_root.remove(&root) {
            family.end(copies);
        }
    }

    pub fn clear(&mut self, copies: &mut Copies) {
        std::mem::take(&mut self.by_root).into_values().for_each(|family| family.end(copies));
    }

    /// Marks as many families for a sweep as one turn's budget allows, in rotation. A sweep finds
    /// the writes that went through a shared reference, which nothing else notices.
    pub fn sweep(&mut self) {
        self.sweep_budget.refill();
        let from = self.sweep_from;
        for range in [(Included(from), Unbounded), (Unbounded, Excluded(from))] {
            for (&root, family) in self.by_root.range_mut(range) {
                if self.sweep_budget.is_spent() {
                    self.sweep_from = root;
                    return;
                }
                family.sweep();
                family.swept_words().for_each(|words| self.sweep_budget.spend(words));
            }
        }
    }
}
