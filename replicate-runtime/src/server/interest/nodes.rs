//! The nodes that a game adds to the graph, and the routes that lead objects into nodes.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::ops::Range;

use super::connections::{ConnectionInterest, Connections};
use super::scene::{Scene, Viewer};
use crate::base::error::Error;
use crate::base::id::{ConnectionId, NodeId, ObjectId};
use crate::base::mask::ones;
use crate::base::update_rate::Cadence;

/// A part of the replication graph: it is given objects once, and says which of them each
/// connection gets.
///
/// A node replaces only the rule of distance. The earlier rules, interest keys and the game's rule
/// still apply to its objects.
pub trait Node: Any + Send + Sync {
    /// An object has been routed into the node.
    fn add(&mut self, object: ObjectId, scene: Scene<'_>);

    /// An object has been despawned, or routed elsewhere.
    fn remove(&mut self, object: ObjectId);

    /// Lists the objects that are relevant to a connection, in any order. An object that is not
    /// routed into this node is ignored.
    fn gather(&self, viewer: &Viewer<'_>, found: &mut Vec<ObjectId>);

    /// Whether `gather` would list one object now, if the node can tell without `prepare`.
    ///
    /// The server asks this when an object ends, to find who gets its final state. On `None` it
    /// uses what the last tick gathered. If no tick has seen the object and clients must get it
    /// anyway, as with a pooled object that lives for less than a tick, `None` costs an extra
    /// `prepare` and `gather`.
    fn gathers(&self, _viewer: &Viewer<'_>, _object: ObjectId) -> Option<bool> {
        None
    }

    /// Runs before the connections gather: once in each tick, and in the case that
    /// [`gathers`](Self::gathers) describes.
    fn prepare(&mut self, _scene: Scene<'_>) {}

    /// Whether this connection's objects may have changed with the last `prepare`. If not, the
    /// server skips `gather`.
    fn has_changed(&self, _viewer: &Viewer<'_>) -> bool {
        true
    }

    /// A connection has closed.
    fn remove_connection(&mut self, _connection: ConnectionId) {}

    /// The ticks in which the object's changes go out, or `None` for every tick. The server asks
    /// once, after `add`.
    fn cadence(&self, _object: ObjectId) -> Option<Cadence> {
        None
    }
}

/// The nodes that an object is routed into. It is relevant while any of them gathers it, unless
/// an earlier rule decides. The default is the spatial node alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[must_use]
pub struct Route(u64);

impl Route {
    /// No node: a starting point for [`and`](Self::and). Giving an object this route is an error.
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

    fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(super) fn has_added_node(self) -> bool {
        self.0 >> NodeId::BUILT_IN != 0
    }

    /// The route's nodes that the game has added, each with its index in [`Nodes`].
    pub(super) fn added_nodes(self) -> impl Iterator<Item = (usize, NodeId)> {
        ones(self.0 >> NodeId::BUILT_IN).map(|index| (index, NodeId::added(index)))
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

/// Chooses the nodes of each new object of type `T`. A closure is a router. So are a [`Route`]
/// and a [`NodeId`], which give every object the same route.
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

/// A [`Router`], which is given values of its own type only.
type AnyRouter = Box<dyn FnMut(&dyn Any) -> Route + Send + Sync>;

/// The game's nodes and routers. The rules implement the built-in nodes, which have no entry.
#[derive(Default)]
pub(crate) struct Nodes {
    added: Vec<Box<dyn Node>>,
    routers: Vec<(TypeId, AnyRouter)>,
    /// A buffer for what a node gathers.
    found: Vec<ObjectId>,
}

impl Nodes {
    pub(super) fn is_empty(&self) -> bool {
        self.added.is_empty()
    }

    pub fn add(&mut self, node: Box<dyn Node>) -> Result<NodeId, Error> {
        let index = self.added.len();
        if index == NodeId::MAX_ADDED {
            return Err(Error::TooManyNodes);
        }
        self.added.push(node);
        Ok(NodeId::added(index))
    }

    pub fn get<N: Node>(&self, node: NodeId) -> Option<&N> {
        (&**self.added.get(node.place()?)? as &dyn Any).downcast_ref()
    }

    pub fn get_mut<N: Node>(&mut self, node: NodeId) -> Option<&mut N> {
        (&mut **self.added.get_mut(node.place()?)? as &mut dyn Any).downcast_mut()
    }

    pub fn set_router<T: 'static>(&mut self, mut router: Box<dyn Router<T>>) {
        self.routers.retain(|(object_type, _)| *object_type != TypeId::of::<T>());
        let route = move |value: &dyn Any| router.route(value.downcast_ref().expect("it is a `T`"));
        self.routers.push((TypeId::of::<T>(), Box::new(route)));
    }

    pub fn choose_route<T: 'static>(&mut self, value: &T) -> Result<Route, Error> {
        self.route_any(value, type_name::<T>())
    }

    pub fn route_any(&mut self, value: &dyn Any, type_name: &'static str) -> Result<Route, Error> {
        let router = self.routers.iter_mut().find(|(of, _)| *of == value.type_id());
        let route = router.map_or(Route::default(), |(_, router)| router(value));
        self.check_route(route, type_name).map(|()| route)
    }

    pub(super) fn check_route(&self, route: Route, type_name: &'static str) -> Result<(), Error> {
        match route.added_nodes().find(|&(index, _)| index >= self.added.len()) {
            Some((_, node)) => Err(Error::NoSuchNode(node)),
            None if route == Route::NONE => Err(Error::Unrouted(type_name)),
            None => Ok(()),
        }
    }

    /// Tells the nodes that an object leaves or enters. Returns the object's new cadence.
    pub(super) fn reroute(
        &mut self,
        id: ObjectId,
        old: Route,
        new: Route,
        scene: Scene<'_>,
    ) -> Option<Cadence> {
        old.without(new).added_nodes().for_each(|(index, _)| self.added[index].remove(id));
        new.without(old).added_nodes().for_each(|(index, _)| self.added[index].add(id, scene));
        new.added_nodes().find_map(|(index, _)| self.added[index].cadence(id))
    }

    pub(super) fn remove_connection(&mut self, connection: ConnectionId) {
        self.added.iter_mut().for_each(|node| node.remove_connection(connection));
    }

    pub(super) fn prepare(&mut self, scene: Scene<'_>) {
        self.added.iter_mut().for_each(|node| node.prepare(scene));
    }

    /// Has every node gather for a connection. What has come or gone becomes a candidate.
    pub(super) fn gather(&mut self, scene: Scene<'_>, connection: &mut ConnectionInterest) {
        (0..self.added.len()).for_each(|index| self.gather_from(index, scene, connection));
    }

    fn gather_from(&mut self, index: usize, scene: Scene<'_>, connection: &mut ConnectionInterest) {
        let (node, viewer) = (&self.added[index], Viewer::first(scene, connection));
        if !connection.has_asked(index) || node.has_changed(&viewer) {
            self.found.clear();
            node.gather(&viewer, &mut self.found);
            self.found.sort_unstable();
            connection.swap_gathered(index, &mut self.found);
        }
    }

    /// Between two ticks, asks a node whether it gathers one object for some connections. If the
    /// node cannot tell and `must_know` is set, the node gathers all its objects again.
    pub(super) fn refresh(
        &mut self,
        (index, id): (usize, ObjectId),
        must_know: bool,
        scene: Scene<'_>,
        connections: &mut Connections,
        among: Range<usize>,
    ) {
        let has_answered = connections.joined(among.clone()).all(|connection| {
            let answer = self.added[index].gathers(&Viewer::first(scene, connection), id);
            let answer = answer.filter(|_| connection.has_asked(index));
            answer.map(|is_gathered| connection.set_gathered(index, id, is_gathered)).is_some()
        });
        if must_know && !has_answered {
            self.added[index].prepare(scene);
            for connection in connections.joined(among) {
                self.gather_from(index, scene, connection);
            }
        }
    }
}
