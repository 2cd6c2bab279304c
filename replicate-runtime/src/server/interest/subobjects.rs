//! Which connections get a subobject, out of those that get its parent.

use std::collections::BTreeSet;

use super::connections::ConnectionInterest;
use super::objects::ObjectInterest;
use super::rules::RelevancyReason;
use super::{Relevancy, set_member};
use crate::base::condition::Condition;
use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::base::pairs::paired_with;
use crate::server::world::{Audience, Relation, World};

/// The settings that can keep a subobject from a connection that gets its parent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SubobjectFilter {
    /// `None` while the subobject is unregistered.
    pub condition: Option<Condition>,
    pub switched_on: bool,
    /// Whether only the members of its net groups get the subobject. This stays set when it leaves
    /// its last group, so that a move between two groups does not show it to everyone.
    is_grouped: bool,
}

impl SubobjectFilter {
    /// A new subobject's filter, which lets every connection through.
    const OPEN: Self =
        Self { condition: Some(Condition::None), switched_on: true, is_grouped: false };

    /// Whether it lets every connection through, whatever that connection owns or has joined.
    pub(super) fn is_open(self) -> bool {
        use Condition::{Custom, Dynamic, InitialOnly, InitialOrOwner, None};
        let always_holds =
            |it| matches!(it, None | InitialOnly | InitialOrOwner | Custom | Dynamic);
        !self.is_grouped && self.active_condition().is_some_and(always_holds)
    }

    /// The condition, unless the subobject is switched off or unregistered.
    fn active_condition(self) -> Option<Condition> {
        self.condition.filter(|_| self.switched_on)
    }
}

#[derive(Default)]
pub(super) struct Subobjects {
    /// The subobjects that have ever had a condition or a net group.
    conditional: BTreeSet<ObjectId>,
    /// Each subobject with each of its net groups.
    groups: BTreeSet<(ObjectId, u64)>,
}

impl Subobjects {
    pub fn remove(&mut self, id: ObjectId) {
        if self.conditional.remove(&id) {
            self.groups.extract_if((id, 0)..=(id, u64::MAX), |_| true).for_each(drop);
        }
    }
}

impl Relevancy {
    /// Takes in a subobject that has just been spawned. Of its type's relevancy settings, only
    /// `owner_only` and `team_only` count.
    pub fn add_subobject(&mut self, world: &World, parent: ObjectId, id: ObjectId) {
        let placement = &world.table(world.type_of(id)).descriptor.placement;
        let mut object = ObjectInterest::new(placement, world.tick() + 1);
        (object.parent, object.filter) = (Some(parent), Some(SubobjectFilter::OPEN));
        object.use_owner_relevancy = false;
        self.insert(id, object);
        self.put_in_level(id, self.objects[parent].level);
        let is_first = !std::mem::replace(&mut self.objects.get_mut(parent).is_parent, true);
        // A new parent brings its subobjects along. Otherwise each connection must look at the
        // parent's answer, which it has kept only if the parent had followers.
        if world.is_published(parent) && !self.stays_relevant_to_all(parent) {
            self.objects.mark_dirty(id);
            if is_first {
                self.objects.mark_dirty(parent);
            }
        }
    }

    /// Returns true if the edit stops the subobject's replication.
    pub fn edit_filter(
        &mut self,
        id: ObjectId,
        edit: impl FnOnce(&mut SubobjectFilter),
    ) -> Result<bool, Error> {
        let before = self.objects[id].filter.ok_or(Error::NotSubobject(id))?;
        let mut filter = before;
        edit(&mut filter);
        self.objects.set(id, |object| &mut object.filter, Some(filter));
        if filter.is_grouped || filter.condition.is_some_and(|it| it != Condition::None) {
            self.subobjects.conditional.insert(id);
        }
        Ok(before.active_condition().is_some() && filter.active_condition().is_none())
    }

    /// The edit that registers a subobject with a condition.
    pub fn registration(
        &self,
        id: ObjectId,
        condition: Condition,
    ) -> impl FnOnce(&mut SubobjectFilter) + use<> {
        let has_group = paired_with(&self.subobjects.groups, id).next().is_some();
        let is_grouped = has_group || condition == Condition::NetGroup;
        move |filter| (filter.condition, filter.is_grouped) = (Some(condition), is_grouped)
    }

    /// The condition of a registered subobject.
    pub fn condition_of(&self, id: ObjectId) -> Option<Condition> {
        self.objects[id].filter?.condition
    }

    pub fn set_net_group(
        &mut self,
        world: &World,
        id: ObjectId,
        group: u64,
        is_member: bool,
    ) -> Result<(), Error> {
        world.block_of(id)?;
        self.edit_filter(id, |filter| filter.is_grouped |= is_member)?;
        if set_member(&mut self.subobjects.groups, (id, group), is_member) {
            self.objects.mark_dirty(id);
        }
        Ok(())
    }

    /// Has the next tick judge each subobject whose filter reads a connection's groups or role.
    pub(super) fn reconsider_subobjects(&mut self, connection: usize) {
        let connection = &mut self.connections[connection];
        self.subobjects.conditional.iter().for_each(|&id| connection.reconsider(id));
        self.must_judge = true;
    }

    /// Why a connection does not get a subobject, whatever the parent's answer is.
    pub(super) fn exclusion(
        &self,
        world: &World,
        connection: &ConnectionInterest,
        replay: bool,
        id: ObjectId,
    ) -> Option<RelevancyReason> {
        let ObjectInterest { filter, owner_only, team_only, .. } = self.objects[id];
        let filter = filter.filter(|filter| owner_only || team_only || !filter.is_open())?;
        let Some(condition) = filter.active_condition() else {
            return Some(RelevancyReason::SwitchedOff);
        };
        let access = world.access(id);
        let audience = Audience { relation: connection.relation(access), replay };
        if owner_only && !audience.is_owner() {
            return Some(RelevancyReason::OwnerOnly);
        }
        if team_only && audience.relation == Relation::Stranger {
            return Some(RelevancyReason::TeamOnly);
        }
        let mut groups = paired_with(&self.subobjects.groups, id);
        if filter.is_grouped && !groups.any(|group| connection.groups.contains(&group)) {
            return Some(RelevancyReason::ConditionFails(Condition::NetGroup));
        }
        // An initial-only condition stops the updates and keeps the copy, so here it always holds.
        let holds =
            condition == Condition::NetGroup || condition.holds(access.facts(audience, true));
        (!holds).then_some(RelevancyReason::ConditionFails(condition))
    }
}
