//! Who may see which of an object's properties.

use super::initial_only::InitialOnly;
use crate::base::condition::{Condition, Facts};
use crate::base::id::ConnectionId;
use crate::model::layout::Layout;
use crate::protocol::wire::{Marks, Rate};

/// All that a connection brings to a condition, first sight apart. Connections of one audience
/// may see the same properties of an object, and so share its encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Audience {
    pub owner: bool,
    pub replay: bool,
}

impl Audience {
    pub const COUNT: usize = 4;

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.owner) | usize::from(self.replay) << 1
    }

    pub fn all() -> [Self; Self::COUNT] {
        std::array::from_fn(|index| Self { owner: index & 1 != 0, replay: index & 2 != 0 })
    }
}

/// All that an object brings to a condition.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Access {
    /// The connection that owns it, directly or through owning objects.
    pub owner: Option<ConnectionId>,
    pub autonomous: bool,
    pub physics: bool,
    pub initial_only: InitialOnly,
    /// A count that wraps, and the last tick that added to it.
    teleports: u16,
    teleported_at: u64,
    /// The update rate of a smoothed object, if it is not its type's.
    pub rate: Option<Rate>,
    /// The tick from which the owner writes the object, or 0 if the server does.
    pub delegated_at: u64,
    /// The conditions that stand in for `Custom` and `Dynamic` ones, in order of property.
    overrides: Vec<(usize, Condition)>,
}

impl Access {
    pub const NONE: Self = Self {
        owner: None,
        autonomous: false,
        physics: false,
        initial_only: InitialOnly::None,
        teleports: 0,
        teleported_at: 0,
        rate: None,
        delegated_at: 0,
        overrides: Vec::new(),
    };

    pub fn teleport(&mut self, tick: u64) {
        if std::mem::replace(&mut self.teleported_at, tick) != tick {
            self.teleports = Marks::next_teleport(self.teleports);
        }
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
        let is_echo = self.writer_since(audience) != 0 && layout.client_written.contains(property);
        // No values pass a seal, so a condition that turned true would bring the copy none.
        let is_sealed = self.initial_only.applies_to(audience)
            && layout.properties[property].conditional.is_some();
        !is_echo
            && !is_sealed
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
            owner: audience.owner,
            simulated: !self.is_autonomous(audience),
            physics: self.physics,
            replay: audience.replay,
        }
    }

    /// The tick from which the audience writes the object, or 0 if it does not.
    #[inline]
    pub fn writer_since(&self, audience: Audience) -> u64 {
        if audience.owner { self.delegated_at } else { 0 }
    }

    pub fn is_autonomous(&self, audience: Audience) -> bool {
        audience.owner && self.autonomous
    }

    /// Whether the two are the same to a connection that owns neither.
    pub fn is_same_to_others(&self, other: &Self) -> bool {
        self.marks() == other.marks()
            && self.initial_only == other.initial_only
            && self.overrides == other.overrides
    }
}
