//! Conditions, which decide the connections that receive a property.

use std::fmt;

/// Which connections receive a property.
///
/// A connection's role is *autonomous* if it owns the object and the object is marked with
/// [`Server::set_autonomous`](crate::Server::set_autonomous). Otherwise it is *simulated*.
///
/// A [spectator](crate::Server::spectate) also gets what a condition gives the player that it watches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Condition {
    /// Every connection.
    #[default]
    None,
    /// Only at a connection's first sight of the object.
    InitialOnly,
    /// The owner.
    OwnerOnly,
    /// All but the owner.
    SkipOwner,
    /// Simulated connections.
    SimulatedOnly,
    /// The autonomous connection.
    AutonomousOnly,
    /// Simulated connections, or all if the object replicates physics.
    SimulatedOrPhysics,
    /// All at first sight, and the owner after that.
    InitialOrOwner,
    /// Replays and the owner.
    ReplayOrOwner,
    /// Replays.
    ReplayOnly,
    /// All but replays.
    SkipReplay,
    /// As `SimulatedOnly`, without replays.
    SimulatedOnlyNoReplay,
    /// As `SimulatedOrPhysics`, without replays.
    SimulatedOrPhysicsNoReplay,
    /// All, while the property's switch is on. It starts on: see
    /// [`Server::set_custom_condition`](crate::Server::set_custom_condition).
    Custom,
    /// Whatever [`Server::set_dynamic_condition`](crate::Server::set_dynamic_condition) last
    /// set. It starts as `None`.
    Dynamic,
    /// No connection.
    Never,
    /// Connections that share a group with a subobject. A property cannot have it.
    NetGroup,
    /// The object's [team](crate::Server::set_team), and its owner.
    TeamOnly,
}

/// The facts about one connection and one object on which a condition depends.
#[derive(Clone, Copy, Default)]
pub(crate) struct Facts {
    /// The connection is seeing the object for the first time.
    pub initial: bool,
    pub owner: bool,
    /// The connection owns the object, or spectates its owner.
    pub sees_as_owner: bool,
    /// That, or it sees as a member of the object's team.
    pub sees_as_teammate: bool,
    /// The object is marked as autonomous, whoever owns it.
    pub autonomous: bool,
    pub physics: bool,
    pub replay: bool,
}

impl Condition {
    /// Returns true if the condition lets the property through. `Custom` and `Dynamic` give their
    /// initial answer, so the caller must first apply the object's own settings.
    pub(crate) fn holds(self, facts: Facts) -> bool {
        let Facts { initial, owner, sees_as_owner, autonomous, physics, replay, .. } = facts;
        let simulated = !(owner && autonomous);
        match self {
            Self::None | Self::Custom | Self::Dynamic => true,
            Self::InitialOnly => initial,
            Self::OwnerOnly => sees_as_owner,
            Self::TeamOnly => facts.sees_as_teammate,
            Self::SkipOwner => !owner,
            Self::SimulatedOnly => simulated,
            Self::AutonomousOnly => sees_as_owner && autonomous,
            Self::SimulatedOrPhysics => simulated || physics,
            Self::InitialOrOwner => initial || sees_as_owner,
            Self::ReplayOrOwner => replay || sees_as_owner,
            Self::ReplayOnly => replay,
            Self::SkipReplay => !replay,
            Self::SimulatedOnlyNoReplay => simulated && !replay,
            Self::SimulatedOrPhysicsNoReplay => (simulated || physics) && !replay,
            Self::Never | Self::NetGroup => false,
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
