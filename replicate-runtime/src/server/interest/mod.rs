//! Interest management: which objects each connection should have.
//!
//! This folder owns each object's relevancy, dormancy and priority settings, each connection's
//! viewpoints, keys and groups, and the game's nodes and rules. It knows nothing of packets, or of
//! what a client holds.
//!
//! The `Server`'s calls pass the game's changes to [`Relevancy`]. Once in a tick the fan-out calls
//! [`Relevancy::decide`], and acts on the [`Decision`]s. Packing asks for objects' [`Urgency`].
//!
//! The promise: after `decide`, every pair of an object and a joined connection whose answer has
//! changed has a decision. [`Strategy::Scan`] keeps it by judging every pair. [`Strategy::Graph`]
//! judges only the *candidates*: the pairs for which something that a rule reads has changed.
//!
//! Read [`rules`] first, and then [`tick`]. The other parts hold what the rules read, and turn
//! changes into candidates:
//!
//! | Part | Its candidates |
//! |---|---|
//! | [`objects`] | An object whose settings have changed, for every connection |
//! | [`connections`] | An object whose linger time is over, or that is under a game's rule |
//! | [`grid`] | An object and a viewer that have come near each other, or have parted |
//! | [`keys`] | The objects with a key that a connection has gained or lost |
//! | [`levels`] | The objects in a level that a connection has loaded or lost |
//! | [`nodes`] | The objects that a game's node has started or stopped gathering |
//! | [`links`] | The subobjects and other followers of an object whose answer has changed |
//! | [`subobjects`] | The conditional subobjects, when a connection's groups or role change |
//! | [`teams`] | The team-only objects whose team has changed, or has gained or lost a connection |
//!
//! Last, [`spectators`] adds to each spectator's decisions those of the player that it watches.

mod builtin_nodes;
mod connections;
mod grid;
mod keys;
mod levels;
mod links;
mod nodes;
mod objects;
mod rules;
mod scene;
mod space;
mod spectators;
mod subobjects;
mod teams;
mod tick;
mod urgency;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::replace;
use std::time::Duration;

pub use builtin_nodes::{FrequencyBuckets, KeyedLists};
pub use keys::SpatialHash;
pub use nodes::{Node, Route, Router};
pub(crate) use objects::ObjectInterest;
pub(crate) use rules::Answer;
pub use rules::RelevancyReason;
pub use scene::{Scene, Viewer};
pub use space::{Axes, Viewpoint};
pub(crate) use subobjects::SubobjectFilter;
pub(crate) use tick::Decision;

use self::connections::Connections;
use self::grid::Grid;
use self::keys::Keys;
use self::levels::Levels;
use self::links::Links;
use self::nodes::Nodes;
use self::objects::Objects;
use self::rules::{GameRule, Judge, Verdict};
use self::space::Edges;
use self::spectators::Spectators;
use self::subobjects::Subobjects;
use self::urgency::PriorityRule;
pub(crate) use self::urgency::Urgency;
use super::world::{Owner, Point, World};
use crate::base::error::Error;
use crate::base::id::{ConnectionId, NodeId, ObjectId};
use crate::model::declare::Dormancy;

/// How the server finds the objects that are relevant to each connection. Both strategies give the
/// same answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// Objects are routed into nodes once, and a tick's cost follows what has changed.
    #[default]
    Graph,
    /// Each tick asks about every object for every connection. It is the reference.
    Scan,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub strategy: Strategy,
    pub axes: Axes,
    /// How far an object must go past its cull distance to leave, as a share of that distance.
    pub margin: f32,
    pub linger: Duration,
}

impl Settings {
    /// The margin's outer radius, as a multiple of the cull distance.
    fn stretch(&self) -> f64 {
        1.0 + f64::from(self.margin)
    }
}

/// The front of this folder. A `connection: usize` is a connection's index. Unless a method returns
/// an error for it, the caller has checked that the connection is open and the object is live.
pub(crate) struct Relevancy {
    settings: Settings,
    pub objects: Objects,
    connections: Connections,
    grid: Grid,
    keys: Keys,
    levels: Levels,
    pub nodes: Nodes,
    links: Links,
    subobjects: Subobjects,
    team_only: BTreeSet<ObjectId>,
    spectators: Spectators,
    /// The connections whose groups, replay mark or watched player have changed since the last tick.
    new_audiences: BTreeSet<usize>,
    /// Both are by type.
    game_rules: BTreeMap<usize, GameRule>,
    pub priority_rules: BTreeMap<usize, PriorityRule>,
    /// The time of the running tick, or else of the last tick.
    now: Duration,
    /// Whether any connection may have candidates or lingering objects. If not, a tick need not
    /// visit the connections.
    must_judge: bool,
    types_warned_of_position: Vec<usize>,
    /// A tick's buffer for the pairs of a connection and a candidate that it prefetches.
    first_candidates: Vec<(usize, ObjectId)>,
}

impl Relevancy {
    pub fn new(settings: Settings) -> Self {
        let edges = Edges { stretch: settings.stretch(), lingers: !settings.linger.is_zero() };
        Self {
            settings,
            objects: Objects::default(),
            connections: Connections::default(),
            grid: Grid::new(settings.axes, edges),
            keys: Keys::default(),
            levels: Levels::default(),
            nodes: Nodes::default(),
            links: Links::default(),
            subobjects: Subobjects::default(),
            team_only: BTreeSet::new(),
            spectators: Spectators::default(),
            new_audiences: BTreeSet::new(),
            game_rules: BTreeMap::new(),
            priority_rules: BTreeMap::new(),
            now: Duration::ZERO,
            must_judge: false,
            types_warned_of_position: Vec::new(),
            first_candidates: Vec::new(),
        }
    }

    /// Whether the next tick may change an answer, not counting the game's rules and nodes.
    pub fn has_work(&self) -> bool {
        self.must_judge || !self.objects.dirty.is_empty() || self.connections.have_moved()
    }

    /// Has the next tick judge an object for every connection.
    pub fn mark_dirty(&mut self, id: ObjectId) {
        self.objects.mark_dirty(id);
    }

    /// Has the next tick judge an object for one connection.
    pub fn reconsider(&mut self, connection: usize, id: ObjectId) {
        self.must_judge = true;
        self.connections[connection].reconsider(id);
    }
}

/// Objects.
impl Relevancy {
    /// Takes in an object that has just been spawned.
    pub fn add(&mut self, world: &mut World, id: ObjectId, route: Route) {
        let placement = &world.table(world.type_of(id)).descriptor.placement;
        self.insert(id, ObjectInterest::new(placement, world.tick() + 1));
        self.put_in_level(id, self.levels.map);
        self.reroute(world, id, route);
    }

    fn insert(&mut self, id: ObjectId, object: ObjectInterest) {
        if object.team_only {
            self.team_only.insert(id);
        }
        self.objects.insert(id, object);
    }

    /// Drops an object that is about to be despawned.
    pub fn remove(&mut self, world: &mut World, id: ObjectId) {
        self.unlink(world, id);
        self.subobjects.remove(id);
        if self.objects[id].team_only {
            self.team_only.remove(&id);
        }
        self.reroute(world, id, Route::NONE);
        self.keys.remove(&mut self.objects, id);
        self.put_in_level(id, None);
        self.grid.remove(id, |connection| self.connections[connection].forget(id));
        // The grid knows only the connections that are near, and a scan does not use the grid.
        if self.objects[id].is_noted || self.settings.strategy == Strategy::Scan {
            self.connections.iter_mut().for_each(|connection| connection.forget(id));
        }
        self.objects.classify(id, false, false);
    }

    pub fn object(&self, id: ObjectId) -> &ObjectInterest {
        &self.objects[id]
    }

    /// Places an object whose type has no `position` field.
    pub fn set_position(&mut self, world: &World, id: ObjectId, position: Option<Point>) {
        let old = replace(&mut self.objects.get_mut(id).position, position);
        match position.and_then(|position| self.settings.axes.project(position)) {
            Some(to) if old.is_some() => _ = self.grid.move_object(id, to),
            _ if old != position => self.objects.mark_dirty(id),
            _ => {}
        }
        if self.objects[id].has_spatial_key {
            self.update_spatial_key(world, id);
        }
        self.must_judge = true;
    }

    /// Projects an object's position, if its distance to the viewers can decide on the object.
    fn culled_position(&self, world: &World, id: ObjectId, at: Option<Point>) -> Option<Point> {
        let object = &self.objects[id];
        let is_culled = object.route.contains(NodeId::SPATIAL)
            && !(object.route.contains(NodeId::ALWAYS) || object.always_relevant)
            && !object.owner_only;
        let projected = self.settings.axes.project(at.filter(|_| is_culled)?)?;
        self.objects.leader(world, id).is_none().then_some(projected)
    }
}

/// Connections.
impl Relevancy {
    pub fn add_connection(&mut self, connection: ConnectionId) {
        self.connections.add(connection);
    }

    /// Starts judging for a connection, in the tick that is about to be decided.
    pub fn join(&mut self, connection: usize) {
        self.connections.start_joining(connection);
        self.start_spectating(connection);
    }

    pub fn suspend_connection(&mut self, connection: ConnectionId) {
        self.connections.suspend(connection, &mut self.grid);
        self.suspend_spectating(connection.index());
    }

    pub fn remove_connection(&mut self, connection: ConnectionId) {
        self.end_spectating(connection.index());
        self.new_audiences.remove(&connection.index());
        self.connections.remove(connection, &mut self.grid);
        self.nodes.remove_connection(connection);
    }

    pub fn viewpoints(&self, connection: usize) -> &[Viewpoint] {
        &self.connections[connection].viewpoints
    }

    /// The viewpoints must be finite.
    pub fn set_viewpoints(&mut self, connection: usize, viewpoints: &[Viewpoint]) {
        debug_assert!(viewpoints.iter().all(Viewpoint::is_finite));
        self.connections.set_viewpoints(connection, viewpoints);
    }

    pub fn set_view_target(&mut self, connection: usize, target: Option<ObjectId>) {
        if let Some(old) = replace(&mut self.connections[connection].view_target, target) {
            self.reconsider(connection, old);
        }
        if let Some(id) = target {
            self.note_override(connection, id);
        }
    }

    pub fn set_forced(&mut self, connection: usize, id: ObjectId, forced: bool) {
        self.note_override(connection, id);
        set_member(&mut self.connections[connection].forced, id, forced);
    }

    /// Notes that the game has set something for one pair of a connection and an object.
    fn note_override(&mut self, connection: usize, id: ObjectId) {
        self.objects.get_mut(id).is_noted = true;
        self.reconsider(connection, id);
    }

    pub fn set_replay(&mut self, connection: usize, is_replay: bool) {
        if replace(&mut self.connections[connection].is_replay, is_replay) != is_replay {
            self.new_audiences.insert(connection);
            self.reconsider_subobjects(connection);
        }
    }
}

/// Dormancy and priority. A `tick` is the first tick in which the change holds.
impl Relevancy {
    pub fn set_dormancy(&mut self, id: ObjectId, dormancy: Dormancy, tick: u64) {
        if self.objects[id].dormancy == Dormancy::DormantPartial {
            self.connections.iter_mut().for_each(|connection| _ = connection.dormant.remove(&id));
        }
        let object = self.objects.get_mut(id);
        (object.dormancy, object.dormancy_since) = (dormancy, tick);
    }

    /// Makes a partly dormant object dormant for one connection. Returns true if it was awake.
    pub fn sleep_for(&mut self, connection: usize, id: ObjectId, tick: u64) -> bool {
        debug_assert!(self.objects[id].dormancy == Dormancy::DormantPartial);
        self.note_override(connection, id);
        let dormant = &mut self.connections[connection].dormant;
        let was_awake = !dormant.contains_key(&id);
        dormant.entry(id).or_insert(tick);
        was_awake
    }

    /// Wakes a partly dormant object for one connection. Returns true if it was dormant.
    pub fn wake_for(&mut self, connection: usize, id: ObjectId) -> bool {
        self.note_override(connection, id);
        self.connections[connection].dormant.remove(&id).is_some()
    }

    /// The first tick in which a root object was dormant for a connection. `None` if it is awake.
    pub fn dormant_since(&self, connection: usize, id: ObjectId) -> Option<u64> {
        match self.objects[id].dormancy {
            Dormancy::DormantAll => Some(self.objects[id].dormancy_since),
            Dormancy::DormantPartial => self.connections[connection].dormant.get(&id).copied(),
            Dormancy::Awake | Dormancy::Never => None,
        }
    }

    /// A spectator ranks objects as the player that it watches does.
    pub fn urgency_for<'a>(&'a self, world: &'a World, connection: usize) -> Urgency<'a> {
        let connection = &self.connections[self.lender(connection).unwrap_or(connection)];
        let (objects, rules) = (&self.objects, &self.priority_rules);
        Urgency { world, objects, connection, axes: self.settings.axes, rules }
    }
}

/// Interest keys.
impl Relevancy {
    pub fn set_key(&mut self, id: ObjectId, key: u64) {
        self.keys.set(&mut self.objects, id, key);
    }

    pub fn subscribe(&mut self, connection: usize, key: u64, on: bool) {
        self.must_judge |= self.keys.subscribe(&mut self.connections[connection], key, on);
    }

    /// Whether a connection subscribes to a key, not counting the spatial hash's.
    pub fn is_subscribed(&self, connection: usize, key: u64) -> bool {
        self.connections[connection].keys.contains(&key)
    }

    /// A connection's keys, without the spatial hash's. Empty for a connection that has closed.
    pub fn subscriptions(&self, connection: ConnectionId) -> impl Iterator<Item = u64> {
        self.connections.find(connection).into_iter().flat_map(|it| &it.keys).copied()
    }

    pub fn set_spatial_hash(&mut self, world: &World, hash: SpatialHash) {
        self.keys.spatial_hash = Some(hash);
        self.connections.mark_all_moved();
        for id in world.live_objects() {
            if self.objects[id].has_spatial_key {
                self.objects.mark_dirty(id);
            }
        }
    }

    pub fn set_spatial_key(&mut self, id: ObjectId, on: bool) -> Result<(), Error> {
        self.keys.set_spatial(&mut self.objects, id, on)
    }

    fn update_spatial_key(&mut self, world: &World, id: ObjectId) {
        let position = self.position_or_owners(world, id);
        self.keys.follow_position(&mut self.objects, id, position);
    }

    /// An object's position, or else its owner's. A connection is at its first viewpoint.
    fn position_or_owners(&self, world: &World, mut id: ObjectId) -> Option<Point> {
        loop {
            match (self.objects.position(world, id), world.direct_owner(id)) {
                (Some(position), _) => return Some(position),
                (None, Owner::Object(owner)) => id = owner,
                (None, Owner::Connection(owner)) => {
                    return self.viewpoints(owner.index()).first().map(Viewpoint::position);
                }
                (None, Owner::None) => return None,
            }
        }
    }
}

/// The game's nodes and rules.
impl Relevancy {
    pub fn set_route(
        &mut self,
        world: &mut World,
        id: ObjectId,
        route: Route,
    ) -> Result<(), Error> {
        self.nodes.check_route(route, world.table_of(id)?.descriptor.name())?;
        self.reroute(world, id, route);
        self.objects.mark_dirty(id);
        Ok(())
    }

    fn reroute(&mut self, world: &mut World, id: ObjectId, route: Route) {
        let old = replace(&mut self.objects.get_mut(id).route, route);
        if old.has_added_node() || route.has_added_node() {
            let cadence = self.nodes.reroute(id, old, route, Scene::new(world, &self.objects));
            world.edit_update_rate(id, |rate| rate.cadence = cadence);
        }
    }

    pub fn set_rule(&mut self, world: &World, object_type: usize, rule: Option<GameRule>) {
        self.game_rules.remove(&object_type);
        self.game_rules.extend(rule.map(|rule| (object_type, rule)));
        for id in world.live_objects().filter(|&id| world.type_of(id) == object_type) {
            self.objects.mark_dirty(id);
        }
    }
}

/// Answers between two ticks: for explanations, despawns and closing connections.
impl Relevancy {
    /// The verdict on a live object as it is now, which may differ from the last tick's. What nodes
    /// gather and spatial keys are as of the last tick, or the last [`catch_up`](Self::catch_up).
    pub fn preview(
        &self,
        world: &World,
        connection: usize,
        id: ObjectId,
        has_copy: bool,
    ) -> Verdict {
        let own = |connection, id| Judge::new(self, world, connection).preview(id, has_copy);
        match self.lender(connection) {
            None => own(connection, id),
            Some(watched) => self.judge_both(world, [connection, watched], id, has_copy, &own),
        }
    }

    /// Whether an object was relevant to every connection in the last tick, and still is.
    pub fn stays_relevant_to_all(&self, id: ObjectId) -> bool {
        self.objects.is_relevant_to_all(id)
            && !self.levels.has_unloaded
            && self.objects.lineage(id).all(|id| !self.objects[id].is_dirty)
    }

    /// Brings the nodes and spatial keys of an object and its leaders up to date, for a
    /// [`preview`](Self::preview). `is_short_lived` says that the object ends before any tick has
    /// seen it, and must be sent anyway. With `only`, it serves just that connection's preview.
    pub fn catch_up(
        &mut self,
        world: &World,
        id: ObjectId,
        is_short_lived: bool,
        only: Option<usize>,
    ) {
        if self.nodes.is_empty() && self.keys.spatial_hash.is_none() {
            return;
        }
        let only = only.filter(|&only| self.lender(only).is_none());
        let among = only.map_or(0..self.connections.len(), |only| only..only + 1);
        let (mut open, mut seen) = (Vec::new(), BTreeSet::new());
        let mut next = Some(id);
        while let Some(id) = next {
            if self.objects[id].has_spatial_key {
                self.update_spatial_key(world, id);
                self.connections.rekey_moved(|connection| self.keys.follow_viewpoints(connection));
            }
            let scene = Scene::new(world, &self.objects);
            let is_new = is_short_lived && !world.is_published(id);
            for (node, _) in self.objects[id].route.added_nodes() {
                self.nodes.refresh((node, id), is_new, scene, &mut self.connections, among.clone());
            }
            let leaders = self.leaders(world, id);
            open.extend(leaders.filter(|&leader| seen.insert(leader)));
            next = open.pop();
        }
    }

    /// The live objects whose answers for a connection may have changed through the game's calls
    /// since the last tick. It includes their followers.
    pub fn reconsidered(&mut self, world: &World, connection: usize) -> BTreeSet<ObjectId> {
        let mut open =
            Vec::from_iter(self.objects.dirty.iter().copied().chain(world.newly_owned()));
        for connection in self.lender(connection).into_iter().chain([connection]) {
            self.keys.follow_viewpoints(&mut self.connections[connection]);
            open.extend(&self.connections[connection].candidates);
        }
        let mut found = BTreeSet::new();
        while let Some(id) = open.pop() {
            if world.block_of(id).is_ok() && found.insert(id) {
                open.extend(self.followers(world, id));
            }
        }
        found
    }
}

/// Inserts or removes an item. Returns true if the set has changed.
fn set_member<T: Ord>(set: &mut BTreeSet<T>, item: T, is_member: bool) -> bool {
    if is_member { set.insert(item) } else { set.remove(&item) }
}
