//! The names of the graph's nodes, and the sets of them that objects are routed into.

use std::fmt;

use crate::mask::ones;

/// A node of the graph: a built-in one, or one from [`Server::add_node`](crate::Server::add_node).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u8);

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

    const BUILT_IN: usize = 4;

    pub(super) fn added(place: usize) -> Self {
        Self((Self::BUILT_IN + place) as u8)
    }

    /// Its place among the nodes that the game has added.
    pub(super) fn place(self) -> Option<usize> {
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

/// The nodes that an object is routed into. It is relevant while any of them gathers it, unless
/// an earlier rule decides. The default is the spatial node alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[must_use]
pub struct Route(u64);

impl Route {
    /// No node. It is a start for [`and`](Self::and), and an error to give an object.
    pub const NONE: Self = Self(0);

    /// One node.
    pub const fn to(node: NodeId) -> Self {
        Self::NONE.and(node)
    }

    /// These nodes and one more.
    pub const fn and(self, node: NodeId) -> Self {
        Self(self.0 | 1 << node.0)
    }

    /// Whether a node is among them.
    pub const fn contains(self, node: NodeId) -> bool {
        self.0 >> node.0 & 1 == 1
    }

    /// The nodes, in order.
    pub fn nodes(self) -> impl Iterator<Item = NodeId> {
        ones(self.0).map(|node| NodeId(node as u8))
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Those that the game has added, each with its place among them.
    #[inline]
    pub(super) fn added_nodes(self) -> impl Iterator<Item = (usize, NodeId)> {
        ones(self.0 >> NodeId::BUILT_IN).map(|place| (place, NodeId::added(place)))
    }
}

impl Default for Route {
    fn default() -> Self {
        Self::to(NodeId::SPATIAL)
    }
}

impl From<NodeId> for Route {
    fn from(node: NodeId) -> Self {
        Self::to(node)
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.nodes()).finish()
    }
}

/// Chooses the nodes of each new object of type `T`. A closure can be one, and so can a [`Route`]
/// or a [`NodeId`], which choose the same for all.
pub trait Router<T>: Send + Sync + 'static {
    /// The nodes for an object that is being spawned with this value.
    fn route(&mut self, object: &T) -> Route;
}

impl<T, F: FnMut(&T) -> Route + Send + Sync + 'static> Router<T> for F {
    fn route(&mut self, object: &T) -> Route {
        self(object)
    }
}

impl<T> Router<T> for Route {
    fn route(&mut self, _: &T) -> Route {
        *self
    }
}

impl<T> Router<T> for NodeId {
    fn route(&mut self, _: &T) -> Route {
        Route::to(*self)
    }
}
