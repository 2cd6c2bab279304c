//! Who may see which of an object's properties.

use super::audience::{Audience, Relation};
use crate::base::condition::{Condition, Facts};
use crate::base::id::ConnectionId;
use crate::model::layout::Layout;
use crate::protocol::wire::{Marks, Rate};

/// The connections that get a subobject's spawn and keep the copy, but are sent none of its
/// changes. It follows from the subobject's condition or a parent's. Later variants are stricter.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum InitialOnly {
    #[default]
    None,
    AllButOwner,
    All,
}

impl InitialOnly {
    pub(super) fn of(condition: Condition) -> Self {
        match condition {
            Condition::InitialOnly => Self::All,
            Condition::InitialOrOwner => Self::AllButOwner,
            _ => Self::None,
        }
    }

    /// The condition that has this effect.
    pub fn condition(self) -> Condition {
        match self {
            Self::None => Condition::None,
            Self::AllButOwner => Condition::InitialOrOwner,
            Self::All => Condition::InitialOnly,
        }
    }

    #[inline]
    pub fn applies_to(self, audience: Audience) -> bool {
        self == Self::All || self == Self::AllButOwner && !audience.sees_as_owner()
    }
}

/// The facts about an object that conditions depend on, and the marks that clients smooth it by.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Access {
    /// The connection that owns the object, directly or through owning objects.
    pub owner: Option<ConnectionId>,
    /// The team that it was given, or else its direct owner's.
    pub team: Option<u64>,
    pub autonomous: bool,
    pub physics: bool,
    pub initial_only: InitialOnly,
    /// A count of the ticks with a teleport. It wraps.
    teleports: u16,
    /// The last such tick.
    teleported_at: u64,
    /// The update rate of a smoothed object, if it is not its type's.
    pub rate: Option<Rate>,
    /// The tick from which the owner writes the object, or 0 if the server does.
    pub delegated_at: u64,
    /// The conditions that the game has set for `Custom` and `Dynamic` properties, in index order.
    overrides: Vec<(usize, Condition)>,
}

impl Access {
    pub const NONE: Self = Self {
        owner: None,
        team: None,
        autonomous: false,
        physics: false,
        initial_only: InitialOnly::None,
        teleports: 0,
        teleported_at: 0,
        rate: None,
        delegated_at: 0,
        overrides: Vec::new(),
    };

    /// Counts a teleport, at most once in a tick.
    pub fn teleport(&mut self, tick: u64) {
        if std::mem::replace(&mut self.teleported_at, tick) != tick {
            self.teleports = Marks::next_teleport(self.teleports);
        }
    }

    /// The tick of the last teleport, or 0.
    pub fn teleported_at(&self) -> u64 {
        self.teleported_at
    }

    pub fn marks(&self) -> Marks {
        Marks { physics: self.physics, teleports: self.teleports, rate: self.rate }
    }

    pub fn set_override(&mut self, property: usize, condition: Condition) {
        self.overrides.retain(|&(index, _)| index != property);
        if condition != Condition::None {
            let place = self.overrides.partition_point(|&(index, _)| index < property);
            self.overrides.insert(place, (property, condition));
        }
    }

    /// The condition in force for a property.
    #[inline]
    pub fn condition(&self, layout: &Layout, property: usize) -> Condition {
        let replaced = self.overrides.iter().find(|&&(index, _)| index == property);
        replaced.map_or(layout.properties[property].condition, |&(_, condition)| condition)
    }

    /// Whether the audience may see a property, after its first sight.
    #[inline]
    pub fn permits(&self, layout: &Layout, property: usize, audience: Audience) -> bool {
        // A writer is not sent its own values back.
        let is_echo = self.writer_since(audience) != 0 && layout.client_written.contains(property);
        // An initial-only copy is sent no values, so a condition that turned true would leave the
        // property without one.
        let is_frozen = self.initial_only.applies_to(audience)
            && layout.properties[property].conditional.is_some();
        !is_echo
            && !is_frozen
            && self.condition(layout, property).holds(self.facts(audience, false))
    }

    #[inline]
    pub fn permits_at_first_sight(
        &self,
        layout: &Layout,
        property: usize,
        audience: Audience,
    ) -> bool {
        self.condition(layout, property).holds(self.facts(audience, true))
    }

    #[inline]
    pub fn facts(&self, audience: Audience, initial: bool) -> Facts {
        Facts {
            initial,
            owner: audience.is_owner(),
            sees_as_owner: audience.sees_as_owner(),
            sees_as_teammate: audience.relation >= Relation::Teammate,
            autonomous: self.autonomous,
            physics: self.physics,
            replay: audience.replay,
        }
    }

    /// The tick from which the audience writes the object, or 0 if it does not.
    #[inline]
    pub fn writer_since(&self, audience: Audience) -> u64 {
        if audience.is_owner() { self.delegated_at } else { 0 }
    }

    pub fn is_autonomous(&self, audience: Audience) -> bool {
        audience.is_owner() && self.autonomous
    }

    /// Whether a teammate may see other properties than a stranger.
    #[inline]
    pub fn has_team_only(&self, layout: &Layout) -> bool {
        layout.has_team_only || self.overrides.iter().any(|it| it.1 == Condition::TeamOnly)
    }

    /// Whether any connection can have this relation to the object.
    #[inline]
    pub fn can_have(&self, relation: Relation) -> bool {
        match relation {
            Relation::Stranger => true,
            Relation::Teammate => self.team.is_some(),
            Relation::Spectator | Relation::Owner => self.owner.is_some(),
        }
    }

    /// Whether the two are the same to a stranger.
    pub fn is_same_to_others(&self, other: &Self) -> bool {
        self.marks() == other.marks()
            && self.initial_only == other.initial_only
            && self.overrides == other.overrides
    }
}
