//! What the server has published in each tick, and what of that each connection may see.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use replicate_runtime::PropertyDescriptor;
use replicate_runtime::prelude::*;

use crate::objects::{Kind, State};
use crate::relevancy::{Relevance, Site, Tie};
use crate::settings::Settings;
use crate::tally::{Outcome, Tally};
use crate::values::Place;

/// What conditions ask about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Facts {
    pub owner: bool,
    pub autonomous: bool,
    pub writer: bool,
    pub replay: bool,
    /// A subobject whose condition, or a parent's, held only at first sight.
    pub sealed: bool,
    physics: bool,
    custom: bool,
    dynamic: Condition,
}

impl Facts {
    pub fn satisfy(self, condition: Condition, first_sight: bool) -> bool {
        let Self { owner, autonomous, replay, physics, .. } = self;
        match condition {
            Condition::None => true,
            Condition::InitialOnly => first_sight,
            Condition::OwnerOnly => owner,
            Condition::SkipOwner => !owner,
            Condition::SimulatedOnly => !autonomous,
            Condition::AutonomousOnly => autonomous,
            Condition::SimulatedOrPhysics => !autonomous || physics,
            Condition::InitialOrOwner => first_sight || owner,
            Condition::ReplayOrOwner => replay || owner,
            Condition::ReplayOnly => replay,
            Condition::SkipReplay => !replay,
            Condition::SimulatedOnlyNoReplay => !autonomous && !replay,
            Condition::SimulatedOrPhysicsNoReplay => (!autonomous || physics) && !replay,
            Condition::Custom => self.custom,
            Condition::Dynamic => self.satisfy(self.dynamic, first_sight),
            _ => false,
        }
    }

    pub fn permit(self, property: &PropertyDescriptor, first_sight: bool) -> bool {
        (first_sight || !self.sealed) && self.satisfy(property.condition(), first_sight)
    }
}

/// How an object is to one connection, from one tick until the next sight's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sight {
    pub since: u64,
    pub relevance: Relevance,
    pub facts: Facts,
    /// Its place among the object's `versions`.
    pub version: usize,
}

/// The sights that have begun by `tick`.
pub fn until(sights: &[Sight], tick: u64) -> &[Sight] {
    &sights[..sights.partition_point(|sight| sight.since <= tick)]
}

/// The sights that have not ended by `tick`.
pub fn from(sights: &[Sight], tick: u64) -> &[Sight] {
    &sights[until(sights, tick).len().saturating_sub(1)..]
}

pub fn are_sure(sights: &[Sight]) -> bool {
    sights.iter().all(|sight| sight.relevance == Relevance::Sure)
}

/// The settings that a family takes from its root.
#[derive(Default)]
pub struct Pacing {
    pub manual: bool,
    pub copy_requested: bool,
    pub paused: bool,
    pub has_rate: bool,
    /// Whether the server has said that a member changed in this tick.
    pub has_turn: bool,
}

pub struct Object {
    pub id: ObjectId,
    pub kind: Kind,
    pub parent: Option<usize>,
    pub root: usize,
    pub pooled: bool,
    /// The first tick after its spawn, and after its despawn.
    pub born: u64,
    pub died: Option<u64>,
    /// The last tick with a reliable call or message that needs it, or a subobject of it.
    pub needed_at: u64,
    pub live: State,
    copied: State,
    /// Each state that has been published.
    pub versions: Vec<State>,
    /// Until it is, `versions` has only what was sent to kicked connections.
    is_published: bool,
    pub pacing: Pacing,
    pub site: Site,
    pub autonomous: bool,
    pub physics: bool,
    pub custom: bool,
    pub dynamic: Condition,
    /// Its writer, as the server says and as its events do.
    pub writer: Option<ConnectionId>,
    pub told_writer: Option<ConnectionId>,
    /// How many edits its writers have made, unless some are allowed to be lost.
    pub edits: Option<u64>,
    /// Whether the server's events have it live, and changed in this tick.
    pub announced: bool,
    pub reported: bool,
}

impl Object {
    fn publish(&mut self, state: State) {
        self.is_published = true;
        if self.versions.last() != Some(&state) {
            self.versions.push(state);
        }
    }
}

/// A connection, as the server's game has set it up.
#[derive(Default)]
pub struct Outlook {
    pub id: ConnectionId,
    pub admitted: bool,
    pub joined: bool,
    pub joined_at: u64,
    pub closed: bool,
    /// When a game disconnected it. After the server's, its sights stay as they were then.
    pub kicked_at: Option<Duration>,
    pub quit_at: Option<Duration>,
    /// How many calls had been made at the kick.
    pub calls_at_kick: Option<usize>,
    pub replay: bool,
    pub viewers: Vec<Place>,
    pub view_target: Option<usize>,
    pub keys: Vec<u64>,
    /// Its groups, which are also the lists that it has joined.
    pub groups: BTreeSet<u64>,
    /// Both by object.
    pub ties: Vec<Tie>,
    pub sights: Vec<Vec<Sight>>,
}

impl Outlook {
    fn see(&mut self, object: usize, sight: Sight) {
        if self.kicked_at.is_some() {
            return;
        }
        let sights = &mut self.sights[object];
        if sights.last().is_none_or(|last| Sight { since: last.since, ..sight } != *last) {
            sights.push(sight);
        }
    }
}

pub struct Truth {
    pub settings: Settings,
    /// The last tick, and its time.
    pub tick: u64,
    pub now: Duration,
    /// Every object that there has been, in order of spawn, and the places of the live ones.
    pub objects: Vec<Object>,
    pub live: Vec<usize>,
    places: BTreeMap<ObjectId, usize>,
    pub master: Option<ConnectionId>,
    /// The last tick before which a writer changed. That can be undone within the tick.
    pub last_handover: u64,
    /// By player.
    pub outlooks: Vec<Outlook>,
}

impl Truth {
    pub fn new(settings: Settings, tick: u64) -> Self {
        let (now, objects, live, places, outlooks) = Default::default();
        Self {
            settings,
            tick,
            now,
            objects,
            live,
            places,
            master: None,
            last_handover: 0,
            outlooks,
        }
    }

    /// The bytes of the records, which grow for as long as a seed runs.
    pub fn heap(&self) -> usize {
        fn bytes<T>(list: &Vec<T>) -> usize {
            list.capacity() * size_of::<T>()
        }
        let versions = self.objects.iter().map(|object| bytes(&object.versions));
        let sights = self.outlooks.iter().flat_map(|outlook| &outlook.sights).map(bytes);
        bytes(&self.objects) + versions.chain(sights).sum::<usize>()
    }

    pub fn find(&self, id: ObjectId) -> usize {
        let found = self.places.get(&id);
        check!("events", found.is_some(), "there has never been an object {id}");
        found.copied().unwrap_or_default()
    }

    pub fn add(&mut self, id: ObjectId, kind: Kind, parent: Option<usize>, live: State) -> usize {
        let index = self.objects.len();
        check!("ids", self.places.insert(id, index).is_none(), "{id} has been given out before");
        self.objects.push(Object {
            id,
            kind,
            parent,
            root: parent.map_or(index, |parent| self.objects[parent].root),
            pooled: false,
            born: self.tick + 1,
            died: None,
            needed_at: 0,
            live,
            copied: live,
            versions: Vec::new(),
            is_published: false,
            pacing: Pacing::default(),
            site: Site::default(),
            autonomous: false,
            physics: false,
            custom: true,
            dynamic: Condition::None,
            writer: None,
            told_writer: None,
            edits: Some(0),
            announced: false,
            reported: false,
        });
        self.live.push(index);
        for outlook in &mut self.outlooks {
            outlook.ties.push(Tie::default());
            outlook.sights.push(Vec::new());
        }
        index
    }

    pub fn new_outlook(&self, id: ConnectionId, admitted: bool) -> Outlook {
        let count = self.objects.len();
        let (ties, sights) = (vec![Tie::default(); count], vec![Vec::new(); count]);
        Outlook { id, admitted, ties, sights, ..Outlook::default() }
    }

    /// An object and then its parents.
    pub fn lineage(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&member| self.objects[member].parent)
    }

    pub fn facts(&self, outlook: &Outlook, index: usize) -> Facts {
        let object = &self.objects[index];
        let (root, owner) = (&self.objects[object.root], self.owner(index) == Some(outlook.id));
        let seals = |member: usize| match self.objects[member].site.condition {
            Condition::InitialOrOwner => !owner,
            condition => condition == Condition::InitialOnly,
        };
        Facts {
            owner,
            sealed: self.lineage(index).any(seals),
            autonomous: owner && root.autonomous,
            writer: root.writer == Some(outlook.id),
            replay: outlook.replay,
            physics: root.physics,
            custom: object.custom,
            dynamic: object.dynamic,
        }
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
    pub fn advance(&mut self, now: Duration, tally: &mut Tally) {
        (self.tick, self.now) = (self.tick + 1, now);
        for place in 0..self.live.len() {
            let index = self.live[place];
            let state = self.copy(index);
            let pacing = &self.objects[self.objects[index].root].pacing;
            let (paused, waits) = (pacing.paused, pacing.has_rate && !pacing.has_turn);
            let object = &mut self.objects[index];
            let before = if object.is_published { object.versions.len() } else { 0 };
            if before == 0 || !(paused || waits) {
                object.publish(state);
            }
            let (id, changed) = (object.id, before > 0 && object.versions.len() > before);
            check!("events", object.announced, "the server has not announced {id}");
            let reported = std::mem::take(&mut object.reported);
            check!("changes", changed == reported, "{id} changed: {changed}, reported: {reported}");
            let held = if waits { Outcome::HeldByRate } else { Outcome::HeldByPauseOrMode };
            tally.note_if(object.versions.last() != Some(&object.live), held);
        }
        for player in 0..self.outlooks.len() {
            self.look(player);
        }
        for &index in &self.live {
            let Object { pacing, site, .. } = &mut self.objects[index];
            (pacing.copy_requested, pacing.has_turn, site.blinked) = (false, false, false);
        }
    }

    fn look(&mut self, player: usize) {
        self.measure_distances(player);
        for &index in &self.live {
            let outlook = &self.outlooks[player];
            let sight = Sight {
                since: self.tick,
                relevance: self.relevance(outlook, index),
                facts: self.facts(outlook, index),
                version: self.objects[index].versions.len() - 1,
            };
            self.outlooks[player].see(index, sight);
            let root = &mut self.objects[index];
            // The writes that are on their way when a writer's copy ends are lost.
            root.edits.take_if(|_| sight.facts.writer && sight.relevance != Relevance::Sure);
        }
    }

    /// Notes the last state, which a connection gets when the server's game disconnects it.
    pub fn kick(&mut self, player: usize, now: Duration) {
        self.measure_distances(player);
        // One that has yet to join still gets what its calls need.
        let had_joined = std::mem::replace(&mut self.outlooks[player].joined, true);
        for &index in &self.live {
            let (object, outlook) = (&self.objects[index], &self.outlooks[player]);
            let Pacing { manual, copy_requested, paused, .. } = self.objects[object.root].pacing;
            let published = object.versions.last().copied().filter(|_| object.is_published);
            let state = match published {
                Some(published) if paused => published,
                Some(_) if manual && !copy_requested => object.copied,
                _ => object.live,
            };
            // Of the objects that turn relevant now, only the new and the called are sure to go.
            let before = outlook.sights[index].last().map(|sight| sight.relevance);
            let is_sure = had_joined && before.is_none_or(|before| before == Relevance::Sure);
            let most = if is_sure { Relevance::Sure } else { Relevance::Unsure };
            let sight = Sight {
                since: self.tick + 1,
                relevance: self.relevance(outlook, index).min(most),
                facts: self.facts(outlook, index),
                version: object.versions.len(),
            };
            self.outlooks[player].see(index, sight);
            let object = &mut self.objects[index];
            object.versions.extend([state].into_iter().chain(published));
        }
        self.outlooks[player].kicked_at = Some(now);
    }

    /// Marks a connection as a replay or not. A final state that has yet to be sent follows that.
    pub fn set_replay(&mut self, player: usize, replay: bool) {
        let outlook = &mut self.outlooks[player];
        outlook.replay = replay;
        for index in (0..self.objects.len()).filter(|&index| self.objects[index].died.is_some()) {
            if let Some(&last) = outlook.sights[index].last() {
                let facts = Facts { replay, ..last.facts };
                outlook.see(index, Sight { since: self.tick + 1, facts, ..last });
            }
        }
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
            let is_witnessed =
                is_brief_life || object.born > self.tick && self.lineage(index).any(is_needed);
            for player in 0..self.outlooks.len() {
                let outlook = &self.outlooks[player];
                let last = outlook.sights[index].last().map(|sight| sight.relevance);
                let now = if is_exact { self.relevance(outlook, index) } else { Relevance::Unsure };
                let sight = Sight {
                    since: self.tick + 1,
                    relevance: if is_witnessed {
                        now
                    } else {
                        now.min(last.unwrap_or(Relevance::Veiled))
                    },
                    facts: Facts { writer: false, ..self.facts(outlook, index) },
                    version: object.versions.len() - 1,
                };
                self.outlooks[player].see(index, sight);
            }
        }
        self.live.retain(|index| !ended.contains(index));
        for &index in ended {
            self.objects[index].died = Some(self.tick + 1);
            self.live.iter().for_each(|&other| self.objects[other].site.forget(index));
        }
    }
}
