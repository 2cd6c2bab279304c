//! Which of an object's properties a connection may see.

use replicate_runtime::PropertyDescriptor;
use replicate_runtime::prelude::*;

use super::{Model, Peer};

/// What conditions ask about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Facts {
    pub owner: bool,
    /// Whether the connection, or the player that it watches, is the owner, or is on the team.
    pub sees_as_owner: bool,
    pub sees_as_teammate: bool,
    /// Whether the object is marked as autonomous, and whether the connection then owns it.
    pub marked_autonomous: bool,
    pub autonomous: bool,
    pub writer: bool,
    pub replay: bool,
    /// A subobject whose condition, or a parent's, held only at first sight.
    pub initial_only: bool,
    pub physics: bool,
    pub custom: bool,
    pub dynamic: Condition,
}

impl Facts {
    pub fn satisfy(self, condition: Condition, first_sight: bool) -> bool {
        let Self { owner, sees_as_owner, autonomous, replay, physics, .. } = self;
        match condition {
            Condition::None => true,
            Condition::InitialOnly => first_sight,
            Condition::OwnerOnly => sees_as_owner,
            Condition::TeamOnly => self.sees_as_teammate,
            Condition::SkipOwner => !owner,
            Condition::SimulatedOnly => !autonomous,
            Condition::AutonomousOnly => sees_as_owner && self.marked_autonomous,
            Condition::SimulatedOrPhysics => !autonomous || physics,
            Condition::InitialOrOwner => first_sight || sees_as_owner,
            Condition::ReplayOrOwner => replay || sees_as_owner,
            Condition::ReplayOnly => replay,
            Condition::SkipReplay => !replay,
            Condition::SimulatedOnlyNoReplay => !autonomous && !replay,
            Condition::SimulatedOrPhysicsNoReplay => (!autonomous || physics) && !replay,
            Condition::Custom => self.custom,
            Condition::Dynamic => self.satisfy(self.dynamic, first_sight),
            _ => false,
        }
    }

    pub fn permit(self, property: &PropertyDescriptor, first_sight: bool) -> bool {
        (first_sight || !self.initial_only) && self.satisfy(property.condition(), first_sight)
    }
}

impl Model {
    pub fn facts(&self, peer: &Peer, index: usize) -> Facts {
        self.facts_through(peer, self.watched(peer), index)
    }

    /// The facts for a connection that sees as it does itself, and as `watched` does.
    pub fn facts_through(&self, peer: &Peer, watched: Option<&Peer>, index: usize) -> Facts {
        let (object, holders) = (&self.objects[index], self.holders(index));
        let (root, owner) = (&self.objects[object.root], holders.owner == Some(peer.id));
        let mut both = watched.into_iter().chain([peer]);
        let sees_as_owner = both.clone().any(|each| holders.owner == Some(each.id));
        let is_initial_only = |member: usize| match self.objects[member].interest.condition {
            Condition::InitialOrOwner => !sees_as_owner,
            condition => condition == Condition::InitialOnly,
        };
        Facts {
            owner,
            sees_as_owner,
            sees_as_teammate: both.any(|each| holders.include(each)),
            marked_autonomous: root.autonomous,
            initial_only: self.ancestry(index).any(is_initial_only),
            autonomous: owner && root.autonomous,
            writer: root.writer == Some(peer.id),
            replay: peer.replay,
            physics: root.physics,
            custom: object.custom,
            dynamic: object.dynamic,
        }
    }
}
