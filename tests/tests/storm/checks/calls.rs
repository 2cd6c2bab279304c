//! Calls arrive where they may, once, in order, after their state, and for sure if reliable.

use std::collections::{BTreeMap, BTreeSet};

use replicate_runtime::Call;
use replicate_runtime::prelude::*;

use super::state::match_view;
use crate::coverage::Outcome;
use crate::game::calls::{Route, SentCall, serial_of};
use crate::game::objects::Kind;
use crate::generator::Origin;
use crate::model::relevancy::Relevance;
use crate::model::{Model, Peer, View, are_relevant, from, until};
use crate::run::Storm;

/// The calls that have come over one connection in one direction.
#[derive(Default)]
pub struct ReceivedCalls {
    calls: BTreeSet<usize>,
    /// The latest reliable one of each root, and of none for messages, which are immediate or not.
    latest: BTreeMap<(Option<usize>, bool), usize>,
}

impl ReceivedCalls {
    fn add(&mut self, number: usize, sent: &SentCall, model: &Model) {
        assert!(self.calls.insert(number), "calls once: call {number} comes twice");
        let object = sent.object.map(|index| &model.objects[index]);
        if sent.reliable {
            let latest =
                self.latest.entry((object.map(|object| object.root), sent.immediate)).or_default();
            assert!(number >= *latest, "calls in order: call {number} comes after call {latest}");
            *latest = number;
        }
    }
}

/// Whether an object has been relevant without a break, once it was at all.
fn has_never_left(views: &[View]) -> bool {
    let first = views.iter().position(|view| view.relevance >= Relevance::Either);
    first.is_some_and(|first| are_relevant(&views[first..]))
}

impl Storm<'_> {
    fn number_of(&self, call: &Call) -> usize {
        let Some(Origin::Call(number)) = self.random.origin_of(serial_of(call)) else {
            panic!("whole values: {call:?} has a marker that is not a call's");
        };
        self.trace(format_args!("  which is call {number}"));
        let target = self.calls[number].object.map(|index| self.model.objects[index].id);
        let object = call.object().map(|object| object.id());
        assert!(object == target, "calls' targets: call {number} on {target:?} runs on {object:?}");
        number
    }

    pub(super) fn may_hear(&self, peer: &Peer, number: usize) -> bool {
        let sent = &self.calls[number];
        let is_relevant = |view: &View| view.relevance >= Relevance::Either;
        match (&sent.route, sent.object) {
            (Route::Multicast, Some(index)) => {
                sent.skipped != Some(peer.id)
                    && until(&peer.views[index], sent.tick).last().is_some_and(is_relevant)
            }
            (Route::To(recipients), _) => recipients.contains(&peer.id),
            _ => false,
        }
    }

    pub(super) fn check_call_to_client(&mut self, player: usize, call: &Call) -> usize {
        let number = self.number_of(call);
        let may_hear = self.may_hear(&self.model.peers[player], number);
        // The next tick decides who gets a multicast, and a player can be back by then.
        let is_multicast = matches!(self.calls[number].route, Route::Multicast);
        let may_hear = may_hear && (is_multicast || number >= self.model.peers[player].first_call);
        let kicked_at = self.model.peers[player].kicked_at;
        let is_in_time = kicked_at.is_none() || self.is_in_time(kicked_at);
        let (sent, observer) = (&self.calls[number], &mut self.players[player].observer);
        assert!(may_hear, "calls' targets: call {number} goes astray: {sent:?}");
        let is_live = |index| observer.copies.get(&index).is_some_and(|held| !held.is_frozen);
        // A reliable call has a stand-in, but only for a copy that has had reason not to come.
        let is_excused = |index: usize| {
            let (model, peer) = (&self.model, &self.model.peers[player]);
            let has_left = |member: usize| !has_never_left(&peer.views[member]);
            let then = until(&peer.views[index], sent.tick).last();
            let was_absent = then.is_none_or(|view| view.relevance != Relevance::Relevant);
            sent.reliable && (was_absent || model.ancestry(index).any(has_left))
        };
        let has_copy = sent.object.is_none_or(is_live);
        assert!(
            has_copy || sent.object.is_some_and(is_excused),
            "calls' targets: call {number} finds no copy"
        );
        self.coverage.note_if(!has_copy, Outcome::CallWithoutCopy);
        if sent.object.is_none() && sent.reliable && !sent.immediate && is_in_time {
            for &index in &self.model.live {
                let views = &self.model.peers[player].views[index];
                let is_owed =
                    !until(views, sent.tick).is_empty() && are_relevant(from(views, sent.tick));
                assert!(
                    !is_owed || observer.copies.contains_key(&index),
                    "messages after spawns: message {number} comes before {}",
                    self.model.objects[index].id
                );
            }
        }
        observer.heard.add(number, sent, &self.model);
        self.coverage.note(match sent {
            SentCall { reliable: false, .. } => Outcome::UnreliableToClient,
            SentCall { object: None, .. } => Outcome::MessageToClient,
            _ => Outcome::CallToClient,
        });
        number
    }

    /// A call runs after the state of its tick, unless that is held or the copy is on its way out.
    /// Their order outranks that: a call on a member that ends takes the earlier ones with it.
    pub(super) fn check_state_at_calls(&self, player: usize, calls: &[usize]) {
        let (copies, mut hurried) = (&self.players[player].observer.copies, Vec::new());
        for &number in calls.iter().rev() {
            let Some(index) = self.calls[number].object else {
                self.check_state_at_call(player, number);
                continue;
            };
            let root = self.model.objects[index].root;
            hurried.extend((!copies.contains_key(&index)).then_some(root));
            if !hurried.contains(&root) {
                self.check_state_at_call(player, number);
            }
        }
    }

    fn check_state_at_call(&self, player: usize, number: usize) {
        let SentCall { object, named, tick, .. } = self.calls[number];
        let Some(index) = object.or(named) else { return };
        let (model, copies) = (&self.model, &self.players[player].observer.copies);
        let root = model.objects[index].root;
        if model.settings.holds_writes && model.objects[root].interest.has_been_dormant {
            return;
        }
        for (&member, held) in
            copies.iter().filter(|(member, _)| model.objects[**member].root == root)
        {
            let (object, views) = (&model.objects[member], &model.peers[player].views[member]);
            let seen = held.seen.expect("the copy has been checked");
            let stays = |index: usize| {
                model.objects[index].died.is_none()
                    && are_relevant(from(&model.peers[player].views[index], seen.tick))
            };
            if seen.tick < tick && stays(member) && stays(index) {
                let outcome = match_view(object, until(views, tick), &seen.state, Some(&seen));
                assert!(
                    outcome.is_ok(),
                    "calls after state: call {number} finds {} at {}: {outcome:?}",
                    object.id,
                    seen.tick
                );
            }
        }
    }

    /// `had_handover` says that owners may have changed within the step.
    pub(super) fn check_call_to_server(
        &mut self,
        caller: ConnectionId,
        call: Call,
        had_handover: bool,
    ) {
        let number = self.number_of(&call);
        let sent = &self.calls[number];
        assert!(
            sent.route == Route::From(caller),
            "calls' targets: call {number} comes from {caller}"
        );
        let player =
            self.players.iter().position(|player| player.id == caller).expect("it is open");
        assert!(self.model.peers[player].admitted, "admission: call {number} is taken");
        if let Some(index) = sent.object {
            let object = &self.model.objects[index];
            // The server looks back at most three seconds, and spectating does not count.
            let recent =
                from(&self.model.peers[player].views[index], sent.tick.saturating_sub(100));
            let is_open = object.kind == Kind::Chest
                && recent.iter().any(|view| view.reach >= Relevance::Either);
            let may_call = is_open || had_handover || self.model.owner(index) == Some(caller);
            assert!(
                may_call && object.died.is_none(),
                "calls' targets: call {number} runs on {}",
                object.id
            );
        }
        self.requests.note_arrival(player, number, call);
        self.players[player].observer.said.add(number, sent, &self.model);
        self.coverage.note(match sent {
            SentCall { reliable: false, .. } => Outcome::UnreliableToServer,
            SentCall { object: None, .. } => Outcome::MessageToServer,
            _ => Outcome::CallToServer,
        });
    }

    /// Whether a reliable call must have arrived, now that all has settled.
    fn is_owed(&self, player: usize, sent: &SentCall) -> bool {
        let peer = &self.model.peers[player];
        let is_party = match &sent.route {
            Route::Multicast => sent.skipped != Some(peer.id),
            Route::To(recipients) => recipients.contains(&peer.id),
            Route::From(caller) => *caller == peer.id,
        };
        let Some(index) = sent.object.filter(|_| is_party) else { return is_party };
        let (object, views) = (&self.model.objects[index], &peer.views[index]);
        let before = until(views, sent.tick);
        if let Route::From(_) = sent.route {
            let around = from(views, sent.tick - 1);
            let is_owner =
                around.iter().all(|view| view.facts.owner) && self.model.last_handover < sent.tick;
            // A switch in this frame is in no view yet.
            let is_switched = |member: usize| self.model.objects[member].interest.was_switched_off;
            let has_it = object.kind == Kind::Chest
                && has_never_left(views)
                && views.iter().all(|view| view.reach == view.relevance)
                && !self.model.ancestry(index).any(is_switched);
            return object.died.is_none() && (is_owner || has_it);
        }
        let is_relevant = before.last().is_some_and(|view| view.relevance == Relevance::Relevant);
        sent.route != Route::Multicast || is_relevant
    }

    pub(super) fn check_reliable_calls_came(
        &mut self,
        player: usize,
        is_checked: fn(&Route) -> bool,
    ) {
        let count = self.model.peers[player].calls_at_kick.unwrap_or(self.calls.len());
        for (number, sent) in
            self.calls[..count].iter().enumerate().skip(self.model.peers[player].first_call)
        {
            let is_dropped = matches!(sent.route, Route::From(_))
                && number < self.model.peers[player].first_own_call;
            if sent.reliable && !is_dropped && is_checked(&sent.route) && self.is_owed(player, sent)
            {
                let observer = &self.players[player].observer;
                let has_come =
                    observer.heard.calls.contains(&number) || observer.said.calls.contains(&number);
                assert!(
                    has_come,
                    "reliable calls: call {number} is lost on {}: {sent:?}",
                    self.players[player].id
                );
                self.coverage.note(Outcome::CallOwed);
            }
        }
    }
}
