//! The names of the relevancy graph's nodes.

use std::fmt;

/// A node of the graph: a built-in one, or one from [`Server::add_node`](crate::Server::add_node).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) u8);

impl NodeId {
    /// Gathers its objects for every connection.
    pub const ALWAYS: Self = Self(0);
    /// Gathers an object only for the connections that it is tied to: its owner, those whose view
    /// target it is or that have it forced, and those that have an object on which it depends.
    pub const PER_CONNECTION: Self = Self(1);
    /// Gathers an object within its cull distance of a viewer, and one without a position
    /// everywhere.
    pub const SPATIAL: Self = Self(2);
    /// The most nodes that a game can add.
    pub const MAX_ADDED: usize = 64 - Self::BUILT_IN;

    pub(crate) const BUILT_IN: usize = 4;

    pub(crate) fn added(place: usize) -> Self {
        Self((Self::BUILT_IN + place) as u8)
    }

    /// Its place among the nodes that the game has added.
    pub(crate) fn place(self) -> Option<usize> {
        usize::from(self.0).checked_sub(Self::BUILT_IN)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (*self, self.place()) {
            (_, Some(place)) => write!(f, "node {place}"),
            (Self::ALWAYS, _) => write!(f, "the always-relevant node"),
            (Self::PER_CONNECTION, _) => write!(f, "the per-connection node"),
            _ => write!(f, "the spatial node"),
        }
    }
}
