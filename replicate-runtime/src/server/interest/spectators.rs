//! Spectators, which get what another connection does as well as what they do themselves.
//!
//! Each connection is first judged in its own right. A spectator's decisions are then made again,
//! for each object that it or its player has a decision on. Only a player's own answers are lent,
//! so spectators can watch each other in any pattern.

use std::collections::{BTreeMap, BTreeSet};

use super::Relevancy;
use super::rules::{Answer, Judge, RelevancyReason, Verdict};
use super::tick::Decision;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::pairs::paired_with;
use crate::server::world::World;

/// Connections go by their indices.
#[derive(Default)]
pub(super) struct Spectators {
    /// Each watched connection with each of its spectators.
    pairs: BTreeSet<(usize, usize)>,
    /// The connections that have started or stopped watching someone since the last tick.
    switched: BTreeSet<usize>,
    /// By spectator, the objects to decide on. Between ticks, those that the game's rule was asked about.
    candidates: BTreeMap<usize, Vec<ObjectId>>,
}

impl Spectators {
    pub fn of(&self, watched: usize) -> impl Iterator<Item = usize> {
        paired_with(&self.pairs, watched)
    }
}

impl Relevancy {
    pub fn watched_by(&self, spectator: usize) -> Option<ConnectionId> {
        self.connections[spectator].watched
    }

    /// The watched connection, once it has joined and so has answers to lend.
    #[inline]
    pub(super) fn lender(&self, spectator: usize) -> Option<usize> {
        let watched = self.watched_by(spectator)?.index();
        self.connections[watched].has_joined.then_some(watched)
    }

    pub fn spectate(&mut self, spectator: usize, watched: Option<ConnectionId>) {
        let old = std::mem::replace(&mut self.connections[spectator].watched, watched);
        if old == watched {
            return;
        }
        if let Some(old) = old {
            self.spectators.pairs.remove(&(old.index(), spectator));
        }
        self.spectators.pairs.extend(watched.map(|watched| (watched.index(), spectator)));
        self.spectators.candidates.remove(&spectator);
        self.spectators.switched.insert(spectator);
        self.new_audiences.insert(spectator);
        self.must_judge = true;
    }

    /// Has a connection that is joining catch up with the player that it was set to watch. Its own
    /// spectators are judged again too, since its filters now apply to the subobjects of all they have.
    pub(super) fn start_spectating(&mut self, connection: usize) {
        let own = self.watched_by(connection).map(|_| connection);
        self.spectators.switched.extend(Vec::from_iter(self.spectators.of(connection).chain(own)));
    }

    /// For a connection that is away: until it returns, it has no answers to lend, and needs none.
    pub(super) fn suspend_spectating(&mut self, connection: usize) {
        for spectator in Vec::from_iter(self.spectators.of(connection).chain([connection])) {
            self.spectators.candidates.remove(&spectator);
            self.spectators.switched.insert(spectator);
            self.must_judge = true;
        }
    }

    /// For a connection that is closing: it watches nobody, and nobody watches it.
    pub(super) fn end_spectating(&mut self, connection: usize) {
        for spectator in Vec::from_iter(self.spectators.of(connection).chain([connection])) {
            self.spectate(spectator, None);
        }
        self.spectators.switched.remove(&connection);
    }

    /// Takes a connection that has started or stopped watching someone. Relevancy keeps no list of
    /// what is relevant to a connection, so the caller must [pass that in](Self::reconsider_block).
    pub fn pop_switched(&mut self) -> Option<usize> {
        self.spectators.switched.pop_first()
    }

    /// Has this tick judge some objects of a block, for a connection that has joined or is joining.
    pub fn reconsider_block(
        &mut self,
        world: &World,
        connection: usize,
        block: usize,
        objects: u64,
    ) {
        let objects = objects & !self.objects.classes[block].relevant_to_all;
        self.connections[connection].candidates.extend(world.block(block).ids(block, objects));
        self.must_judge = true;
    }

    /// Replaces each spectator's decisions with ones that take in its player's.
    #[inline]
    pub(super) fn decide_for_spectators(
        &mut self,
        world: &World,
        has_copy: &impl Fn(usize, ObjectId) -> bool,
        decisions: &mut Vec<Decision>,
    ) {
        if self.spectators.pairs.is_empty() {
            return;
        }
        let mut candidates = std::mem::take(&mut self.spectators.candidates);
        decisions.retain_mut(|decision| {
            let Decision { connection, block, objects, .. } = *decision;
            let objects = objects & !self.objects.classes[block].relevant_to_all;
            let own = self.lender(connection).map(|_| connection);
            for spectator in self.spectators.of(connection).chain(own) {
                if self.connections[spectator].has_joined {
                    let ids = world.block(block).ids(block, objects);
                    candidates.entry(spectator).or_default().extend(ids);
                }
            }
            if own.is_some() {
                decision.objects &= !objects;
            }
            decision.objects != 0
        });
        for (&spectator, objects) in &mut candidates {
            let watched = self.lender(spectator).expect("only a spectator has candidates");
            self.decide_for(world, [spectator, watched], objects, has_copy, decisions);
        }
        self.spectators.candidates = candidates;
    }

    /// Decides on `objects` and their subobjects, and leaves in it those to ask about in the next tick.
    fn decide_for(
        &self,
        world: &World,
        both @ [spectator, _]: [usize; 2],
        objects: &mut Vec<ObjectId>,
        has_copy: &impl Fn(usize, ObjectId) -> bool,
        decisions: &mut Vec<Decision>,
    ) {
        objects.retain(|&id| world.block_of(id).is_ok());
        for place in 0..objects.len() {
            if self.objects[objects[place]].is_parent {
                objects.extend(&world.with_descendants(objects[place])[1..]);
            }
        }
        objects.sort_unstable();
        objects.dedup();
        objects.retain(|&id| {
            let has_copy = has_copy(spectator, id);
            let own = |connection, id| Judge::new(self, world, connection).verdict(id, || has_copy);
            let verdict = self.judge_both(world, both, id, has_copy, &own);
            Decision::push(decisions, (spectator, id), [verdict.answer, own(spectator, id).answer]);
            verdict.asked_game_rule
        });
    }

    /// A spectator's verdict: the more permissive of its own and its player's. `of_root` gives those
    /// for a root. A subobject comes with its parent if either connection's filter lets it.
    pub(super) fn judge_both(
        &self,
        world: &World,
        both @ [spectator, watched]: [usize; 2],
        id: ObjectId,
        has_copy: bool,
        of_root: &impl Fn(usize, ObjectId) -> Verdict,
    ) -> Verdict {
        let parent = self.objects[id].family_parent();
        let parent = parent.map(|id| self.judge_both(world, both, id, has_copy, of_root).answer);
        // A replay of one player's view is still a replay.
        let is_replay = self.connections[spectator].is_replay;
        let [mut own, lent] = both.map(|connection| match parent {
            Some(parent) => {
                Judge::new(self, world, connection).under(parent, is_replay, id, has_copy)
            }
            None => of_root(connection, id),
        });
        if lent.answer < own.answer && self.has_loaded(spectator, self.objects[id].level) {
            own.answer = lent.answer;
            own.reason = match lent.answer {
                Answer::Relevant => RelevancyReason::Spectating(self.connections[watched].id),
                _ => lent.reason,
            };
        }
        own.asked_game_rule |= lent.asked_game_rule;
        own
    }
}
