//! The rules that decide relevancy, as a game reads them.

use std::fmt;

use crate::base::condition::Condition;
use crate::base::id::{NodeId, ObjectId};

/// The rule that decides whether an object is relevant to a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum RelevancyReason {
    /// The game has [forced](crate::Server::force_relevant) it relevant.
    Forced,
    /// It is always relevant.
    AlwaysRelevant,
    /// The connection owns it, directly or through owning objects.
    Owned,
    /// It is the connection's view target.
    ViewTarget,
    /// It has the answer of this object: its parent, or the owner whose relevancy it uses.
    Follows(ObjectId),
    /// It is owner-only, and the connection does not own it.
    OwnerOnly,
    /// It is hidden and does not collide.
    Hidden,
    /// It has no position, so it is relevant everywhere.
    NoPosition,
    /// It came within its cull distance of a viewer, and has not left past the margin and the
    /// linger time.
    #[non_exhaustive]
    Near {
        /// To the nearest viewer. It is infinite if the last one has just gone.
        distance: f64,
        /// The object's.
        cull_distance: f32,
    },
    /// It is too far from every viewer.
    #[non_exhaustive]
    Far {
        /// To the nearest viewer.
        distance: f64,
        /// The object's.
        cull_distance: f32,
    },
    /// It has a position, and the connection has no viewer.
    NoViewer,
    /// Its position is not finite, so it is near no viewer.
    InvalidPosition,
    /// This node of the graph gathers it for the connection.
    Gathered(NodeId),
    /// It is a dependent of this object, which is relevant.
    DependsOn(ObjectId),
    /// None of the nodes of its route gathers it for the connection.
    NotGathered,
    /// It has this interest key, and the connection does not subscribe to it.
    MissingKey(u64),
    /// It is a subobject that is switched off or unregistered.
    SwitchedOff,
    /// It is a subobject, and this condition does not hold for the connection.
    ConditionFails(Condition),
    /// The game's own rule for its type refuses it.
    RefusedByRule,
}

impl fmt::Display for RelevancyReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Forced => write!(f, "it is forced relevant"),
            Self::AlwaysRelevant => write!(f, "it is always relevant"),
            Self::Owned => write!(f, "the connection owns it"),
            Self::ViewTarget => write!(f, "it is the connection's view target"),
            Self::Follows(leader) => write!(f, "it has the answer of object {leader}"),
            Self::OwnerOnly => write!(f, "it is owner-only, and the connection does not own it"),
            Self::Hidden => write!(f, "it is hidden and does not collide"),
            Self::NoPosition => write!(f, "it has no position"),
            Self::Near { distance, cull_distance } | Self::Far { distance, cull_distance } => {
                write!(f, "it is {distance:.1} from the nearest viewer, ")?;
                write!(f, "and its cull distance is {cull_distance}")?;
                match matches!(self, Self::Near { .. }) && distance >= f64::from(cull_distance) {
                    true => write!(f, ", but the margin or the linger time keeps it"),
                    false => Ok(()),
                }
            }
            Self::NoViewer => write!(f, "it has a position, and the connection has no viewer"),
            Self::InvalidPosition => write!(f, "its position is not finite"),
            Self::Gathered(node) => write!(f, "{node} gathers it"),
            Self::DependsOn(principal) => write!(f, "it depends on object {principal}"),
            Self::NotGathered => write!(f, "no node of its route gathers it for the connection"),
            Self::MissingKey(key) => {
                write!(f, "the connection does not subscribe to its key {key}")
            }
            Self::SwitchedOff => {
                write!(f, "it is a subobject that is switched off or unregistered")
            }
            Self::ConditionFails(condition) => {
                write!(f, "its condition `{condition}` does not hold")
            }
            Self::RefusedByRule => write!(f, "the game's rule for its type refuses it"),
        }
    }
}
