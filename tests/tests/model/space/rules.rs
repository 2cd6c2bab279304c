//! Which objects are relevant to each connection, worked out from nothing in every tick.

use std::collections::{BTreeMap, BTreeSet};

use replicate_runtime::{ConnectionId, Dormancy, ObjectId};

use super::{Point, Settings, TICK};
use crate::model::{Model, Owner};
use crate::values::Value;

/// From the worst to the best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    #[default]
    Veiled,
    /// Far, and following a far object that the rule refuses. The rule is asked about that one
    /// only while the client has a copy of it.
    FarOrVeiled,
    Far,
    Relevant,
}

/// Whether a client has a copy of an object that is not relevant, once all has settled.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Remnant {
    #[default]
    Gone,
    /// It depends on what the client had acknowledged when the object left.
    Either,
    Kept,
}

#[derive(Default)]
pub struct Site {
    pub position: Option<Point>,
    pub cull_distance: Option<f32>,
    pub always_relevant: bool,
    pub owner_only: bool,
    pub use_owner_relevancy: bool,
    pub hidden: bool,
    pub intangible: bool,
    pub parent: Option<ObjectId>,
    pub principals: BTreeSet<ObjectId>,
    pub key: u64,
    pub dormancy: Dormancy,
    /// The ticks between its turns, and the tick from which they are counted.
    pub period: Option<(u64, u64)>,
    pub skips_wait: bool,
    pub flushed: bool,
}

#[derive(Default)]
pub struct Outlook {
    pub joined: bool,
    pub viewers: Vec<Point>,
    pub view_target: Option<ObjectId>,
    pub keys: BTreeSet<u64>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Range {
    #[default]
    Out,
    In,
    LeftAt(u64),
}

/// What is between one connection and one object.
#[derive(Clone, Copy, Default)]
pub struct Tie {
    pub forced: bool,
    pub cloaked: bool,
    pub dormant: bool,
    /// Whether it has been dormant since before the last tick.
    pub was_dormant: bool,
    range: Range,
    /// As of the last tick.
    pub answer: Answer,
    pub copy: Remnant,
    /// The last tick whose changes were not held back.
    pub owed: u64,
}

#[derive(Default)]
pub struct Space {
    pub settings: Settings,
    pub has_rule: bool,
    /// Of the live objects.
    pub sites: BTreeMap<ObjectId, Site>,
    pub outlooks: BTreeMap<ConnectionId, Outlook>,
    pub ties: BTreeMap<(ConnectionId, ObjectId), Tie>,
}

/// The game's rule: a cloak hides an object, and a viewer behind a wall sees nothing.
pub fn rule_allows(cloaked: bool, viewer_x: Option<f64>) -> bool {
    !cloaked && viewer_x.is_none_or(|x| x > -170.0)
}

impl Space {
    pub fn tie(&self, connection: ConnectionId, id: ObjectId) -> Tie {
        if self.settings.flat {
            return Tie { answer: Answer::Relevant, owed: u64::MAX, ..Tie::default() };
        }
        self.ties.get(&(connection, id)).copied().unwrap_or_default()
    }

    pub fn tie_mut(&mut self, connection: ConnectionId, id: ObjectId) -> &mut Tie {
        self.ties.entry((connection, id)).or_default()
    }

    /// Whether an object's changes wait in `tick` for its turn.
    pub fn waits(&self, id: ObjectId, tick: u64) -> bool {
        let site = &self.sites[&id];
        let has_turn = |(period, start): (u64, u64)| (tick - start).is_multiple_of(period);
        !site.skips_wait && !site.period.is_none_or(has_turn)
    }
}

type Answers = BTreeMap<ObjectId, Answer>;

impl Model {
    pub fn position(&self, id: ObjectId) -> Option<Point> {
        let object = &self.objects[&id];
        match object.live[0].value {
            Value::Place(place) if object.kind.has_position() => Some(place),
            _ => self.space.sites[&id].position,
        }
    }

    fn used_owner(&self, id: ObjectId) -> Option<ObjectId> {
        match self.objects[&id].owner {
            Owner::Object(owner) if self.space.sites[&id].use_owner_relevancy => Some(owner),
            _ => None,
        }
    }

    fn leader(&self, id: ObjectId) -> Option<ObjectId> {
        self.used_owner(id).or(self.space.sites[&id].parent)
    }

    /// Whether `id` is `other`, or is tied to it through parents, used owners and principals.
    pub fn leans_on(&self, id: ObjectId, other: ObjectId) -> bool {
        let (mut seen, mut open) = (BTreeSet::new(), vec![id]);
        while let Some(id) = open.pop() {
            if seen.insert(id) {
                let site = &self.space.sites[&id];
                open.extend(self.used_owner(id).iter().chain(&site.parent).chain(&site.principals));
            }
        }
        seen.contains(&other)
    }

    fn range(&self, connection: ConnectionId, id: ObjectId) -> Range {
        let (site, settings) = (&self.space.sites[&id], self.space.settings);
        let by_distance = !site.always_relevant && !site.owner_only && self.leader(id).is_none();
        let Some(position) = self.position(id).filter(|_| by_distance) else {
            return Range::Out;
        };
        let axes: &[usize] = match settings.axes {
            replicate_runtime::Axes::Xy => &[0, 1],
            replicate_runtime::Axes::Xz => &[0, 2],
            replicate_runtime::Axes::Yz => &[1, 2],
            _ => &[0, 1, 2],
        };
        let within = |scale: f64| {
            self.space.outlooks[&connection].viewers.iter().any(|viewer| {
                let apart = |&axis: &usize| f64::from(viewer[axis]) - f64::from(position[axis]);
                let distance = axes.iter().map(apart).fold(0.0, f64::hypot);
                distance < f64::from(site.cull_distance.unwrap_or(150.0)) * scale
            })
        };
        let left = match self.space.tie(connection, id).range {
            _ if within(1.0) => return Range::In,
            Range::Out => return Range::Out,
            _ if within(1.0 + f64::from(settings.margin)) => return Range::In,
            Range::In => self.tick,
            Range::LeftAt(tick) => tick,
        };
        match TICK * ((self.tick - left) as u32) < settings.linger {
            true => Range::LeftAt(left),
            false => Range::Out,
        }
    }

    /// The answer by the settings as they are now, for an object's own copy.
    fn answer(&self, connection: ConnectionId, id: ObjectId, known: &mut Answers) -> Answer {
        match self.answer_to_follow(connection, id, known) {
            Answer::FarOrVeiled if self.is_refused(connection, id) => Answer::Veiled,
            answer => answer,
        }
    }

    fn is_refused(&self, connection: ConnectionId, id: ObjectId) -> bool {
        let cloaked = self.space.tie(connection, id).cloaked;
        self.space.has_rule
            && match &self.space.outlooks[&connection].viewers[..] {
                [] => !rule_allows(cloaked, None),
                viewers => !viewers.iter().any(|at| rule_allows(cloaked, Some(at[0].into()))),
            }
    }

    fn answer_to_follow(&self, peer: ConnectionId, id: ObjectId, known: &mut Answers) -> Answer {
        if let Some(&answer) = known.get(&id) {
            return answer;
        }
        let (site, outlook) = (&self.space.sites[&id], &self.space.outlooks[&peer]);
        let is_owned = self.final_owner(id) == Owner::Connection(peer);
        let wide = if site.always_relevant || is_owned || outlook.view_target == Some(id) {
            Answer::Relevant
        } else if let Some(leader) = self.leader(id) {
            self.answer_to_follow(peer, leader, known)
        } else if site.owner_only || site.hidden && site.intangible {
            Answer::Veiled
        } else if self.position(id).is_none() || self.range(peer, id) != Range::Out {
            Answer::Relevant
        } else {
            let principals = site.principals.iter();
            principals.map(|&id| self.answer_to_follow(peer, id, known)).fold(Answer::Far, Ord::max)
        };
        let answer = match wide {
            _ if self.space.tie(peer, id).forced => Answer::Relevant,
            _ if site.key != 0 && !outlook.keys.contains(&site.key) => Answer::Veiled,
            Answer::Relevant if self.is_refused(peer, id) => Answer::Veiled,
            Answer::Far if self.is_refused(peer, id) => Answer::FarOrVeiled,
            wide => wide,
        };
        known.insert(id, answer);
        answer
    }

    pub fn is_relevant_now(&self, connection: ConnectionId, id: ObjectId) -> bool {
        self.answer(connection, id, &mut Answers::new()) == Answer::Relevant
    }

    /// Decides the tick that has just begun.
    pub fn judge(&mut self) {
        if self.space.settings.flat {
            return;
        }
        let open = self.connections.iter().filter(|(_, connection)| !connection.closed);
        for peer in open.map(|(&peer, _)| peer).collect::<Vec<_>>() {
            let mut known = Answers::new();
            let judged = |&id| (id, self.answer(peer, id, &mut known), self.range(peer, id));
            for (id, answer, range) in self.space.sites.keys().map(judged).collect::<Vec<_>>() {
                let Space { settings, sites, outlooks, ties, .. } = &mut self.space;
                let (site, tie) = (&sites[&id], ties.entry((peer, id)).or_default());
                let is_dormant = tie.dormant || site.dormancy == Dormancy::DormantAll;
                tie.copy = match (answer, tie.copy) {
                    (Answer::Relevant, Remnant::Gone) => Remnant::Either,
                    (_, copy) if self.objects[&id].kind.is_kept() => copy,
                    (Answer::Relevant, _) if !tie.was_dormant => Remnant::Either,
                    (Answer::Relevant, copy) => copy,
                    (Answer::Veiled, _) | (_, Remnant::Gone) => Remnant::Gone,
                    _ if !is_dormant => Remnant::Gone,
                    (Answer::Far, copy) if tie.was_dormant => copy,
                    _ => Remnant::Either,
                };
                if answer == Answer::Relevant && tie.answer != Answer::Relevant {
                    // A return brings a copy up to date, held writes and all.
                    tie.owed = self.tick;
                }
                if !(settings.hold && tie.was_dormant) || site.flushed {
                    tie.owed = self.tick;
                }
                (tie.answer, tie.was_dormant) = (answer, is_dormant);
                tie.range = if outlooks[&peer].joined { range } else { Range::Out };
            }
        }
        for site in self.space.sites.values_mut() {
            (site.skips_wait, site.flushed) = (false, false);
        }
    }

    /// Every client has acknowledged all that is relevant to it.
    pub fn note_settled(&mut self) {
        for (&(_, id), tie) in &mut self.space.ties {
            if tie.answer == Answer::Relevant
                && (tie.was_dormant || self.objects[&id].kind.is_kept())
            {
                tie.copy = Remnant::Kept;
            }
        }
    }

    /// A despawned object's last words go where it was relevant, and still is. One that `is_new`
    /// is judged now.
    pub fn unsite(&mut self, id: ObjectId, is_new: bool) {
        for peer in self.connections.keys().copied().collect::<Vec<_>>() {
            if !self.is_relevant_now(peer, id) {
                self.space.tie_mut(peer, id).answer = Answer::Veiled;
            } else if is_new {
                self.space.tie_mut(peer, id).answer = Answer::Relevant;
            }
        }
        self.space.sites.remove(&id);
        for site in self.space.sites.values_mut() {
            site.parent.take_if(|parent| *parent == id);
            site.principals.remove(&id);
        }
    }
}
