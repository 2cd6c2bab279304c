//! What decides on a subobject, besides its parent.

use std::collections::BTreeSet;

use super::Relevancy;
use super::connection::Outlook;
use super::reason::RelevancyReason;
use crate::base::condition::Condition;
use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::base::pairs::paired_with;
use crate::server::world::{Audience, World};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SubobjectFilter {
    /// `None` while it is unregistered.
    pub condition: Option<Condition>,
    pub switched_on: bool,
    /// Whether only its net groups get it. It outlasts the last of them, so that a move from one
    /// group to another shows it to nobody else.
    is_grouped: bool,
}

#[derive(Default)]
pub(super) struct Parts {
    /// The subobjects that have been given a condition or a net group.
    conditional: BTreeSet<ObjectId>,
    /// Each subobject with each of its net groups.
    groups: BTreeSet<(ObjectId, u64)>,
}

impl Relevancy {
    /// Takes in a subobject that has just been spawned. Of its type's defaults only `owner_only` counts.
    pub fn add_subobject(
        &mut self,
        world: &World,
        parent: ObjectId,
        id: ObjectId,
    ) -> Result<(), Error> {
        let site = &mut self.sites[id];
        site.part = Some(SubobjectFilter {
            condition: Some(Condition::None),
            switched_on: true,
            is_grouped: false,
        });
        site.use_owner_relevancy = false;
        self.attach(world, id, Some(parent))
    }

    /// Returns whether the subobject has stopped replicating.
    pub fn edit_filter(
        &mut self,
        id: ObjectId,
        edit: impl FnOnce(&mut SubobjectFilter),
    ) -> Result<bool, Error> {
        let before = self.sites[id].part.ok_or(Error::NotSubobject(id))?;
        let mut part = before;
        edit(&mut part);
        if part != before {
            self.edit(id).part = Some(part);
            if part.is_grouped || part.condition.is_some_and(|each| each != Condition::None) {
                self.parts.conditional.insert(id);
            }
        }
        let replicates = |part: SubobjectFilter| part.switched_on && part.condition.is_some();
        Ok(replicates(before) && !replicates(part))
    }

    /// The edit that registers a subobject with a condition.
    pub fn registration(
        &self,
        id: ObjectId,
        condition: Condition,
    ) -> impl FnOnce(&mut SubobjectFilter) + use<> {
        let has_group = paired_with(&self.parts.groups, id).next().is_some();
        let is_grouped = has_group || condition == Condition::NetGroup;
        move |part| (part.condition, part.is_grouped) = (Some(condition), is_grouped)
    }

    /// The condition of a subobject that is registered.
    pub fn condition_of(&self, id: ObjectId) -> Option<Condition> {
        self.sites[id].part?.condition
    }

    pub(super) fn remove_part(&mut self, id: ObjectId) {
        if self.sites[id].part.is_some() {
            self.parts.conditional.remove(&id);
            self.parts.groups.extract_if((id, 0)..=(id, u64::MAX), |_| true).for_each(drop);
        }
    }

    pub fn set_net_group(
        &mut self,
        world: &World,
        id: ObjectId,
        group: u64,
        is_member: bool,
    ) -> Result<(), Error> {
        world.block_of(id)?;
        self.edit_filter(id, |part| part.is_grouped |= is_member)?;
        let groups = &mut self.parts.groups;
        if if is_member { groups.insert((id, group)) } else { groups.remove(&(id, group)) } {
            self.edit(id);
        }
        Ok(())
    }

    pub fn set_connection_group(&mut self, connection: usize, group: u64, is_member: bool) {
        let groups = &mut self.outlooks[connection].groups;
        if if is_member { groups.insert(group) } else { groups.remove(&group) } {
            self.reconsider_parts(connection);
        }
    }

    pub fn set_replay(&mut self, connection: usize, replay: bool) {
        if std::mem::replace(&mut self.outlooks[connection].replay, replay) != replay {
            self.reconsider_parts(connection);
        }
    }

    fn reconsider_parts(&mut self, connection: usize) {
        self.parts.conditional.iter().for_each(|&id| self.outlooks[connection].reconsider(id));
        self.stirred = true;
    }

    /// Why a connection does not get a subobject, whatever its parent's answer.
    pub(super) fn exclusion(
        &self,
        world: &World,
        outlook: &Outlook,
        id: ObjectId,
        part: SubobjectFilter,
    ) -> Option<RelevancyReason> {
        let Some(condition) = part.condition.filter(|_| part.switched_on) else {
            return Some(RelevancyReason::SwitchedOff);
        };
        let access = world.access(id);
        let owner = access.owner == Some(outlook.connection);
        if self.sites[id].owner_only && !owner {
            return Some(RelevancyReason::OwnerOnly);
        }
        let mut groups = paired_with(&self.parts.groups, id);
        if part.is_grouped && !groups.any(|group| outlook.groups.contains(&group)) {
            return Some(RelevancyReason::ConditionFails(Condition::NetGroup));
        }
        let audience = Audience { owner, replay: outlook.replay };
        // One about first sight keeps the copy, and seals it.
        let holds =
            condition == Condition::NetGroup || condition.holds(access.facts(audience, true));
        (!holds).then_some(RelevancyReason::ConditionFails(condition))
    }
}
