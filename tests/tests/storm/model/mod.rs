//! What the server has published in each tick, and what of that each connection may see.

mod conditions;
pub mod relevancy;
mod teams;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::{Level, LevelId};

use self::conditions::Facts;
use self::teams::Holders;
use crate::coverage::{Coverage, Outcome};
use crate::game::objects::{Kind, LOAD, ODOMETER, State};
use crate::game::values::Place;
use crate::model::relevancy::{Interest, Pair, Relevance};
use crate::settings::{Decoys, Settings};

/// What one connection may see of one object, from the tick `since` until the next view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub since: u64,
    pub relevance: Relevance,
    /// Its relevance in the connection's own right, and not as a spectator.
    pub reach: Relevance,
    pub facts: Facts,
    /// An index into the object's `versions`.
    pub version: usize,
}

/// The views that have begun by `tick`.
pub fn until(views: &[View], tick: u64) -> &[View] {
    &views[..views.partition_point(|view| view.since <= tick)]
}

/// The views that have not ended by `tick`.
pub fn from(views: &[View], tick: u64) -> &[View] {
    &views[until(views, tick).len().saturating_sub(1)..]
}

pub fn are_relevant(views: &[View]) -> bool {
    views.iter().all(|view| view.relevance == Relevance::Relevant)
}

/// The settings that a family takes from its root.
#[derive(Default)]
pub struct Pacing {
    pub manual: bool,
    pub copy_requested: bool,
    pub paused: bool,
    /// The update rate, and the time from which its turns are counted.
    pub rate: Option<(f32, Duration)>,
    /// Whether its changes go out in the next tick, whatever the rate.
    pub skips_wait: bool,
}

impl Pacing {
    /// Whether changes wait for their turn in the tick at `now`, which follows the one at `before`.
    fn waits(&self, before: Duration, now: Duration) -> bool {
        !self.skips_wait
            && self.rate.is_some_and(|(hertz, start)| {
                // Tick lengths are rounded down.
                let turns = |time: Duration| {
                    ((time - start).as_secs_f64() * f64::from(hertz) + 1e-3) as u64
                };
                turns(before) == turns(now)
            })
    }
}

pub struct Object {
    pub id: ObjectId,
    pub kind: Kind,
    pub parent: Option<usize>,
    pub root: usize,
    pub has_had_subobjects: bool,
    pub pooled: bool,
    pub placed_in: Option<LevelId>,
    pub is_torn_off: bool,
    /// The first tick after its spawn, and after its despawn.
    pub born: u64,
    pub died: Option<u64>,
    last_holders: Option<Holders>,
    /// The last tick with a reliable call or message that needs it, or a subobject of it.
    pub needed_at: u64,
    /// The server's value, and what the copy mode last took of it.
    pub live: State,
    copied: State,
    /// Each state that has been published.
    pub versions: Vec<State>,
    /// Until its first tick, `versions` has only what was sent to kicked connections.
    is_published: bool,
    pub pacing: Pacing,
    pub interest: Interest,
    pub autonomous: bool,
    pub physics: bool,
    pub custom: bool,
    pub dynamic: Condition,
    /// Its writer, as the server says and as its events do.
    pub writer: Option<ConnectionId>,
    pub told_writer: Option<ConnectionId>,
    /// How many edits its writers have made, unless some are allowed to be lost.
    pub edits: Option<u64>,
    /// The digest of the load as its last writer left it, unless the server has changed it since.
    pub load: Option<u64>,
    /// Whether the server's events have it live, and changed in this tick.
    pub announced: bool,
    pub reported: bool,
    /// Whether that change was to fast maps alone. Their digests miss an entry that leaves and returns.
    pub only_maps_reported: bool,
}

impl Object {
    /// Notes a write of the server's game.
    pub fn write(&mut self, state: State) {
        self.load.take_if(|_| state[LOAD] != self.live[LOAD]);
        self.live = state;
    }

    /// Checks that a cart's writer, client or server, has all the edits of the earlier ones.
    pub fn check_no_write_is_lost(&self, state: &State) {
        let Some(edits) = self.edits else { return };
        let (id, taken) = (self.id, state[ODOMETER]);
        assert!(taken == edits, "no lost write: {id} has {taken} of {edits} edits");
        assert!(
            self.load.is_none_or(|load| load == state[LOAD]),
            "no lost write: {id} has another load"
        );
    }

    fn publish(&mut self, state: State) {
        self.is_published = true;
        if self.versions.last() != Some(&state) {
            self.versions.push(state);
        }
    }
}

/// A connection, as the server's game has set it up.
#[derive(Default)]
pub struct Peer {
    pub id: ConnectionId,
    pub admitted: bool,
    /// Whether it is admitted and past its handshake, and so is sent state.
    pub joined: bool,
    pub joined_at: u64,
    pub closed: bool,
    pub is_away: bool,
    /// The first call that was made after it last resumed.
    pub first_call: usize,
    /// The same for its client's calls, which are dropped even if the server never saw it connected.
    pub first_own_call: usize,
    /// How many changes of map have begun a sync for it.
    pub syncs_begun: u32,
    /// The levels that it has loaded, each with the tick that heard of it.
    pub loaded: BTreeMap<LevelId, u64>,
    /// When a game disconnected it. After the server's, its views stay as they were then.
    pub kicked_at: Option<Duration>,
    pub quit_at: Option<Duration>,
    /// How many calls had been made at the kick.
    pub calls_at_kick: Option<usize>,
    pub replay: bool,
    pub team: Option<u64>,
    pub watched: Option<ConnectionId>,
    pub viewers: Vec<Place>,
    /// The object that its first viewer follows.
    pub followed: Option<usize>,
    pub view_target: Option<usize>,
    pub keys: Vec<u64>,
    /// Its groups, which are also the lists that it has joined.
    pub groups: BTreeSet<u64>,
    /// Both are indexed by object.
    pub pairs: Vec<Pair>,
    pub views: Vec<Vec<View>>,
}

impl Peer {
    /// Forgets its last client, and keeps what the game has set.
    pub fn start_over(&mut self) {
        self.views.iter_mut().for_each(Vec::clear);
        self.pairs.iter_mut().for_each(Pair::start_over);
        (self.syncs_begun, self.quit_at) = (0, None);
    }

    fn see(&mut self, object: usize, view: View) {
        if self.kicked_at.is_some() {
            return;
        }
        let views = &mut self.views[object];
        if views.last().is_none_or(|last| View { since: last.since, ..view } != *last) {
            views.push(view);
        }
    }
}

pub struct Model {
    pub settings: Settings,
    /// The last tick, and its time.
    pub tick: u64,
    pub now: Duration,
    /// Every object that there has been, in order of spawn, and the indices of the live ones.
    pub objects: Vec<Object>,
    pub live: Vec<usize>,
    indices: BTreeMap<ObjectId, usize>,
    /// Every level that there has been, the open ones, and the one that new objects are in.
    pub levels: BTreeMap<LevelId, Level>,
    pub open_levels: Vec<LevelId>,
    pub map: Option<LevelId>,
    pub has_rule: bool,
    pub master: Option<ConnectionId>,
    /// The last tick before which a writer changed. That can be undone within the tick.
    pub last_handover: u64,
    /// By player.
    pub peers: Vec<Peer>,
}

impl Model {
    pub fn new(settings: Settings, tick: u64) -> Self {
        let (now, objects, live, indices, peers) = Default::default();
        Self {
            settings,
            tick,
            now,
            objects,
            live,
            indices,
            levels: BTreeMap::new(),
            open_levels: Vec::new(),
            map: None,
            has_rule: false,
            master: None,
            last_handover: 0,
            peers,
        }
    }

    /// The bytes of the records, which grow for as long as a seed runs.
    pub fn heap(&self) -> usize {
        fn bytes<T>(list: &Vec<T>) -> usize {
            list.capacity() * size_of::<T>()
        }
        let versions = self.objects.iter().map(|object| bytes(&object.versions));
        let views = self.peers.iter().flat_map(|peer| &peer.views).map(bytes);
        bytes(&self.objects) + versions.chain(views).sum::<usize>()
    }

    pub fn find(&self, id: ObjectId) -> usize {
        let found = self.indices.get(&id);
        assert!(found.is_some(), "events: there has never been an object {id}");
        found.copied().unwrap_or_default()
    }

    pub fn add(&mut self, id: ObjectId, kind: Kind, parent: Option<usize>, live: State) -> usize {
        let index = self.objects.len();
        assert!(self.indices.insert(id, index).is_none(), "ids: {id} has been given out before");
        self.objects.push(Object {
            id,
            kind,
            parent,
            root: parent.map_or(index, |parent| self.objects[parent].root),
            has_had_subobjects: false,
            pooled: false,
            placed_in: None,
            is_torn_off: false,
            born: self.tick + 1,
            died: None,
            last_holders: None,
            needed_at: 0,
            live,
            copied: live,
            versions: Vec::new(),
            is_published: false,
            pacing: Pacing::default(),
            interest: Interest { level: self.map, ..Interest::default() },
            autonomous: false,
            physics: false,
            custom: true,
            dynamic: Condition::None,
            writer: None,
            told_writer: None,
            edits: Some(0),
            load: Some(live[LOAD]),
            announced: false,
            reported: false,
            only_maps_reported: false,
        });
        self.live.push(index);
        if let Some(parent) = parent {
            self.objects[parent].has_had_subobjects = true;
            self.skip_wait(parent);
        }
        for peer in &mut self.peers {
            peer.pairs.push(Pair::default());
            peer.views.push(Vec::new());
        }
        index
    }

    pub fn new_peer(&self, id: ConnectionId, admitted: bool) -> Peer {
        let count = self.objects.len();
        let (pairs, views) = (vec![Pair::default(); count], vec![Vec::new(); count]);
        Peer { id, admitted, pairs, views, ..Peer::default() }
    }

    /// Has the changes of an object's family go out in the next tick, whatever its update rate.
    pub fn skip_wait(&mut self, index: usize) {
        let root = self.objects[index].root;
        self.objects[root].pacing.skips_wait = true;
    }

    /// An object and then its parents.
    pub fn ancestry(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&member| self.objects[member].parent)
    }

    /// The state that an object has if it is published now.
    fn copy(&mut self, index: usize) -> State {
        let pacing = &self.objects[self.objects[index].root].pacing;
        let is_copied = !pacing.manual || pacing.copy_requested;
        let object = &mut self.objects[index];
        if is_copied || !object.is_published {
            object.copied = object.live;
        }
        object.copied
    }

    /// Notes the tick that the server has just run.
    pub fn advance(&mut self, now: Duration, coverage: &mut Coverage) {
        let last_time = std::mem::replace(&mut self.now, now);
        self.tick += 1;
        for place in 0..self.live.len() {
            let index = self.live[place];
            let state = self.copy(index);
            let pacing = &self.objects[self.objects[index].root].pacing;
            let (paused, waits) = (pacing.paused, pacing.waits(last_time, now));
            let object = &mut self.objects[index];
            let before = if object.is_published { object.versions.len() } else { 0 };
            if before == 0 || !(paused || waits) {
                object.publish(state);
            }
            let (id, changed) = (object.id, before > 0 && object.versions.len() > before);
            assert!(object.announced, "events: the server has not announced {id}");
            let reported = std::mem::take(&mut object.reported);
            let has_decoys = self.settings.decoys == Decoys::On;
            assert!(
                changed == reported || reported && object.only_maps_reported || has_decoys,
                "changes: {id} changed: {changed}, reported: {reported}"
            );
            let held = if waits { Outcome::HeldByRate } else { Outcome::HeldByPauseOrMode };
            coverage.note_if(object.versions.last() != Some(&object.live), held);
        }
        for player in 0..self.peers.len() {
            coverage.note_if(self.follow(player).is_some(), Outcome::ViewerFollowed);
            self.measure_distances(player);
        }
        for player in 0..self.peers.len() {
            self.note_views(player);
        }
        for &index in &self.live {
            let Object { pacing, interest, .. } = &mut self.objects[index];
            (pacing.copy_requested, pacing.skips_wait) = (false, false);
            (interest.was_switched_off, interest.flushed) = (false, false);
        }
    }

    /// Notes a player's view of each live object.
    fn note_views(&mut self, player: usize) {
        for index in self.live.clone() {
            let peer = &self.peers[player];
            let view = View {
                since: self.tick,
                relevance: self.relevance(peer, index),
                reach: self.own_relevance(peer, index),
                facts: self.facts(peer, index),
                version: self.objects[index].versions.len() - 1,
            };
            self.follow_dormancy(player, index, view.relevance);
            self.peers[player].see(index, view);
            let root = &mut self.objects[index];
            // The writes that are on their way when a writer's copy ends are lost.
            root.edits.take_if(|_| view.facts.writer && view.relevance != Relevance::Relevant);
        }
    }

    /// Notes the last state, which a connection gets when the server's game disconnects it.
    pub fn kick(&mut self, player: usize, now: Duration) {
        self.measure_distances(player);
        // The player that it watches goes on, with the distances that the last tick left.
        let watched = self.peers.iter().position(|it| Some(it.id) == self.peers[player].watched);
        let watched = watched.map(|watched| (watched, self.peers[watched].pairs.clone()));
        watched.iter().for_each(|&(watched, _)| self.measure_distances(watched));
        // One that has yet to join still gets what its calls need.
        let had_joined = std::mem::replace(&mut self.peers[player].joined, true);
        for &index in &self.live {
            let (object, peer) = (&self.objects[index], &self.peers[player]);
            let Pacing { manual, copy_requested, paused, .. } = self.objects[object.root].pacing;
            let published = object.versions.last().copied().filter(|_| object.is_published);
            let state = match published {
                Some(published) if paused => published,
                Some(_) if manual && !copy_requested => object.copied,
                _ => object.live,
            };
            // Of the objects that turn relevant now, only the new and the called are sure to go.
            let before = peer.views[index].last().map(|view| view.relevance);
            let is_relevant =
                had_joined && before.is_none_or(|before| before == Relevance::Relevant);
            let most = if is_relevant { Relevance::Relevant } else { Relevance::Either };
            let view = View {
                since: self.tick + 1,
                relevance: self.relevance(peer, index).min(most),
                reach: self.own_relevance(peer, index),
                facts: self.facts(peer, index),
                version: object.versions.len(),
            };
            self.peers[player].see(index, view);
            let object = &mut self.objects[index];
            object.versions.extend([state].into_iter().chain(published));
        }
        self.peers[player].kicked_at = Some(now);
        watched.into_iter().for_each(|(watched, pairs)| self.peers[watched].pairs = pairs);
    }

    /// Notes the end of some objects, parents first. `is_exact` says that the game ended the first
    /// with the settings as they are now.
    pub fn end(&mut self, ended: &[usize], is_exact: bool) {
        for &index in ended {
            let state = self.copy(index);
            self.objects[index].publish(state);
            let (object, root) = (&self.objects[index], self.objects[index].root);
            let is_life = self.objects[root].pooled && ended.contains(&root);
            let is_brief_life = is_life && self.objects[root].born > self.tick;
            let is_needed =
                |member| ended.contains(&member) && self.objects[member].needed_at > self.tick;
            let began_relevant =
                is_brief_life || object.born > self.tick && self.ancestry(index).any(is_needed);
            for player in 0..self.peers.len() {
                let peer = &self.peers[player];
                let last = peer.views[index].last().map(|view| view.relevance);
                let now = if is_exact { self.relevance(peer, index) } else { Relevance::Either };
                let view = View {
                    since: self.tick + 1,
                    relevance: if began_relevant {
                        now
                    } else {
                        now.min(last.unwrap_or(Relevance::Hidden))
                    },
                    reach: self.own_relevance(peer, index),
                    facts: Facts { writer: false, ..self.facts(peer, index) },
                    version: object.versions.len() - 1,
                };
                self.peers[player].see(index, view);
            }
        }
        for &index in ended {
            self.objects[index].last_holders = Some(self.holders(index));
        }
        self.live.retain(|index| !ended.contains(index));
        for &index in ended {
            self.objects[index].died = Some(self.tick + 1);
            self.skip_wait(index);
            self.live.iter().for_each(|&other| self.objects[other].interest.forget(index));
        }
    }
}
