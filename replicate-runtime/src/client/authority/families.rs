//! The families that the server has granted to this client.
//!
//! A family with nothing to send *sleeps*, and costs nothing in a turn, a packet or a frame. Its
//! copies are watched meanwhile, so that an edit, an update or the end of one wakes it.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use super::family::Family;
use crate::base::error::{DisconnectReason, Error};
use crate::base::id::{BLOCK_SIZE, MAX_BLOCKS, ObjectId};
use crate::client::replica::Copies;
use crate::store::SweepBudget;

#[derive(Default)]
pub(crate) struct Families {
    /// Both are by root.
    awake: BTreeMap<ObjectId, Box<Family>>,
    asleep: BTreeMap<ObjectId, Box<Family>>,
    /// The families that have gone to sleep since the last frame.
    unsampled: BTreeSet<ObjectId>,
    /// The time of the last turn, and the length of a frame.
    last_turn: (Duration, Duration),
    /// The root at which the next sweep goes on.
    sweep_from: ObjectId,
    sweep_budget: SweepBudget,
}

impl Families {
    pub fn is_empty(&self) -> bool {
        self.awake.is_empty() && self.asleep.is_empty()
    }

    pub fn get(&self, root: ObjectId) -> Option<&Family> {
        self.awake.get(&root).or_else(|| self.asleep.get(&root)).map(Box::as_ref)
    }

    /// Wakes a family, and lends it.
    pub fn get_mut(&mut self, root: ObjectId) -> Option<&mut Family> {
        if let Some(mut family) = self.asleep.remove(&root) {
            family.wake(self.last_turn);
            self.awake.insert(root, family);
        }
        self.awake.get_mut(&root).map(Box::as_mut)
    }

    /// A family whose root the game already writes.
    pub fn written(&mut self, root: ObjectId) -> Result<&mut Family, Error> {
        self.get_mut(root).filter(|family| family.writes(root)).ok_or(Error::NotWriter(root))
    }

    /// Wakes the families whose copies have been disturbed, and lends all that are awake.
    pub fn awake(&mut self, copies: &mut Copies) -> impl Iterator<Item = &mut Family> + use<'_> {
        while let Some(root) = copies.pop_disturbed() {
            self.get_mut(root);
        }
        self.awake.values_mut().map(Box::as_mut)
    }

    /// Ends the turn at `now`. The families that have nothing left to do go to sleep.
    pub fn end_turn(&mut self, now: Duration, frame: Duration, copies: &mut Copies) {
        self.last_turn = (now, frame);
        for (root, family) in self.awake.extract_if(.., |_, family| family.try_to_sleep(copies)) {
            self.asleep.insert(root, family);
            self.unsampled.insert(root);
        }
    }

    /// Whether the server has every change, and the next turn would find no more.
    pub fn are_settled(&self, copies: &Copies) -> bool {
        let disturbed =
            copies.storage().watchers.disturbed.iter().filter_map(|root| self.asleep.get(root));
        self.awake.values().chain(disturbed).all(|family| family.is_settled(copies))
    }

    /// Makes the next turn compare every written copy of a type.
    pub fn touch_all(&mut self, object_type: usize) {
        for (root, mut family) in self.asleep.extract_if(.., |_, it| it.has_type(object_type)) {
            family.wake(self.last_turn);
            self.awake.insert(root, family);
        }
        self.awake.values_mut().for_each(|family| family.touch_all(object_type));
    }

    /// Makes this frame's samples show what the game has written.
    pub fn update_samples(&mut self, copies: &mut Copies) {
        self.awake(copies).for_each(|family| family.update_samples(copies));
        let asleep = take(&mut self.unsampled).into_iter().filter_map(|it| self.asleep.get(&it));
        asleep.for_each(|family| family.update_samples(copies));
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
            self.awake.insert(root, Family::new(root, descriptor, first_tick, turn).into());
        }
        let has_room = self.awake.len() + self.asleep.len() <= MAX_BLOCKS * BLOCK_SIZE;
        // A family that has been surrendered can still get the grant of a new subobject.
        let Some(family) = self.get_mut(root) else {
            return Ok(());
        };
        let is_valid = family.add_member(object, object_type, copies) && has_room;
        is_valid.then_some(()).ok_or(DisconnectReason::CorruptCall)
    }

    /// Stops writing the copies that have ended, frozen or got another writer.
    pub fn drop_lost(&mut self, copies: &mut Copies) {
        let lost = self.awake(copies).filter_map(|family| family.drop_lost(copies));
        for root in lost.collect::<Vec<_>>() {
            self.take(root);
        }
    }

    pub fn remove(&mut self, root: ObjectId, copies: &mut Copies) {
        if let Some(family) = self.take(root) {
            family.end(copies);
        }
    }

    fn take(&mut self, root: ObjectId) -> Option<Box<Family>> {
        self.unsampled.remove(&root);
        self.awake.remove(&root).or_else(|| self.asleep.remove(&root))
    }

    pub fn clear(&mut self, copies: &mut Copies) {
        self.unsampled.clear();
        self.awake.append(&mut self.asleep);
        take(&mut self.awake).into_values().for_each(|family| family.end(copies));
    }

    /// Marks as many families for a sweep as one turn's budget allows, in rotation. A sweep finds
    /// the writes that went through a shared reference, which nothing else notices. So a family
    /// that can have such writes never sleeps.
    pub fn sweep(&mut self) {
        self.sweep_budget.refill();
        let from = self.sweep_from;
        for range in [(Included(from), Unbounded), (Unbounded, Excluded(from))] {
            for (&root, family) in self.awake.range_mut(range) {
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
