//! Which of an object's properties a connection may see.

use replicate_runtime::PropertyDescriptor;
use replicate_runtime::prelude::*;

use super::{Model, Peer};

/// What conditions ask about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Facts {
    pub owner: bool,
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
        let Self { owner, autonomous, replay, physics, .. } = self;
        match condition {
            Condition::None => true,
            Condition::InitialOnly => first_sight,
            Condition::OwnerOnly => owner,
            Condition::SkipOwner => !owner,
            Condition::SimulatedOnly => !autonomous,
            Condition::AutonomousOnly => autonomous,
            Condition::SimulatedOrPhysics => !autonomous || physics,
            Condition::InitialOrOwner => first_sight || owner,
            Condition::ReplayOrOwner => replay || owner,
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
        let object = &self.objects[index];
        let (root, owner) = (&self.objects[object.root], self.owner(index) == Some(peer.id));
        let is_initial_only = |member: usize| match self.objects[member].interest.condition {
            Condition::InitialOrOwner => !owner,
            condition => condition == Condition::InitialOnly,
        };
        Facts {
            owner,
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
