//! Which objects each connection should have.
//!
//! `judge` has the rules. The scan puts every pair of an object and a connection to it in every
//! tick. The graph puts only the *candidates*: the pairs for which something that a rule reads has
//! changed.

mod cells;
mod checks;
mod connection;
mod grid;
mod grid_viewer;
mod groups;
mod judge;
mod keys;
mod links;
mod lists;
mod node;
mod object;
mod parts;
mod reason;
mod round;
mod route;
mod scene;
mod space;
mod timers;
mod urgency;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

pub(crate) use judge::Answer;
pub use keys::SpatialHash;
pub use lists::{FrequencyBuckets, KeyedLists};
pub use node::Node;
pub(crate) use object::Site;
pub(crate) use parts::SubobjectFilter;
pub use reason::RelevancyReason;
pub(crate) use round::Decision;
pub use route::{Route, Router};
pub use scene::{Scene, Viewer};
pub use space::{Axes, Viewpoint};

use self::connection::Outlook;
use self::grid::Grid;
use self::groups::Groups;
use self::judge::{Judge, Verdict};
use self::keys::Keys;
use self::links::Links;
use self::node::Nodes;
use self::object::Sites;
use self::parts::Parts;
use self::space::Edges;
use super::world::{Point, World};
use crate::base::id::{ConnectionId, NodeId, ObjectId};
use crate::base::mask::assign;
use crate::model::declare::Dormancy;

/// How the server finds the objects that are relevant to each connection. Both give one answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// Objects are routed into nodes once, and a tick costs what has changed.
    #[default]
    Graph,
    /// Each tick asks about every object for every connection. It is the reference.
    Scan,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub strategy: Strategy,
    pub axes: Axes,
    pub margin: f32,
    pub linger: Duration,
}

impl Settings {
    fn stretch(&self) -> f64 {
        1.0 + f64::from(self.margin)
    }

    fn edges(&self) -> Edges {
        Edges { stretch: self.stretch(), lingers: !self.linger.is_zero() }
    }
}

pub(crate) type Rule = Box<dyn Fn(ObjectId, &Viewer<'_>) -> bool + Send + Sync>;

pub(crate) struct Relevancy {
    settings: Settings,
    /// The time of the tick that is running, or of the last.
    now: Duration,
    pub sites: Sites,
    /// By the connection's index.
    pub outlooks: Vec<Outlook>,
    grid: Grid,
    groups: Groups,
    links: Links,
    parts: Parts,
    keys: Keys,
    nodes: Nodes,
    /// By type.
    rules: Vec<Option<Rule>>,
    /// The objects to judge afresh for every connection.
    dirty: Vec<ObjectId>,
    /// The connections whose viewpoints have changed, perhaps more than once.
    moved_outlooks: Vec<usize>,
    /// How many of those have had their spatial keys brought up to date since.
    keyed_outlooks: usize,
    /// The connections that join in this tick.
    joining: Vec<usize>,
    /// Whether any connection has candidates, or lingering objects.
    stirred: bool,
    /// The leaders that are being followed up.
    worklist: Vec<ObjectId>,
    /// A buffer for pairs of a connection and a candidate.
    first_candidates: Vec<(usize, ObjectId)>,
    warned_of_position: Vec<usize>,
}

impl Relevancy {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            now: Duration::ZERO,
            sites: Sites::default(),
            outlooks: Vec::new(),
            grid: Grid::new(settings.axes, settings.edges()),
            groups: Groups::default(),
            links: Links::default(),
            parts: Parts::default(),
            keys: Keys::default(),
            nodes: Nodes::default(),
            rules: Vec::new(),
            dirty: Vec::new(),
            moved_outlooks: Vec::new(),
            keyed_outlooks: 0,
            joining: Vec::new(),
            stirred: false,
            worklist: Vec::new(),
            first_candidates: Vec::new(),
            warned_of_position: Vec::new(),
        }
    }

    /// Whether the next tick may change an answer, the game's rules and nodes apart.
    pub fn has_work(&self) -> bool {
        self.stirred || !self.dirty.is_empty() || !self.moved_outlooks.is_empty()
    }

    /// An object's site, to be changed in a way that could alter its answer for any connection.
    pub fn edit(&mut self, id: ObjectId) -> &mut Site {
        if !std::mem::replace(&mut self.sites[id].dirty, true) {
            self.dirty.push(id);
        }
        &mut self.sites[id]
    }

    /// A connection's outlook, to be changed in what it says of one object.
    pub fn pin(&mut self, connection: usize, id: ObjectId) -> &mut Outlook {
        self.sites[id].pinned = true;
        self.reconsider(connection, id);
        &mut self.outlooks[connection]
    }

    /// Has the next tick judge an object for a connection.
    pub fn reconsider(&mut self, connection: usize, id: ObjectId) {
        self.stirred = true;
        self.outlooks[connection].reconsider(id);
    }

    #[inline]
    pub fn object(&self, id: ObjectId) -> &Site {
        &self.sites[id]
    }

    pub fn mark_dirty(&mut self, id: ObjectId) {
        self.edit(id);
    }

    pub fn is_subscribed(&self, connection: usize, key: u64) -> bool {
        self.outlooks[connection].keys.contains(&key)
    }

    pub fn set_priority(&mut self, id: ObjectId, priority: f32) {
        self.sites[id].priority = priority;
    }

    pub fn force_update(&mut self, id: ObjectId, tick: u64) {
        self.sites[id].forced_at = tick;
    }

    pub fn set_dormancy(&mut self, id: ObjectId, dormancy: Dormancy, tick: u64) {
        if self.sites[id].dormancy == Dormancy::DormantPartial {
            self.outlooks.iter_mut().for_each(|outlook| _ = outlook.dormant.remove(&id));
        }
        (self.sites[id].dormancy, self.sites[id].dormant_since) = (dormancy, tick);
    }

    pub fn sleep_for(&mut self, connection: usize, id: ObjectId, tick: u64) -> bool {
        let dormant = &mut self.pin(connection, id).dormant;
        !dormant.contains_key(&id) && dormant.insert(id, tick).is_none()
    }

    pub fn wake_for(&mut self, connection: usize, id: ObjectId) -> bool {
        self.pin(connection, id).dormant.remove(&id).is_some()
    }

    /// The first tick in which a root object was dormant for a connection, if it is.
    pub fn dormant_since(&self, connection: usize, id: ObjectId) -> Option<u64> {
        match self.sites[id].dormancy {
            Dormancy::DormantAll => Some(self.sites[id].dormant_since),
            Dormancy::DormantPartial => self.outlooks[connection].dormant.get(&id).copied(),
            Dormancy::Awake | Dormancy::Never => None,
        }
    }

    pub fn set_rule(&mut self, world: &World, object_type: usize, rule: Option<Rule>) {
        self.rules.resize_with(self.rules.len().max(object_type + 1), || None);
        self.rules[object_type] = rule;
        for id in world.live_objects().filter(|&id| world.type_of(id) == object_type) {
            self.edit(id);
        }
    }

    /// Places an object that has no `position` field.
    pub fn place(&mut self, world: &World, id: ObjectId, position: Option<Point>) {
        let old = std::mem::replace(&mut self.sites[id].position, position);
        match position.and_then(|position| self.settings.axes.project(position)) {
            Some(to) if old.is_some() => _ = self.grid.move_object(id, to),
            _ if old != position => _ = self.edit(id),
            _ => {}
        }
        if self.sites[id].spatial_key {
            self.follow_place(world, id);
        }
        self.stirred = true;
    }

    pub fn set_viewpoints(&mut self, connection: usize, viewpoints: &[Viewpoint]) {
        let outlook = &mut self.outlooks[connection];
        if outlook.viewpoints[..] != *viewpoints {
            outlook.viewpoints.clear();
            outlook.viewpoints.extend_from_slice(viewpoints);
            if self.moved_outlooks[self.keyed_outlooks..].last() != Some(&connection) {
                self.moved_outlooks.push(connection);
            }
        }
    }

    pub fn add_connection(&mut self, connection: ConnectionId) {
        self.outlooks
            .resize_with(self.outlooks.len().max(connection.index() + 1), Outlook::default);
        self.outlooks[connection.index()].connection = connection;
    }

    pub fn remove_connection(&mut self, connection: ConnectionId) {
        for eye in std::mem::take(&mut self.outlooks[connection.index()]).eyes {
            self.grid.move_eye(eye, None);
        }
        self.groups.remove_connection(connection);
        self.nodes.added.iter_mut().for_each(|node| node.remove_connection(connection));
    }

    /// Lets go of an object that is about to be despawned.
    pub fn remove(&mut self, world: &mut World, id: ObjectId) {
        self.unlink(world, id);
        self.remove_part(id);
        self.reroute(world, id, Route::NONE);
        if self.sites[id].spatial_key {
            self.keys.carried.remove(&id);
        }
        self.set_key(id, 0);
        let outlooks = &mut self.outlooks;
        self.grid.remove(id, |connection| outlooks[connection].forget(id));
        let (site, scans) = (&self.sites[id], self.settings.strategy == Strategy::Scan);
        if site.pinned || site.leads || scans {
            self.outlooks.iter_mut().for_each(|outlook| outlook.forget(id));
        }
        let kinds = &mut self.sites.kinds[id.block()];
        for set in [&mut kinds.universal, &mut kinds.spatial, &mut kinds.leading] {
            assign(set, id.bit(), false);
        }
    }

    /// Whether an object is relevant to every connection, as it was in the last tick.
    pub fn stays_relevant_to_all(&self, id: ObjectId) -> bool {
        self.sites.is_universal(id) && !self.sites[id].dirty
    }

    /// Does for one object and its leaders what a tick does for nodes and spatial keys, so that a
    /// [`preview`](Self::preview) is of the present. `is_brief` says that it ends unseen by any
    /// tick, and is to be sent all the same.
    #[inline]
    pub fn catch_up(&mut self, world: &World, id: ObjectId, is_brief: bool) {
        self.catch_up_among(world, id, is_brief, 0..self.outlooks.len());
    }

    /// The same, where only one connection's verdict matters.
    pub fn catch_up_for(&mut self, world: &World, connection: usize, id: ObjectId) {
        self.catch_up_among(world, id, false, connection..connection + 1);
    }

    #[inline]
    fn catch_up_among(&mut self, world: &World, id: ObjectId, is_brief: bool, among: Range<usize>) {
        if self.nodes.added.is_empty() && self.keys.spatial_hash.is_none() {
            return;
        }
        let (mut open, mut seen) = (Vec::new(), BTreeSet::new());
        let mut next = Some(id);
        while let Some(id) = next {
            if self.sites[id].spatial_key {
                self.follow_place(world, id);
                for &connection in &self.moved_outlooks[self.keyed_outlooks..] {
                    self.keys.follow_viewpoints(&mut self.outlooks[connection]);
                }
                self.keyed_outlooks = self.moved_outlooks.len();
            }
            let (scene, is_new) =
                (Scene { world, sites: &self.sites }, is_brief && !world.is_published(id));
            for (place, _) in self.sites[id].route.added_nodes() {
                self.nodes.refresh((place, id), is_new, scene, &mut self.outlooks[among.clone()]);
            }
            let leaders = self.leader(world, id).into_iter().chain(self.links.principals(id));
            open.extend(leaders.filter(|&leader| seen.insert(leader)));
            next = open.pop();
        }
    }

    /// The live objects whose answers for a connection the game's calls since the last tick may
    /// have changed, with all that follow them.
    pub fn reconsidered(&mut self, world: &World, connection: usize) -> BTreeSet<ObjectId> {
        let outlook = &mut self.outlooks[connection];
        self.keys.follow_viewpoints(outlook);
        let listed = self.dirty.iter().chain(&outlook.candidates).copied();
        let (mut open, mut found) =
            (Vec::from_iter(listed.chain(world.newly_owned())), BTreeSet::new());
        while let Some(id) = open.pop() {
            if world.block_of(id).is_ok() && found.insert(id) {
                open.extend(self.followers(world, id));
            }
        }
        found
    }

    /// The verdict on a live object as it is now, which may be ahead of the last tick's.
    pub fn preview(
        &self,
        world: &World,
        connection: usize,
        id: ObjectId,
        has_copy: bool,
    ) -> Verdict {
        let verdict = |id, previews: &_, has_copy| {
            let position = self.sites.position(world, id);
            let outlook = &self.outlooks[connection];
            Judge { relevancy: self, world, outlook, previews }.verdict(id, position, || has_copy)
        };
        let leaders = |id| self.leader(world, id).into_iter().chain(self.links.principals(id));
        // Leaders go first, from a list, since a chain of them can be longer than the stack.
        let (mut previews, mut open) = (BTreeMap::new(), Vec::from_iter(leaders(id)));
        while let Some(&leader) = open.last() {
            match leaders(leader).find(|above| !previews.contains_key(above)) {
                Some(above) => open.push(above),
                None => {
                    previews.insert(leader, verdict(leader, &previews, false).answer);
                    open.pop();
                }
            }
        }
        verdict(id, &previews, has_copy)
    }

    /// Whether the spatial node decides on an object at this position, ties to connections apart.
    #[inline]
    fn is_spatial(&self, world: &World, id: ObjectId, position: Option<Point>) -> bool {
        let site = &self.sites[id];
        let routed = site.route.contains(NodeId::SPATIAL) && !site.route.contains(NodeId::ALWAYS);
        routed
            && !(site.always_relevant || site.owner_only)
            && position.is_some_and(|position| self.settings.axes.project(position).is_some())
            && self.leader(world, id).is_none()
    }
}
