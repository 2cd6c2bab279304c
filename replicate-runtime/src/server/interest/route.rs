//! The names of the graph's nodes, and the sets of them that objects are routed into.

use std::fmt;

use crate::base::id::NodeId;
use crate::base::mask::ones;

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
