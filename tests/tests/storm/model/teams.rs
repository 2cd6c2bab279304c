//! Teams, spectators, and viewers that follow objects.

use replicate_runtime::prelude::*;

use super::conditions::Facts;
use super::relevancy::Owner;
use super::{Model, Peer, View};
use crate::game::objects::Kind;
use crate::game::values::{Place, place_of};

/// Whose an object is.
#[derive(Clone, Copy)]
pub struct Holders {
    pub owner: Option<ConnectionId>,
    pub team: Option<u64>,
}

impl Holders {
    pub fn include(self, peer: &Peer) -> bool {
        self.owner == Some(peer.id) || self.team.is_some_and(|team| peer.groups.contains(&team))
    }
}

impl Model {
    pub fn peer(&self, id: ConnectionId) -> Option<&Peer> {
        self.peers.iter().find(|peer| peer.id == id)
    }

    pub fn watched(&self, spectator: &Peer) -> Option<&Peer> {
        self.peer(spectator.watched?)
    }

    pub fn team(&self, index: usize) -> Option<u64> {
        let root = &self.objects[self.objects[index].root];
        root.interest.team.or_else(|| match root.interest.owner {
            _ if root.kind == Kind::Cart => root.interest.cart_team,
            Owner::Nobody => None,
            Owner::Connection(owner) => self.peer(owner)?.team,
            Owner::Object(owner) => self.team(owner),
        })
    }

    /// An object that has ended keeps the last that it had.
    pub fn holders(&self, index: usize) -> Holders {
        let present = || Holders { owner: self.owner(index), team: self.team(index) };
        self.objects[index].last_holders.unwrap_or_else(present)
    }

    /// Notes a change of a connection's groups or replay mark, or of whom it watches. A final state
    /// that has yet to be sent follows that.
    pub fn renew_final_views(&mut self) {
        for index in (0..self.objects.len()).filter(|&index| self.objects[index].died.is_some()) {
            for player in 0..self.peers.len() {
                let Some(&last) = self.peers[player].views[index].last() else { continue };
                let now = self.facts(&self.peers[player], index);
                let Facts { replay, sees_as_owner, sees_as_teammate, .. } = now;
                let mut facts = Facts { replay, sees_as_owner, sees_as_teammate, ..last.facts };
                if sees_as_owner != last.facts.sees_as_owner {
                    facts.initial_only = now.initial_only;
                }
                self.peers[player].see(index, View { since: self.tick + 1, facts, ..last });
            }
        }
    }

    /// A connection that has closed is on no team, and nobody watches it.
    pub fn close_teams(&mut self, closed: ConnectionId) {
        for peer in &mut self.peers {
            peer.team.take_if(|_| peer.id == closed);
            peer.watched.take_if(|watched| *watched == closed || peer.id == closed);
        }
        self.renew_final_views();
    }

    /// Where an object's root is, or else the nearest object that this is attached to.
    pub fn whereabouts(&self, index: usize) -> Option<Place> {
        let root = &self.objects[self.objects[index].root];
        match root.kind.has_place() {
            true => Some(place_of(root.live[0])),
            false => {
                root.interest.position.or_else(|| self.whereabouts(root.interest.attached_to?))
            }
        }
    }

    /// Moves a player's first viewer to the object that it follows, if that is anywhere.
    pub fn follow(&mut self, player: usize) -> Option<usize> {
        let index = self.peers[player].followed.filter(|&it| self.objects[it].died.is_none())?;
        self.peers[player].viewers[0] = self.whereabouts(index)?;
        Some(index)
    }
}
