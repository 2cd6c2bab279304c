//! Chooses the written objects to compare for writes that went through a shared reference.

use std::ops::Bound::{Excluded, Included, Unbounded};

use super::Writer;
use crate::base::id::ObjectId;
use crate::store::SweepBudget;

#[derive(Default)]
pub(super) struct Sweep {
    /// The root at which the next turn goes on.
    next: ObjectId,
    budget: SweepBudget,
}

impl Writer {
    /// Has the next copy of as many families as a turn's budget allows look at their swept members.
    pub(super) fn sweep(&mut self) {
        let Sweep { next, budget } = &mut self.sweep;
        budget.refill();
        for range in [(Included(*next), Unbounded), (Unbounded, Excluded(*next))] {
            for (&root, family) in self.families.range_mut(range) {
                if budget.is_spent() {
                    *next = root;
                    return;
                }
                for member in family.members.values_mut().filter(|member| member.is_swept) {
                    member.is_sweep_due = true;
                    budget.spend(member.shadow.words());
                }
            }
        }
    }
}
