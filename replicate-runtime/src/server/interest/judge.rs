//! The rules of relevancy, for one object and one connection. Scan and graph both end here, and
//! differ only in which pairs they ask about.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Relevancy;
use super::connection::Outlook;
use super::object::Site;
use super::reason::RelevancyReason;
use super::scene::{Scene, Viewer};
use super::space::{Zone, distance_squared};
use crate::base::id::{NodeId, ObjectId};
use crate::server::world::{Point, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Relevant,
    /// Only distance keeps it away, which does not remove a copy that is asleep.
    Far,
    Veiled,
    /// A subobject that is left out of its family, so that its copy is not kept with the others.
    Excluded,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nearness {
    Away,
    Near,
    /// It is past its margin, and stays until this time.
    Lingering(Duration),
}

pub(crate) struct Verdict {
    pub answer: Answer,
    pub reason: RelevancyReason,
    pub(super) nearness: Nearness,
    /// Whether the game's rule had a say.
    pub(super) ruled: bool,
}

/// Judging changes nothing, and keeping a verdict does not change the next one of the same tick.
pub(super) struct Judge<'a> {
    pub relevancy: &'a Relevancy,
    pub world: &'a World,
    pub outlook: &'a Outlook,
    /// Leaders' answers that are newer than the outlook's.
    pub previews: &'a BTreeMap<ObjectId, Answer>,
}

impl Judge<'_> {
    pub fn verdict(
        &self,
        id: ObjectId,
        position: Option<Point>,
        has_copy: impl FnOnce() -> bool,
    ) -> Verdict {
        let (relevancy, outlook) = (self.relevancy, self.outlook);
        let site = &relevancy.sites[id];
        let distance =
            relevancy.is_spatial(self.world, id, position).then(|| self.nearest(position));
        let nearness =
            distance.map_or(Nearness::Away, |distance| self.nearness(id, site, distance));
        let verdict = |(answer, reason), ruled| Verdict { answer, reason, nearness, ruled };
        if site.pinned && outlook.forced.contains(&id) {
            return verdict((Answer::Relevant, RelevancyReason::Forced), false);
        }
        let found = self.by_parent(id, site).or_else(|| self.by_attributes(id, site));
        let found = found.unwrap_or_else(|| self.by_nodes(id, site, position, distance, nearness));
        if found.0 != Answer::Veiled && !outlook.has_key(site.key) {
            let reason = if found.0 == Answer::Far {
                found.1
            } else {
                RelevancyReason::MissingKey(site.key)
            };
            return verdict((Answer::Veiled, reason), false);
        }
        let rule = relevancy.rules.get(self.world.type_of(id));
        let matters = || found.0 == Answer::Relevant || found.0 == Answer::Far && has_copy();
        let Some(Some(rule)) = rule.filter(|rule| rule.is_some() && matters()) else {
            return verdict(found, false);
        };
        let scene = Scene { world: self.world, sites: &relevancy.sites };
        let allows = |viewpoint| rule(id, &Viewer { scene, outlook, viewpoint });
        let allowed = match &outlook.viewpoints[..] {
            [] => allows(None),
            viewpoints => viewpoints.iter().any(|viewpoint| allows(Some(viewpoint))),
        };
        let refusal = if site.part.is_some() { Answer::Excluded } else { Answer::Veiled };
        verdict(if allowed { found } else { (refusal, RelevancyReason::RefusedByRule) }, true)
    }

    fn answer_of(&self, leader: ObjectId) -> Answer {
        self.previews.get(&leader).copied().unwrap_or_else(|| self.outlook.answer_of(leader))
    }

    /// The square of the distance to the nearest viewer.
    fn nearest(&self, position: Option<Point>) -> f64 {
        let project = |point| self.relevancy.settings.axes.project(point);
        let viewers = self.outlook.viewpoints.iter().filter_map(|viewer| project(viewer.position));
        let distance =
            |at| viewers.map(|viewer| distance_squared(at, viewer)).fold(f64::INFINITY, f64::min);
        position.and_then(project).map_or(f64::INFINITY, distance)
    }

    fn nearness(&self, id: ObjectId, site: &Site, distance_squared: f64) -> Nearness {
        let (settings, now) = (&self.relevancy.settings, self.relevancy.now);
        match Zone::of(distance_squared, site.cull_distance, settings.stretch()) {
            Zone::Inside => Nearness::Near,
            _ if !self.outlook.near.contains(&id) => Nearness::Away,
            Zone::Margin => Nearness::Near,
            Zone::Outside => {
                let until = self.outlook.lingering.get(&id).copied();
                let until = until.unwrap_or(now.saturating_add(settings.linger));
                if now < until { Nearness::Lingering(until) } else { Nearness::Away }
            }
        }
    }

    fn by_parent(&self, id: ObjectId, site: &Site) -> Option<(Answer, RelevancyReason)> {
        let (part, parent) = site.part.zip(site.parent)?;
        Some(match self.relevancy.exclusion(self.world, self.outlook, id, part) {
            Some(reason) => (Answer::Excluded, reason),
            None => (self.answer_of(parent), RelevancyReason::Follows(parent)),
        })
    }

    /// The first four rules.
    fn by_attributes(&self, id: ObjectId, site: &Site) -> Option<(Answer, RelevancyReason)> {
        Some(if site.always_relevant {
            (Answer::Relevant, RelevancyReason::AlwaysRelevant)
        } else if self.world.block(id.block()).owned_by(id.bit(), self.outlook.connection) != 0 {
            (Answer::Relevant, RelevancyReason::Owned)
        } else if self.outlook.view_target == Some(id) {
            (Answer::Relevant, RelevancyReason::ViewTarget)
        } else if let Some(leader) = self.relevancy.leader(self.world, id) {
            let answer = self.answer_of(leader);
            (
                if answer == Answer::Excluded { Answer::Veiled } else { answer },
                RelevancyReason::Follows(leader),
            )
        } else if site.owner_only {
            (Answer::Veiled, RelevancyReason::OwnerOnly)
        } else if site.hidden && !site.colliding {
            (Answer::Veiled, RelevancyReason::Hidden)
        } else {
            return None;
        })
    }

    /// The fifth rule is the spatial node's, and the route may have others beside it or instead.
    fn by_nodes(
        &self,
        id: ObjectId,
        site: &Site,
        position: Option<Point>,
        distance_squared: Option<f64>,
        nearness: Nearness,
    ) -> (Answer, RelevancyReason) {
        let (outlook, cull_distance) = (self.outlook, site.cull_distance);
        let relevant = |reason| (Answer::Relevant, reason);
        let mut otherwise = (Answer::Veiled, RelevancyReason::NotGathered);
        if site.route.contains(NodeId::ALWAYS) {
            return relevant(RelevancyReason::Gathered(NodeId::ALWAYS));
        }
        if site.route.contains(NodeId::SPATIAL) {
            let reason = match distance_squared.map(f64::sqrt) {
                _ if position.is_none() => return relevant(RelevancyReason::NoPosition),
                Some(distance) if nearness != Nearness::Away => {
                    return relevant(RelevancyReason::Near { distance, cull_distance });
                }
                Some(_) if outlook.viewpoints.is_empty() => RelevancyReason::NoViewer,
                Some(distance) => RelevancyReason::Far { distance, cull_distance },
                None => RelevancyReason::InvalidPosition,
            };
            otherwise = (Answer::Far, reason);
        }
        for (place, node) in site.route.added_nodes() {
            if outlook.has_gathered(place, id) {
                return relevant(RelevancyReason::Gathered(node));
            }
        }
        for principal in self.relevancy.links.principals(id) {
            match self.answer_of(principal) {
                Answer::Relevant => return relevant(RelevancyReason::DependsOn(principal)),
                Answer::Far => otherwise.0 = Answer::Far,
                Answer::Veiled | Answer::Excluded => {}
            }
        }
        otherwise
    }
}

impl Outlook {
    /// Keeps what the object's next verdict, and its followers', will need. Returns whether its
    /// followers must be judged again.
    pub(super) fn keep(&mut self, id: ObjectId, leads: bool, verdict: &Verdict) -> bool {
        match verdict.nearness {
            Nearness::Away => _ = !self.near.is_empty() && self.near.remove(&id),
            _ => _ = self.near.insert(id),
        }
        match verdict.nearness {
            Nearness::Lingering(until) => _ = self.lingering.insert(id, until),
            _ => _ = self.lingering.remove(&id),
        }
        _ = if verdict.ruled { self.ruled.insert(id) } else { self.ruled.remove(&id) };
        let changed = leads && self.answer_of(id) != verdict.answer;
        if changed {
            match verdict.answer {
                Answer::Far => self.leaders.remove(&id),
                answer => self.leaders.insert(id, answer),
            };
        }
        changed
    }
}
