//! The rules of relevancy, for one object and one connection.
//!
//! The scan and the graph both use [`Judge::verdict`], and differ only in the pairs that they ask
//! about. The rules' numbers are those of the table in `docs/relevancy.md`.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::Relevancy;
use super::connections::ConnectionInterest;
use super::objects::ObjectInterest;
use super::scene::{Scene, Viewer};
use super::space::{Zone, distance_squared};
use crate::base::condition::Condition;
use crate::base::id::{ConnectionId, LevelId, NodeId, ObjectId};
use crate::server::world::{Point, Relation, World};

/// Whether a connection should have an object. The three kinds of "no" end a copy differently. The
/// most permissive answer is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Answer {
    Relevant,
    /// Only distance is against the object. That does not remove a dormant copy.
    Far,
    /// A rule other than distance is against the object.
    Denied,
    /// A subobject is left out of its family, or the object's level is not loaded. Its copy ends even
    /// if its type's copies are kept.
    Excluded,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nearness {
    Away,
    Near,
    /// The object is past its margin, and stays until this time.
    Lingering(Duration),
}

pub(crate) struct Verdict {
    pub answer: Answer,
    pub reason: RelevancyReason,
    pub(super) nearness: Nearness,
    pub(super) asked_game_rule: bool,
}

/// A rule of the game's. It returns false to keep an object from a viewer.
pub(crate) type GameRule = Box<dyn Fn(ObjectId, &Viewer<'_>) -> bool + Send + Sync>;

/// An answer, with the rule that gives it.
type Ruling = (Answer, RelevancyReason);

/// Judges objects for one connection.
///
/// Judging changes nothing. Recording a verdict does not change a second verdict on the same pair
/// in the same tick, so a pair can be judged any number of times.
pub(super) struct Judge<'a> {
    relevancy: &'a Relevancy,
    world: &'a World,
    connection: &'a ConnectionInterest,
    is_replay: bool,
    /// Gives leaders' answers in place of those that the last tick left.
    previews: Option<&'a dyn Fn(ObjectId) -> Answer>,
}

impl<'a> Judge<'a> {
    pub fn new(relevancy: &'a Relevancy, world: &'a World, connection: usize) -> Self {
        let connection = &relevancy.connections[connection];
        Self { relevancy, world, connection, is_replay: connection.is_replay, previews: None }
    }

    /// Judges an object's leaders and then the object, without relying on recorded answers.
    pub fn preview(&self, id: ObjectId, has_copy: bool) -> Verdict {
        let leaders = |id| self.relevancy.leaders(self.world, id);
        let verdict = |id, previews: &dyn Fn(ObjectId) -> Answer, has_copy| {
            Judge { previews: Some(previews), ..*self }.verdict(id, || has_copy)
        };
        if self.relevancy.objects[id].filter.is_some() {
            return verdict(id, &|parent| self.preview(parent, false).answer, has_copy);
        }
        // Unlike a chain of subobjects, a chain of roots can be long enough to overflow the stack.
        let (mut previews, mut open) = (BTreeMap::new(), Vec::from_iter(leaders(id)));
        while let Some(&leader) = open.last() {
            match leaders(leader).find(|above| !previews.contains_key(above)) {
                Some(above) => open.push(above),
                None => {
                    let answer = verdict(leader, &|above| previews[&above], false).answer;
                    previews.insert(leader, answer);
                    open.pop();
                }
            }
        }
        verdict(id, &|leader| previews[&leader], has_copy)
    }

    /// Judges a subobject as if its parent had this answer, and the connection this replay mark.
    pub fn under(&self, parent: Answer, is_replay: bool, id: ObjectId, has_copy: bool) -> Verdict {
        Judge { previews: Some(&|_| parent), is_replay, ..*self }.verdict(id, || has_copy)
    }

    /// Judges an object. The answers of its leaders must be up to date.
    pub fn verdict(&self, id: ObjectId, has_copy: impl FnOnce() -> bool) -> Verdict {
        let Self { relevancy, world, connection, .. } = *self;
        let object = &relevancy.objects[id];
        let is_root = object.filter.is_none();
        let position = is_root.then(|| relevancy.objects.position(world, id)).flatten();
        let distance = relevancy.culled_position(world, id, position).map(|at| self.nearest(at));
        let nearness =
            distance.map_or(Nearness::Away, |distance| self.nearness(id, object, distance));
        let verdict = |(answer, reason), asked_game_rule| Verdict {
            answer,
            reason,
            nearness,
            asked_game_rule,
        };
        if let Some(level) = object.level.filter(|_| !connection.has_loaded(object.level)) {
            return verdict((Answer::Excluded, RelevancyReason::LevelNotLoaded(level)), false);
        }
        if object.is_noted && connection.forced.contains(&id) {
            return verdict((Answer::Relevant, RelevancyReason::Forced), false);
        }
        let (answer, reason) = self
            .as_subobject(id, object)
            .or_else(|| self.by_settings(id, object))
            .unwrap_or_else(|| self.by_nodes(id, object, position, distance, nearness));

        // The team, the key and the game's rule only narrow that answer. They can also turn `Far`
        // into `Denied`, which removes a dormant copy.
        if object.team_only
            && is_root
            && connection.relation(world.access(id)) == Relation::Stranger
        {
            return verdict((Answer::Denied, RelevancyReason::TeamOnly), false);
        }
        if answer != Answer::Denied && !connection.has_key(object.key) {
            let missing_key = RelevancyReason::MissingKey(object.key);
            let reason = if answer == Answer::Far { reason } else { missing_key };
            return verdict((Answer::Denied, reason), false);
        }
        let rule_matters = || answer == Answer::Relevant || answer == Answer::Far && has_copy();
        match relevancy.game_rules.get(&world.type_of(id)).filter(|_| rule_matters()) {
            None => verdict((answer, reason), false),
            Some(rule) if self.is_allowed_by(rule, id) => verdict((answer, reason), true),
            Some(_) => {
                let answer =
                    if object.filter.is_some() { Answer::Excluded } else { Answer::Denied };
                verdict((answer, RelevancyReason::RefusedByRule), true)
            }
        }
    }

    fn is_allowed_by(&self, rule: &GameRule, id: ObjectId) -> bool {
        let scene = Scene::new(self.world, &self.relevancy.objects);
        let allows =
            |viewpoint| rule(id, &Viewer { scene, connection: self.connection, viewpoint });
        match &self.connection.viewpoints[..] {
            [] => allows(None),
            viewpoints => viewpoints.iter().any(|viewpoint| allows(Some(viewpoint))),
        }
    }

    fn answer_of(&self, leader: ObjectId) -> Answer {
        match self.previews {
            Some(preview) => preview(leader),
            None if self.relevancy.objects.is_relevant_to_all(leader) => {
                let is_loaded = self.connection.has_loaded(self.relevancy.objects[leader].level);
                if is_loaded { Answer::Relevant } else { Answer::Excluded }
            }
            None => self.connection.answer_of(leader),
        }
    }

    /// The squared distance from a projected position to the nearest viewpoint.
    fn nearest(&self, at: Point) -> f64 {
        let (axes, viewpoints) = (self.relevancy.settings.axes, &self.connection.viewpoints[..]);
        let viewers = viewpoints.iter().filter_map(|viewpoint| axes.project(viewpoint.position()));
        viewers.map(|viewer| distance_squared(at, viewer)).fold(f64::INFINITY, f64::min)
    }

    fn nearness(&self, id: ObjectId, object: &ObjectInterest, distance_squared: f64) -> Nearness {
        let (settings, now) = (&self.relevancy.settings, self.relevancy.now);
        match Zone::of(distance_squared, object.cull_distance, settings.stretch()) {
            Zone::Inside => Nearness::Near,
            _ if !self.connection.is_near(id) => Nearness::Away,
            Zone::Margin => Nearness::Near,
            Zone::Outside => {
                let until = self.connection.lingering.get(&id).copied();
                let until = until.unwrap_or(now.saturating_add(settings.linger));
                if now < until { Nearness::Lingering(until) } else { Nearness::Away }
            }
        }
    }

    /// A subobject has its parent's answer, unless its filter excludes it.
    fn as_subobject(&self, id: ObjectId, object: &ObjectInterest) -> Option<Ruling> {
        let parent = object.family_parent()?;
        Some(match self.relevancy.exclusion(self.world, self.connection, self.is_replay, id) {
            Some(reason) => (Answer::Excluded, reason),
            None => (self.answer_of(parent), RelevancyReason::Follows(parent)),
        })
    }

    /// Rules 1 to 4.
    fn by_settings(&self, id: ObjectId, object: &ObjectInterest) -> Option<Ruling> {
        Some(if object.always_relevant {
            (Answer::Relevant, RelevancyReason::AlwaysRelevant)
        } else if self.world.block(id.block()).owned_by(id.bit(), self.connection.id) != 0 {
            (Answer::Relevant, RelevancyReason::Owned)
        } else if self.connection.view_target == Some(id) {
            (Answer::Relevant, RelevancyReason::ViewTarget)
        } else if let Some(leader) = self.relevancy.objects.leader(self.world, id) {
            let answer = match self.answer_of(leader) {
                Answer::Excluded => Answer::Denied,
                answer => answer,
            };
            (answer, RelevancyReason::Follows(leader))
        } else if object.owner_only {
            (Answer::Denied, RelevancyReason::OwnerOnly)
        } else if object.hidden && !object.colliding {
            (Answer::Denied, RelevancyReason::Hidden)
        } else {
            return None;
        })
    }

    /// The object's nodes, and then its principals. Rules 5 and 6 are the spatial node.
    fn by_nodes(
        &self,
        id: ObjectId,
        object: &ObjectInterest,
        position: Option<Point>,
        distance_squared: Option<f64>,
        nearness: Nearness,
    ) -> Ruling {
        let (connection, cull_distance) = (self.connection, object.cull_distance);
        let relevant = |reason| (Answer::Relevant, reason);
        let mut otherwise = (Answer::Denied, RelevancyReason::NotGathered);
        if object.route.contains(NodeId::ALWAYS) {
            return relevant(RelevancyReason::Gathered(NodeId::ALWAYS));
        }
        if object.route.contains(NodeId::SPATIAL) {
            let reason = match distance_squared.map(f64::sqrt) {
                _ if position.is_none() => return relevant(RelevancyReason::NoPosition),
                Some(distance) if nearness != Nearness::Away => {
                    return relevant(RelevancyReason::Near { distance, cull_distance });
                }
                Some(_) if connection.viewpoints.is_empty() => RelevancyReason::NoViewer,
                Some(distance) => RelevancyReason::Far { distance, cull_distance },
                None => RelevancyReason::InvalidPosition,
            };
            otherwise = (Answer::Far, reason);
        }
        for (index, node) in object.route.added_nodes() {
            if connection.has_gathered(index, id) == Some(true) {
                return relevant(RelevancyReason::Gathered(node));
            }
        }
        for principal in self.relevancy.principals(id) {
            match self.answer_of(principal) {
                Answer::Relevant => return relevant(RelevancyReason::DependsOn(principal)),
                Answer::Far => otherwise.0 = Answer::Far,
                Answer::Denied | Answer::Excluded => {}
            }
        }
        otherwise
    }
}

/// The rule that decides whether an object is relevant to a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum RelevancyReason {
    /// The game has [forced](crate::Server::force_relevant) it relevant.
    Forced,
    /// It is always relevant.
    AlwaysRelevant,
    /// The connection owns it, directly or through owning objects.
    Owned,
    /// It is the connection's view target.
    ViewTarget,
    /// It is relevant wherever this object is: its parent, or the owner whose relevancy it uses.
    Follows(ObjectId),
    /// It is owner-only, and the connection does not own it.
    OwnerOnly,
    /// It is hidden and does not collide.
    Hidden,
    /// It has no position, so it is relevant everywhere.
    NoPosition,
    /// It came within its cull distance of a viewer. It stays relevant until it has been past the
    /// margin for the linger time.
    #[non_exhaustive]
    Near {
        /// The distance to the nearest viewer. It is infinite if the last viewer has just gone.
        distance: f64,
        /// The object's cull distance.
        cull_distance: f32,
    },
    /// It is too far from every viewer.
    #[non_exhaustive]
    Far {
        /// The distance to the nearest viewer.
        distance: f64,
        /// The object's cull distance.
        cull_distance: f32,
    },
    /// It has a position, and the connection has no viewer.
    NoViewer,
    /// Its position is not finite, so it is near no viewer.
    InvalidPosition,
    /// This node of the graph gathers it for the connection.
    Gathered(NodeId),
    /// It is a dependent of this object, which is relevant.
    DependsOn(ObjectId),
    /// None of the nodes of its route gathers it for the connection.
    NotGathered,
    /// It has this interest key, and the connection does not subscribe to it.
    MissingKey(u64),
    /// It is a subobject that is switched off or unregistered.
    SwitchedOff,
    /// It is a subobject, and this condition does not hold for the connection.
    ConditionFails(Condition),
    /// The game's own rule for its type refuses it.
    RefusedByRule,
    /// It is team-only, and the connection neither owns it nor is in its team's group.
    TeamOnly,
    /// It is relevant to this player, whom the connection spectates.
    Spectating(ConnectionId),
    /// It is in this level, which the connection has not loaded.
    LevelNotLoaded(LevelId),
}

impl fmt::Display for RelevancyReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Forced => write!(f, "it is forced relevant"),
            Self::AlwaysRelevant => write!(f, "it is always relevant"),
            Self::Owned => write!(f, "the connection owns it"),
            Self::ViewTarget => write!(f, "it is the connection's view target"),
            Self::Follows(leader) => write!(f, "it has the answer of object {leader}"),
            Self::OwnerOnly => write!(f, "it is owner-only, and the connection does not own it"),
            Self::Hidden => write!(f, "it is hidden and does not collide"),
            Self::NoPosition => write!(f, "it has no position"),
            Self::Near { distance, cull_distance } | Self::Far { distance, cull_distance } => {
                write!(f, "it is {distance:.1} from the nearest viewer, ")?;
                write!(f, "and its cull distance is {cull_distance}")?;
                match matches!(self, Self::Near { .. }) && distance >= f64::from(cull_distance) {
                    true => write!(f, ", but the margin or the linger time keeps it"),
                    false => Ok(()),
                }
            }
            Self::NoViewer => write!(f, "it has a position, and the connection has no viewer"),
            Self::InvalidPosition => write!(f, "its position is not finite"),
            Self::Gathered(node) => write!(f, "{node} gathers it"),
            Self::DependsOn(principal) => write!(f, "it depends on object {principal}"),
            Self::NotGathered => write!(f, "no node of its route gathers it for the connection"),
            Self::MissingKey(key) => {
                write!(f, "the connection does not subscribe to its key {key}")
            }
            Self::SwitchedOff => {
                write!(f, "it is a subobject that is switched off or unregistered")
            }
            Self::ConditionFails(condition) => {
                write!(f, "its condition `{condition}` does not hold")
            }
            Self::LevelNotLoaded(level) => {
                write!(f, "the connection has not loaded its level {level}")
            }
            Self::RefusedByRule => write!(f, "the game's rule for its type refuses it"),
            Self::TeamOnly => write!(f, "it is team-only, and the connection is not on its team"),
            Self::Spectating(watched) => {
                write!(f, "it is relevant to connection {watched}, which this one spectates")
            }
        }
    }
}
