//! The rules of relevancy, worked out afresh for each object in each tick.

use std::time::Duration;

use replicate_runtime::prelude::*;

use crate::truth::{Outlook, Truth};
use crate::values::place_of;

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relevance {
    /// A subobject that is left out of its family.
    Excluded,
    Veiled,
    /// Only distance keeps it away.
    Far,
    /// Either answer is right: it is in the margin or lingers, or the answer changed within the tick.
    Unsure,
    Sure,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Owner {
    #[default]
    Nobody,
    Connection(ConnectionId),
    Object(usize),
}

/// An object's settings.
#[derive(Default)]
pub struct Site {
    pub owner: Owner,
    pub always_relevant: bool,
    pub owner_only: bool,
    pub uses_owner: bool,
    pub hidden: bool,
    pub cull_distance: Option<f32>,
    pub key: u64,
    pub attached_to: Option<usize>,
    pub principals: Vec<usize>,
    /// The keyed list that it is routed into, in place of the spatial node.
    pub list: Option<u64>,
    pub dormancy: Dormancy,
    pub has_been_dormant: bool,
    /// These are a subobject's.
    pub condition: Condition,
    pub group: Option<u64>,
    pub switched_off: bool,
    /// Whether it has been switched off since the last tick, which ends its copies.
    pub blinked: bool,
}

impl Site {
    pub fn forget(&mut self, ended: usize) {
        if self.owner == Owner::Object(ended) {
            self.owner = Owner::Nobody;
        }
        self.attached_to.take_if(|parent| *parent == ended);
        self.principals.retain(|&principal| principal != ended);
    }
}

/// What is between one connection and one object.
#[derive(Clone, Copy, Default)]
pub struct Tie {
    pub forced: bool,
    pub cloaked: bool,
    pub dormant: bool,
    /// Whether it may count as near, and since when it has been past the margin.
    near: bool,
    left: Option<Duration>,
}

impl Truth {
    pub fn owner(&self, index: usize) -> Option<ConnectionId> {
        match self.objects[self.objects[index].root].site.owner {
            Owner::Nobody => None,
            Owner::Connection(owner) => Some(owner),
            Owner::Object(owner) => self.owner(owner),
        }
    }

    pub fn is_dormant(&self, outlook: &Outlook, index: usize) -> bool {
        let root = self.objects[index].root;
        self.objects[root].site.dormancy == Dormancy::DormantAll || outlook.ties[root].dormant
    }

    fn is_within(&self, outlook: &Outlook, index: usize, stretch: f64) -> bool {
        let object = &self.objects[index];
        let reach = f64::from(object.site.cull_distance.unwrap_or(70.0)) * stretch;
        let place = place_of(object.live[0]);
        outlook.viewers.iter().any(|viewer| {
            let square = |axis: usize| f64::from(viewer[axis] - place[axis]).powi(2);
            square(0) + square(1) + square(2) < reach * reach
        })
    }

    pub fn measure_distances(&mut self, player: usize) {
        let stretch = 1.000_001 + f64::from(self.settings.margin);
        for &index in self.live.iter().filter(|&&index| self.objects[index].kind.has_place()) {
            let outlook = &self.outlooks[player];
            let was_near = outlook.ties[index].near;
            let is_near = self.is_within(outlook, index, if was_near { stretch } else { 1.0 });
            let tie = &mut self.outlooks[player].ties[index];
            tie.left = (was_near && !is_near).then(|| tie.left.unwrap_or(self.now));
            tie.near =
                is_near || tie.left.is_some_and(|left| self.now < left + self.settings.linger);
        }
    }

    pub fn relevance(&self, outlook: &Outlook, index: usize) -> Relevance {
        let object = &self.objects[index];
        if !outlook.joined {
            return Relevance::Excluded;
        }
        let Some(parent) = object.parent else {
            return match self.to_follow(outlook, index) {
                Relevance::Far if outlook.ties[index].cloaked => Relevance::Veiled,
                relevance => relevance,
            };
        };
        let Site { condition, group, switched_off, blinked, .. } = object.site;
        let holds = match condition {
            _ if group.is_some_and(|group| !outlook.groups.contains(&group)) => false,
            Condition::NetGroup => group.is_some(),
            _ => self.facts(outlook, index).satisfy(condition, true),
        };
        match self.relevance(outlook, parent) {
            _ if switched_off || !holds => Relevance::Excluded,
            Relevance::Sure if outlook.ties[index].cloaked => Relevance::Excluded,
            above if outlook.ties[index].cloaked => above.min(Relevance::Veiled),
            above if blinked => above.min(Relevance::Unsure),
            above => above,
        }
    }

    /// What the objects that follow a root take from it. The game's rule need not be asked about
    /// a root that is far, so that its refusal does not count for them.
    fn to_follow(&self, outlook: &Outlook, index: usize) -> Relevance {
        let (site, tie) = (&self.objects[index].site, outlook.ties[index]);
        let leader = match site.owner {
            Owner::Object(owner) if site.uses_owner => Some(owner),
            _ => site.attached_to,
        };
        let is_own = self.owner(index) == Some(outlook.id) || outlook.view_target == Some(index);
        let wide = match leader {
            _ if tie.forced => return Relevance::Sure,
            _ if site.key != 0 && !outlook.keys.contains(&site.key) => Relevance::Veiled,
            _ if site.always_relevant || is_own => Relevance::Sure,
            Some(leader) => self.to_follow(outlook, leader),
            None if site.owner_only || site.hidden => Relevance::Veiled,
            None => {
                let principals = site.principals.iter();
                let answers = principals.map(|&each| self.to_follow(outlook, each));
                answers.fold(self.by_node(outlook, index), Ord::max)
            }
        };
        match wide {
            Relevance::Sure if tie.cloaked => Relevance::Veiled,
            Relevance::Unsure if tie.cloaked => Relevance::Far,
            wide => wide,
        }
    }

    fn by_node(&self, outlook: &Outlook, index: usize) -> Relevance {
        let object = &self.objects[index];
        match object.site.list {
            Some(list) if outlook.groups.contains(&list) => Relevance::Sure,
            Some(_) => Relevance::Veiled,
            None if !object.kind.has_place() || self.is_within(outlook, index, 1.0) => {
                Relevance::Sure
            }
            None if outlook.ties[index].near => Relevance::Unsure,
            None => Relevance::Far,
        }
    }
}
