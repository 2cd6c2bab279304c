//! The game's own nodes, and routing objects into them.

use std::any::{Any, TypeId, type_name};

use super::Relevancy;
use super::connection::Outlook;
use super::object::Site;
use super::route::{Route, Router};
use super::scene::{Scene, Viewer};
use crate::base::error::Error;
use crate::base::id::{ConnectionId, NodeId, ObjectId};
use crate::base::update_rate::Cadence;
use crate::model::declare::Replicated;
use crate::server::world::World;

/// A part of the replication graph: it is given objects once, and says which of them each
/// connection gets.
///
/// A node stands in for the rule of distance. The rules before that one, interest keys and the
/// game's rule still apply to its objects.
pub trait Node: Any + Send + Sync {
    /// An object has been routed into the node.
    fn add(&mut self, object: ObjectId, scene: Scene<'_>);

    /// An object has been despawned, or routed elsewhere.
    fn remove(&mut self, object: ObjectId);

    /// Lists the objects that are relevant to a connection, in any order. Any that are not routed
    /// into this node count for nothing.
    fn gather(&self, viewer: &Viewer<'_>, found: &mut Vec<ObjectId>);

    /// Whether `gather` would list one object now, if the node can tell without `prepare`.
    ///
    /// It is asked when an object ends, to find who gets its final state. Without an answer the
    /// last tick's holds. An object that clients must get although no tick has seen it, such as a
    /// brief life of a pooled one, then costs an extra `prepare` and `gather`.
    fn gathers(&self, _viewer: &Viewer<'_>, _object: ObjectId) -> Option<bool> {
        None
    }

    /// Runs before the connections gather: once in each tick, and as [`gathers`](Self::gathers)
    /// says.
    fn prepare(&mut self, _scene: Scene<'_>) {}

    /// Whether `gather` could give this connection other objects than before the last
    /// `prepare`. A node that knows when it cannot costs nothing in those ticks.
    fn has_changed(&self, _viewer: &Viewer<'_>) -> bool {
        true
    }

    /// A connection has closed.
    fn remove_connection(&mut self, _connection: ConnectionId) {}

    /// Asked once, after `add`: in which ticks the object's changes go out, if not in all.
    fn cadence(&self, _object: ObjectId) -> Option<Cadence> {
        None
    }
}

#[derive(Default)]
pub(super) struct Nodes {
    pub added: Vec<Box<dyn Node>>,
    /// For each type, a `Box<dyn Router<T>>`.
    routers: Vec<(TypeId, Box<dyn Any + Send + Sync>)>,
    spare: Vec<ObjectId>,
}

impl Nodes {
    /// Gathers for a connection, and lists what has come or gone as its candidates.
    pub fn gather(&mut self, scene: Scene<'_>, outlook: &mut Outlook) {
        (0..self.added.len()).for_each(|place| self.gather_one(place, scene, outlook));
    }

    fn gather_one(&mut self, place: usize, scene: Scene<'_>, outlook: &mut Outlook) {
        outlook.gathered.resize_with(self.added.len(), || None);
        let node = &self.added[place];
        let viewer = Viewer { scene, outlook, viewpoint: outlook.viewpoints.first() };
        if outlook.gathered[place].is_some() && !node.has_changed(&viewer) {
            return;
        }
        let found = &mut self.spare;
        found.clear();
        node.gather(&viewer, found);
        found.sort_unstable();
        let before = outlook.gathered[place].get_or_insert_default();
        if found != before {
            for (these, those) in [(&*found, &*before), (&*before, &*found)] {
                outlook
                    .candidates
                    .extend(these.iter().filter(|id| those.binary_search(id).is_err()));
            }
            std::mem::swap(found, before);
        }
    }

    /// Between two ticks, brings up to date whether a node gathers an object for each connection.
    /// A node that cannot say so for one object is asked for all, if the object `is_new`.
    pub fn refresh(
        &mut self,
        (place, id): (usize, ObjectId),
        is_new: bool,
        scene: Scene<'_>,
        outlooks: &mut [Outlook],
    ) {
        let mut has_answered = true;
        for outlook in outlooks.iter_mut().filter(|outlook| outlook.joined) {
            let viewer = Viewer { scene, outlook, viewpoint: outlook.viewpoints.first() };
            let answer = self.added[place].gathers(&viewer, id);
            let found = outlook.gathered.get_mut(place).and_then(Option::as_mut);
            let Some((gathers, found)) = answer.zip(found) else {
                has_answered = false;
                break;
            };
            if gathers != found.binary_search(&id).is_ok() {
                let [start, end] = [
                    found.partition_point(|&each| each < id),
                    found.partition_point(|&each| each <= id),
                ];
                found.splice(start..end, gathers.then_some(id));
                outlook.candidates.push(id);
            }
        }
        if is_new && !has_answered {
            self.added[place].prepare(scene);
            for outlook in outlooks.iter_mut().filter(|outlook| outlook.joined) {
                self.gather_one(place, scene, outlook);
            }
        }
    }
}

impl Relevancy {
    pub fn add_node(&mut self, node: Box<dyn Node>) -> Result<NodeId, Error> {
        let place = self.nodes.added.len();
        if place == NodeId::MAX_ADDED {
            return Err(Error::TooManyNodes);
        }
        self.nodes.added.push(node);
        Ok(NodeId::added(place))
    }

    pub fn node<N: Node>(&self, node: NodeId) -> Option<&N> {
        (&**self.nodes.added.get(node.place()?)? as &dyn Any).downcast_ref()
    }

    pub fn node_mut<N: Node>(&mut self, node: NodeId) -> Option<&mut N> {
        (&mut **self.nodes.added.get_mut(node.place()?)? as &mut dyn Any).downcast_mut()
    }

    pub fn set_router<T: Replicated>(&mut self, router: Box<dyn Router<T>>) {
        self.nodes.routers.retain(|(object_type, _)| *object_type != TypeId::of::<T>());
        self.nodes.routers.push((TypeId::of::<T>(), Box::new(router)));
    }

    /// The route of an object that is about to be spawned.
    #[inline]
    pub fn choose_route<T: Replicated>(&mut self, value: &T) -> Result<Route, Error> {
        let mut routers = self.nodes.routers.iter_mut();
        let router = routers.find_map(|(_, router)| router.downcast_mut::<Box<dyn Router<T>>>());
        let route = router.map_or(Route::default(), |router| router.route(value));
        self.check_route(route, type_name::<T>()).map(|()| route)
    }

    #[inline]
    pub fn check_route(&self, route: Route, type_name: &'static str) -> Result<(), Error> {
        match route.added_nodes().find(|&(place, _)| place >= self.nodes.added.len()) {
            Some((_, node)) => Err(Error::NoSuchNode(node)),
            None if route == Route::NONE => Err(Error::Unrouted(type_name)),
            None => Ok(()),
        }
    }

    /// Takes in an object that has just been spawned.
    #[inline]
    pub fn add<T: Replicated>(&mut self, world: &mut World, id: ObjectId, route: Route) {
        self.sites.insert(id, Site::new(&T::descriptor().placement, world.tick() + 1));
        if route.added_nodes().next().is_none() {
            return self.sites[id].route = route;
        }

        self.reroute(world, id, route);
    }

    pub fn reroute(&mut self, world: &mut World, id: ObjectId, route: Route) {
        let old = std::mem::replace(&mut self.sites[id].route, route);
        for (place, _) in old.without(route).added_nodes() {
            self.nodes.added[place].remove(id);
        }
        for (place, _) in route.without(old).added_nodes() {
            self.nodes.added[place].add(id, Scene { world, sites: &self.sites });
        }
        if old.added_nodes().chain(route.added_nodes()).next().is_some() {
            let cadence =
                route.added_nodes().find_map(|(place, _)| self.nodes.added[place].cadence(id));
            world.edit_update_rate(id, |pace| pace.cadence = cadence);
        }
    }
}
