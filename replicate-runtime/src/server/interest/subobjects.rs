//! Which connections get a subobject, out of those that get its parent.

use std::collections::BTreeSet;

use super::connections::ConnectionInterest;
use super::objects::Objects;
use super::rules::RelevancyReason;
use super::set_member;
use crate::base::condition::Condition;
use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::base::pairs::paired_with;
use crate::server::world::{Audience, World};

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
    pub(super) const OPEN: Self =
        Self { condition: Some(Condition::None), switched_on: true, is_grouped: false };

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
    /// Returns true if the edit stops the subobject's replication.
    pub fn edit_filter(
        &mut self,
        objects: &mut Objects,
        id: ObjectId,
        edit: impl FnOnce(&mut SubobjectFilter),
    ) -> Result<bool, Error> {
        let before = objects[id].filter.ok_or(Error::NotSubobject(id))?;
        let mut filter = before;
        edit(&mut filter);
        if filter != before {
            objects.set(id, |object| &mut object.filter, Some(filter));
            if filter.is_grouped || filter.condition.is_some_and(|it| it != Condition::None) {
                self.conditional.insert(id);
            }
        }
        Ok(before.active_condition().is_some() && filter.active_condition().is_none())
    }

    /// The edit that registers a subobject with a condition.
    pub fn registration(
        &self,
        id: ObjectId,
        condition: Condition,
    ) -> impl FnOnce(&mut SubobjectFilter) + use<> {
        let has_group = paired_with(&self.groups, id).next().is_some();
        let is_grouped = has_group || condition == Condition::NetGroup;
        move |filter| (filter.condition, filter.is_grouped) = (Some(condition), is_grouped)
    }

    pub fn set_net_group(
        &mut self,
        objects: &mut Objects,
        id: ObjectId,
        group: u64,
        is_member: bool,
    ) -> Result<(), Error> {
        self.edit_filter(objects, id, |filter| filter.is_grouped |= is_member)?;
        if set_member(&mut self.groups, (id, group), is_member) {
            objects.mark_dirty(id);
        }
        Ok(())
    }

    pub fn remove(&mut self, id: ObjectId) {
        self.conditional.remove(&id);
        self.groups.extract_if((id, 0)..=(id, u64::MAX), |_| true).for_each(drop);
    }

    /// Has the next tick judge each subobject whose filter reads a connection's groups or role.
    pub fn reconsider_conditional(&self, connection: &mut ConnectionInterest) {
        self.conditional.iter().for_each(|&id| connection.reconsider(id));
    }

    /// Why a connection does not get a subobject, whatever the parent's answer is.
    pub fn exclusion(
        &self,
        world: &World,
        objects: &Objects,
        connection: &ConnectionInterest,
        id: ObjectId,
    ) -> Option<RelevancyReason> {
        let filter = objects[id].filter?;
        let Some(condition) = filter.active_condition() else {
            return Some(RelevancyReason::SwitchedOff);
        };
        let access = world.access(id);
        let owner = access.owner == Some(connection.id());
        if objects[id].owner_only && !owner {
            return Some(RelevancyReason::OwnerOnly);
        }
        let mut groups = paired_with(&self.groups, id);
        if filter.is_grouped && !groups.any(|group| connection.groups().contains(&group)) {
            return Some(RelevancyReason::ConditionFails(Condition::NetGroup));
        }
        let audience = Audience { owner, replay: connection.is_replay() };
        // An initial-only condition stops the updates and keeps the copy, so here it always holds.
        let holds =
            condition == Condition::NetGroup || condition.holds(access.facts(audience, true));
        (!holds).then_some(RelevancyReason::ConditionFails(condition))
    }
}
