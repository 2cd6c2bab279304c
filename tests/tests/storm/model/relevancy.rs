//! The rules of relevancy, worked out afresh for each object in each tick.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::{Axes, LevelId};

use crate::game::objects::Kind;
use crate::game::values::{Place, place_of};
use crate::model::conditions::Facts;
use crate::model::{Model, Peer};
use crate::settings::WALL;

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relevance {
    /// A subobject that is left out of its family.
    Excluded,
    /// A key, a list, a flag or the game's rule keeps it away.
    Hidden,
    /// Only distance keeps it away.
    Far,
    /// Either answer is right: the rules leave it open, or the answer changed within the tick.
    Either,
    Relevant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Owner {
    #[default]
    Nobody,
    Connection(ConnectionId),
    Object(usize),
}

/// An object's settings that bear on who gets it.
#[derive(Default)]
pub struct Interest {
    pub owner: Owner,
    /// The team that it has been given itself.
    pub team: Option<u64>,
    /// A cart's team, which follows the server's choice of its owner.
    pub cart_team: Option<u64>,
    /// The team that a cart or an object that owns it has been given, and keeps without a connection.
    pub given_team: Option<u64>,
    pub team_only: bool,
    pub level: Option<LevelId>,
    pub always_relevant: bool,
    pub owner_only: bool,
    pub uses_owner: bool,
    pub hidden: bool,
    pub intangible: bool,
    /// What `set_position` gave an object whose type has no place.
    pub position: Option<Place>,
    pub cull_distance: Option<f32>,
    pub key: u64,
    pub attached_to: Option<usize>,
    pub principals: Vec<usize>,
    /// The keyed list that it is routed into, in place of the spatial node.
    pub list: Option<u64>,
    pub dormancy: Dormancy,
    pub has_been_dormant: bool,
    /// Whether its held writes go out in the next tick.
    pub flushed: bool,
    /// These are a subobject's.
    pub condition: Condition,
    pub group: Option<u64>,
    pub switched_off: bool,
    /// Whether it has been unregistered or has lost its group, since it was last registered.
    pub unregistered: bool,
    /// Whether it has been switched off since the last tick, which ends its copies.
    pub was_switched_off: bool,
}

impl Interest {
    pub fn forget(&mut self, ended: usize) {
        if self.owner == Owner::Object(ended) {
            self.owner = Owner::Nobody;
        }
        self.attached_to.take_if(|parent| *parent == ended);
        self.principals.retain(|&principal| principal != ended);
    }

    fn used_owner(&self) -> Option<usize> {
        match self.owner {
            Owner::Object(owner) if self.uses_owner => Some(owner),
            _ => None,
        }
    }

    /// The object whose relevancy it takes.
    fn leader(&self) -> Option<usize> {
        self.used_owner().or(self.attached_to)
    }
}

/// The settings and state of one object for one connection.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub forced: bool,
    /// Whether it is among the `Denials`.
    pub denied: bool,
    pub dormant: bool,
    /// Whether it was dormant in the last tick, and has not been woken since.
    pub was_dormant: bool,
    /// The last tick whose changes were not held back by dormancy.
    pub owed_tick: u64,
    /// Whether the client has acknowledged a copy that must outlast the object's relevancy.
    pub must_stay: bool,
    /// The server may count it as near if the first says so, and must if the second does.
    may_be_near: Nearness,
    pub must_be_near: Nearness,
}

impl Pair {
    pub(super) fn start_over(&mut self) {
        let Self { forced, denied, dormant, .. } = *self;
        *self = Self { forced, denied, dormant, ..Self::default() };
    }
}

/// Whether an object counts as near, given the cull margin and the time to linger.
#[derive(Clone, Copy, Default)]
pub struct Nearness {
    is_near: bool,
    past_margin_since: Option<Duration>,
}

impl Nearness {
    fn update(&mut self, distance: f64, margin: f64, now: Duration, linger: Duration) {
        let is_within = distance < if self.is_near { 1.0 + margin } else { 1.0 };
        self.past_margin_since =
            (self.is_near && !is_within).then(|| self.past_margin_since.unwrap_or(now));
        self.is_near =
            is_within || self.past_margin_since.is_some_and(|since| now < since + linger);
    }
}

/// Either answer is right this close to the edge of the margin.
const ROUNDING: f64 = 1e-6;

impl Model {
    pub fn owner(&self, index: usize) -> Option<ConnectionId> {
        match self.objects[self.objects[index].root].interest.owner {
            Owner::Nobody => None,
            Owner::Connection(owner) => Some(owner),
            Owner::Object(owner) => self.owner(owner),
        }
    }

    pub fn level(&self, index: usize) -> Option<LevelId> {
        self.objects[self.objects[index].root].interest.level
    }

    fn has_loaded(&self, peer: &Peer, index: usize) -> bool {
        self.level(index).is_none_or(|level| peer.loaded.contains_key(&level))
    }

    pub fn is_dormant(&self, peer: &Peer, index: usize) -> bool {
        let root = self.objects[index].root;
        self.objects[root].interest.dormancy == Dormancy::DormantAll || peer.pairs[root].dormant
    }

    /// Ends a family's dormancy for one connection.
    pub fn wake(&mut self, player: usize, root: usize) {
        for &index in self.live.iter().filter(|&&index| self.objects[index].root == root) {
            let pair = &mut self.peers[player].pairs[index];
            (pair.dormant, pair.was_dormant) = (false, false);
        }
    }

    /// Whether an object is a cart, a part of one, or owned by one.
    pub fn belongs_to_cart(&self, index: usize) -> bool {
        let root = &self.objects[self.objects[index].root];
        root.kind == Kind::Cart
            || matches!(root.interest.owner, Owner::Object(owner) if self.belongs_to_cart(owner))
    }

    /// Whether `index` is `other`, or takes its relevancy from it, directly or not.
    pub fn depends_on(&self, index: usize, other: usize) -> bool {
        let interest = &self.objects[index].interest;
        let mut above = interest
            .used_owner()
            .into_iter()
            .chain(interest.attached_to)
            .chain(interest.principals.iter().copied());
        index == other || above.any(|each| self.depends_on(each, other))
    }

    /// The distance to the nearest viewer, in cull distances, if the object has a position.
    fn distance(&self, peer: &Peer, index: usize) -> Option<f64> {
        let object = &self.objects[index];
        let (place, reach) = match object.kind.has_place() {
            true => (place_of(object.live[0]), 70.0),
            false => (object.interest.position?, 150.0),
        };
        let axes = match self.settings.axes {
            Axes::Xy => [1.0, 1.0, 0.0],
            Axes::Xz => [1.0, 0.0, 1.0],
            Axes::Yz => [0.0, 1.0, 1.0],
            _ => [1.0; 3],
        };
        let mut nearest = f64::INFINITY;
        for viewer in &peer.viewers {
            let square = |axis: usize| f64::from(viewer[axis] - place[axis]).powi(2) * axes[axis];
            nearest = nearest.min(square(0) + square(1) + square(2));
        }
        Some(nearest.sqrt() / f64::from(object.interest.cull_distance.unwrap_or(reach)))
    }

    pub fn measure_distances(&mut self, player: usize) {
        let (margin, linger) = (f64::from(self.settings.margin), self.settings.linger);
        for &index in &self.live {
            let (interest, peer) = (&self.objects[index].interest, &self.peers[player]);
            let distance = self.distance(peer, index);
            let goes_by_distance = peer.joined
                && self.has_loaded(peer, index)
                && distance.is_some()
                && interest.list.is_none()
                && !interest.always_relevant
                && !interest.owner_only
                && interest.leader().is_none();
            let (pair, distance) = (&mut self.peers[player].pairs[index], distance.unwrap_or(0.0));
            pair.may_be_near.update(distance, margin + ROUNDING, self.now, linger);
            pair.must_be_near.update(distance, (margin - ROUNDING).max(0.0), self.now, linger);
            if !goes_by_distance {
                pair.must_be_near = Nearness::default();
            }
        }
    }

    /// Whether the game's rule hides an object from each of a connection's viewers.
    fn is_refused(&self, peer: &Peer, index: usize) -> bool {
        let is_walled = || !peer.viewers.is_empty() && peer.viewers.iter().all(|at| at[0] <= WALL);
        self.has_rule
            && self.objects[index].kind.has_rule()
            && (peer.pairs[index].denied || is_walled())
    }

    /// Notes what dormancy holds back and keeps in the tick that has just run.
    pub fn follow_dormancy(&mut self, player: usize, index: usize, relevance: Relevance) {
        let is_dormant = self.is_dormant(&self.peers[player], index);
        let (object, peer) = (&self.objects[index], &mut self.peers[player]);
        let (root, pair) = (&self.objects[object.root], &mut peer.pairs[index]);
        let was_away =
            peer.views[index].last().is_none_or(|last| last.relevance < Relevance::Either);
        if !(self.settings.holds_writes && pair.was_dormant) || root.interest.flushed || was_away {
            pair.owed_tick = self.tick;
        }
        // A sleeping copy that a write brings back into range has that write held like any other.
        let is_written =
            peer.views[index].last().is_some_and(|last| last.version + 1 < object.versions.len());
        if self.settings.holds_writes
            && pair.was_dormant
            && !root.interest.flushed
            && was_away
            && is_written
        {
            pair.owed_tick = 0;
        }
        // The rule may or may not be asked about a far object that this one follows, and a family
        // sleeps only once each member has been acknowledged.
        let stands_alone = root.interest.leader().is_none()
            && root.interest.principals.is_empty()
            && !root.has_had_subobjects;
        let sleeps = pair.was_dormant && stands_alone && relevance >= Relevance::Far;
        pair.must_stay &= sleeps || root.kind == Kind::Chest && relevance != Relevance::Excluded;
        pair.was_dormant = is_dormant;
    }

    /// A spectator has the better of its own answer and its player's.
    pub fn relevance(&self, peer: &Peer, index: usize) -> Relevance {
        let above = self.objects[index].parent.map(|parent| self.relevance(peer, parent));
        let both = self
            .watched(peer)
            .filter(|_| peer.joined && self.has_loaded(peer, index))
            .into_iter()
            .chain([peer]);
        let answers = both.map(|each| self.relevance_under(each, peer.replay, above, index));
        answers.fold(Relevance::Excluded, Ord::max)
    }

    /// What the answer would be if the connection were no spectator.
    pub fn own_relevance(&self, peer: &Peer, index: usize) -> Relevance {
        let above = self.objects[index].parent.map(|parent| self.own_relevance(peer, parent));
        self.relevance_under(peer, peer.replay, above, index)
    }

    /// `above` is the answer for a subobject's parent.
    fn relevance_under(
        &self,
        peer: &Peer,
        replay: bool,
        above: Option<Relevance>,
        index: usize,
    ) -> Relevance {
        let object = &self.objects[index];
        if !peer.joined {
            return Relevance::Excluded;
        }
        let is_refused = self.is_refused(peer, index);
        let Some(above) = above else {
            return match self.relevance_to_followers(peer, index) {
                Relevance::Far if is_refused => Relevance::Hidden,
                relevance => relevance,
            };
        };
        let Interest { condition, group, switched_off, unregistered, was_switched_off, .. } =
            object.interest;
        let holds = match condition {
            _ if group.is_some_and(|group| !peer.groups.contains(&group)) => false,
            Condition::NetGroup => group.is_some(),
            _ => Facts { replay, ..self.facts_through(peer, None, index) }.satisfy(condition, true),
        };
        match above {
            _ if switched_off || unregistered || !holds => Relevance::Excluded,
            _ if !self.has_loaded(peer, index) => Relevance::Excluded,
            Relevance::Relevant if is_refused => Relevance::Excluded,
            above if is_refused => above.min(Relevance::Hidden),
            above if was_switched_off => above.min(Relevance::Either),
            above => above,
        }
    }

    /// What the objects that follow a root take from it. The game's rule need not be asked about
    /// a root that is far, so that its refusal does not count for them.
    fn relevance_to_followers(&self, peer: &Peer, index: usize) -> Relevance {
        let (interest, pair) = (&self.objects[index].interest, peer.pairs[index]);
        let is_own = self.owner(index) == Some(peer.id) || peer.view_target == Some(index);
        let wide = match interest.leader() {
            _ if !self.has_loaded(peer, index) => return Relevance::Excluded,
            _ if pair.forced => return Relevance::Relevant,
            _ if interest.team_only && !self.holders(index).include(peer) => Relevance::Hidden,
            _ if interest.key != 0 && !peer.keys.contains(&interest.key) => Relevance::Hidden,
            _ if interest.always_relevant || is_own => Relevance::Relevant,
            Some(leader) => self.relevance_to_followers(peer, leader).max(Relevance::Hidden),
            None if interest.owner_only || interest.hidden && interest.intangible => {
                Relevance::Hidden
            }
            None => {
                let principals = interest.principals.iter();
                let answers = principals.map(|&each| self.relevance_to_followers(peer, each));
                answers.fold(self.relevance_by_node(peer, index), Ord::max)
            }
        };
        match wide {
            Relevance::Relevant if self.is_refused(peer, index) => Relevance::Hidden,
            Relevance::Either if self.is_refused(peer, index) => Relevance::Far,
            wide => wide,
        }
    }

    fn relevance_by_node(&self, peer: &Peer, index: usize) -> Relevance {
        let Pair { may_be_near, must_be_near, .. } = peer.pairs[index];
        let stays = |distance| {
            must_be_near.is_near
                && (must_be_near.past_margin_since.is_some()
                    || distance < 1.0 + f64::from(self.settings.margin) - ROUNDING)
        };
        match (self.objects[index].interest.list, self.distance(peer, index)) {
            (Some(list), _) if peer.groups.contains(&list) => Relevance::Relevant,
            (Some(_), _) => Relevance::Hidden,
            (None, None) => Relevance::Relevant,
            (None, Some(distance)) if distance < 1.0 || stays(distance) => Relevance::Relevant,
            _ if may_be_near.is_near => Relevance::Either,
            _ => Relevance::Far,
        }
    }
}
