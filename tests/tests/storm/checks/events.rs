//! A client's events: each beginning has one end, and nothing happens outside the two.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::{Bound, ClientEvent, DespawnReason, DisconnectReason, Warning};

use super::state::{match_any_view, match_view, require};
use super::{CopyHistory, HeldCopy, Snapshot};
use crate::coverage::Outcome;
use crate::game::calls::Route;
use crate::game::objects::{GameObject, HookRun, Hooks, Kind, State};
use crate::model::relevancy::Relevance;
use crate::model::{View, are_relevant, from, until};
use crate::run::Storm;

impl Storm<'_> {
    /// Drains the events of the client that the simulation knows as `client`. Returns the calls.
    pub fn check_client_events(&mut self, player: usize, client: ConnectionId) -> Vec<usize> {
        let mut calls = Vec::new();
        while let Some(event) = self.sim.client_mut(client).poll_event() {
            self.trace(format_args!("client {}: {event:?}", self.players[player].id));
            let observer = &mut self.players[player].observer;
            assert!(!observer.has_ended, "events: {event:?} follows the end of the connection");
            observer.events += 1;
            match event {
                _ if self.check_guess(player, &event) || self.check_level_event(player, &event) => {
                }
                ClientEvent::Call { call, .. } => {
                    let number = self.check_call_to_client(player, &call);
                    self.requests.note_arrival(player, number, call);
                    calls.push(number);
                }
                ClientEvent::Response { response, .. } => {
                    let is_replaced = client != self.players[player].id;
                    let is_closed = !self.sim.client(client).is_connected();
                    self.check_response(&response, is_replaced || is_closed);
                }
                event => self.check_event(player, client, event),
            }
        }
        let hooks = &self.sim.client(client).context::<Hooks>().unwrap().0;
        assert!(hooks.is_empty(), "events: a life's hook has run without its event");
        calls
    }

    fn held(&mut self, player: usize, id: ObjectId) -> &mut HeldCopy {
        let held = self.players[player].observer.copies.get_mut(&self.model.find(id));
        held.unwrap_or_else(|| panic!("events: {id} has one without a copy"))
    }

    fn hook_run(&mut self, client: ConnectionId, id: ObjectId) -> HookRun {
        let hooks = &mut self.sim.client_mut(client).context_mut::<Hooks>().unwrap().0;
        let hook_run = hooks.pop_front().filter(|hook_run| hook_run.id == id);
        hook_run.unwrap_or_else(|| panic!("events: {id} has one without its hook"))
    }

    fn check_event(&mut self, player: usize, client: ConnectionId, event: ClientEvent) {
        let observer = &mut self.players[player].observer;
        match event {
            ClientEvent::Connected { connection, .. } => {
                assert!(!observer.is_connected && connection == client, "events: {event:?}");
                observer.is_connected = true;
            }
            ClientEvent::Admitted => self.check_admission(player),
            ClientEvent::Synced => self.check_sync_on_client(player),
            ClientEvent::Disconnected { reason, .. } => {
                let is_empty = observer.copies.is_empty()
                    && observer.parked.is_empty()
                    && observer.levels.is_empty();
                assert!(is_empty, "events: copies outlive their connection");
                observer.has_ended = true;
                self.check_reason(&reason);
                if self.was_kicked_gracefully(player, client) {
                    self.check_reliable_calls_came(player, |route| {
                        !matches!(route, Route::From(_))
                    });
                    self.coverage.note(Outcome::KickedGracefully);
                }
            }
            ClientEvent::Spawned { object, .. } => {
                let index = self.model.find(object.id());
                observer.unacquired = self.model.objects[index].pooled.then_some(index);
                self.check_beginning(player, index);
            }
            ClientEvent::Acquired { object, .. } => {
                let hook_run = self.hook_run(client, object.id());
                self.check_life(player, &hook_run);
            }
            ClientEvent::Changed { object, fields, .. } => {
                let held = self.held(player, object.id());
                fields.iter().for_each(|property| held.reported |= 1 << property.index());
            }
            ClientEvent::Released { object, reason, .. } => {
                observer.parked.push(object.id());
                let HookRun { state, .. } = self.hook_run(client, object.id());
                self.check_end(player, client, object.id(), reason, &state);
            }
            ClientEvent::Despawned { object, reason, value, .. } => {
                let known = &self.model.objects[self.model.find(object.id())];
                if known.pooled {
                    let place = observer.parked.iter().position(|&life| life == known.id);
                    let is_dropped = matches!(
                        reason,
                        DespawnReason::Trimmed
                            | DespawnReason::Disconnected
                            | DespawnReason::TornOff
                    );
                    assert!(
                        is_dropped && place.is_some(),
                        "events: {} is dropped as {reason:?}",
                        known.id
                    );
                    observer.parked.swap_remove(place.unwrap_or_default());
                    return self
                        .coverage
                        .note_if(reason == DespawnReason::Trimmed, Outcome::CopyTrimmed);
                }
                let state = with_type!(known.kind, T => value.get::<T>().unwrap().state());
                self.check_end(player, client, object.id(), reason, &state);
            }
            ClientEvent::InterestExit { object, .. } => self.check_freeze(player, object.id()),
            ClientEvent::InterestEnter { object, .. } => {
                let was_frozen = std::mem::take(&mut self.held(player, object.id()).is_frozen);
                assert!(was_frozen, "events: {} thaws, and was not frozen", object.id());
                self.coverage.note(Outcome::Thawed);
            }
            ClientEvent::AuthorityGained { object, .. } => {
                let had =
                    std::mem::replace(&mut self.held(player, object.id()).has_authority, true);
                assert!(!had, "events: authority over {} is gained twice", object.id());
                self.players[player].observer.authorities += 1;
            }
            ClientEvent::AuthorityLost { object, .. } => {
                // It can follow the end of the copy.
                let held = observer.copies.get_mut(&self.model.find(object.id()));
                held.into_iter().for_each(|held| held.has_authority = false);
                assert!(
                    observer.authorities > 0,
                    "events: authority over {} is lost twice",
                    object.id()
                );
                observer.authorities -= 1;
            }
            ClientEvent::Corrected { .. } => self.coverage.note(Outcome::WriteCorrected),
            ClientEvent::AuthorityRefused { .. } => self.coverage.note(Outcome::ClaimRefused),
            ClientEvent::KeyRefused { key, .. } => {
                assert!(key == 3, "keys: key {key} is refused");
                self.coverage.note(Outcome::KeyRefused);
            }
            ClientEvent::AuthorityRequested { .. }
            | ClientEvent::SpawnAnswered { .. }
            | ClientEvent::MasterChanged { .. } => {}
            // The only values that the storm's clients may not send.
            ClientEvent::Warning(Warning::OutOfBounds {
                field: "heading",
                bound: Bound::Finite,
                ..
            }) => {}
            event => panic!("events: a client has {event:?}"),
        }
    }

    /// Whether the server has disconnected a client, and had the time to send it all.
    fn was_kicked_gracefully(&self, player: usize, client: ConnectionId) -> bool {
        self.is_in_time(self.model.peers[player].kicked_at)
            && matches!(
                self.sim.client(client).disconnect_reason(),
                Some(DisconnectReason::ClosedByServer(_))
            )
    }

    /// Whether a disconnect has begun, and has not run out of time.
    pub(super) fn is_in_time(&self, since: Option<Duration>) -> bool {
        since.is_some_and(|since| self.sim.now() - since < Duration::from_secs(5))
    }

    /// Only a game or the shortest time-out may end a connection.
    pub(super) fn check_reason(&mut self, reason: &DisconnectReason) {
        let is_expected = match reason {
            DisconnectReason::ClosedByServer(_) | DisconnectReason::ClosedByClient => true,
            DisconnectReason::TimedOut => self.model.settings.timeout.as_secs() == 3,
            // A despawn can take three of the shortest time-outs to cross the slowest links.
            DisconnectReason::Stalled => {
                self.model.settings.timeout.as_secs() == 3 && self.model.settings.has_long_delays
            }
            DisconnectReason::Replaced | DisconnectReason::TransportFailed(_) => {
                self.model.settings.has_grace
            }
            _ => false,
        };
        assert!(is_expected, "connections: one has ended: {reason}");
        self.coverage.note_if(*reason == DisconnectReason::TimedOut, Outcome::TimedOut);
    }

    fn check_beginning(&mut self, player: usize, index: usize) {
        self.check_placed_beginning(player, index);
        let (observer, object) = (&mut self.players[player].observer, &self.model.objects[index]);
        assert!(observer.admitted_at.is_some(), "sync: {} comes before admission", object.id);
        let fresh = CopyHistory { newest: 0, is_destroyed: false };
        let (id, past) = (object.id, observer.past.entry(index).or_insert(fresh));
        assert!(!past.is_destroyed, "no rewind: {id} is back after its despawn");
        let has_parent = object.parent.is_none_or(|parent| observer.copies.contains_key(&parent));
        assert!(has_parent, "families: {id} comes before its parent");
        assert!(
            observer.copies.insert(index, HeldCopy::default()).is_none(),
            "events: {id} begins twice"
        );
    }

    fn check_life(&mut self, player: usize, &HookRun { id, tick, state, last_life }: &HookRun) {
        let (index, observer) = (self.model.find(id), &mut self.players[player].observer);
        if observer.unacquired.take() != Some(index) {
            let place = observer.parked.iter().position(|&life| life == last_life);
            assert!(place.is_some(), "lives: {id} begins in the copy of {last_life}, not parked");
            observer.parked.swap_remove(place.unwrap_or_default());
            assert!(self.model.find(last_life) <= index, "lives: {id} comes after {last_life}");
            self.check_beginning(player, index);
            self.coverage.note(Outcome::CopyReused);
        }
        let (object, views) = (&self.model.objects[index], &self.model.peers[player].views[index]);
        require(
            match_view(object, until(views, tick), &state, None),
            format_args!("the start of {id} at {tick}"),
        );
        let observer = &mut self.players[player].observer;
        let past = observer.past.get_mut(&index).expect("it has begun");
        // A connection's last state has each life as it is then.
        if past.newest == 0
            && began_relevant(object.born, views)
            && self.model.peers[player].kicked_at.is_none()
        {
            assert!(tick == object.born, "lives: {id} starts at {tick}, not at {}", object.born);
            self.coverage.note_if(tick + 10 < self.model.tick, Outcome::LifeArrivedLate);
        }
        assert!(tick >= past.newest || past.newest == 0, "no rewind: {id} starts again at {tick}");
        past.newest = tick;
        self.coverage.note(Outcome::LifeBegan);
        self.coverage.note_if(object.died == Some(object.born), Outcome::BriefLifeSeen);
        self.held(player, id).seen = Some(Snapshot { tick, state });
    }

    fn check_freeze(&mut self, player: usize, id: ObjectId) {
        let held = self.held(player, id);
        let (was_frozen, since) =
            (std::mem::replace(&mut held.is_frozen, true), held.seen.map_or(0, |seen| seen.tick));
        let index = self.model.find(id);
        let is_kept = self.model.objects[self.model.objects[index].root].kind == Kind::Chest;
        assert!(is_kept && !was_frozen, "events: {id} freezes; it is kept: {is_kept}");
        let views = from(&self.model.peers[player].views[index], since);
        assert!(
            !are_relevant(views),
            "relevancy: {id} freezes, and has been relevant since {since}"
        );
        self.coverage.note(Outcome::Froze);
    }

    fn check_end(
        &mut self,
        player: usize,
        client: ConnectionId,
        id: ObjectId,
        reason: DespawnReason,
        state: &State,
    ) {
        let is_complete = self.was_kicked_gracefully(player, client);
        let (before, index) = (self.held(player, id).seen, self.model.find(id));
        let (observer, object) = (&mut self.players[player].observer, &self.model.objects[index]);
        observer.copies.remove(&index);
        let orphan = observer.held().find(|&held| self.model.objects[held].parent == Some(index));
        assert!(orphan.is_none(), "families: {id} ends before its subobjects");
        let views = &self.model.peers[player].views[index];
        let match_view = |fits: &dyn Fn(usize) -> bool| {
            match_any_view(object, views, state, before.as_ref(), fits)
        };
        let then_left = |last: usize| !are_relevant(&views[last..]);
        let (explained, outcome) = match reason {
            DespawnReason::Destroyed | DespawnReason::TornOff => {
                let is_torn_off = reason == DespawnReason::TornOff;
                assert!(object.is_torn_off || !is_torn_off, "lifetime: {id} was not torn off");
                let died =
                    object.died.unwrap_or_else(|| panic!("lifetime: {id} ends while it is live"));
                observer.past.entry(index).and_modify(|past| past.is_destroyed = true);
                let is_final =
                    |last: usize| views.get(last + 1).is_none_or(|next| next.since > died);
                // Only a copy with the final state is torn off, and only one that has left is not.
                let fits = |last| match (is_torn_off, object.is_torn_off) {
                    (true, _) => is_final(last),
                    (false, true) => then_left(last),
                    (false, false) => is_final(last) || then_left(last),
                };
                (
                    match_view(&fits),
                    if is_torn_off { Outcome::EndedTornOff } else { Outcome::EndedWithFinalState },
                )
            }
            DespawnReason::Irrelevant => {
                let peer = &self.model.peers[player];
                let may_end = !peer.pairs[index].must_stay
                    || object.died.is_some()
                    || peer.closed
                    || peer.is_away;
                assert!(may_end, "kept copies: {id} ends, and should sleep or freeze");
                (match_view(&then_left), Outcome::EndedAsIrrelevant)
            }
            _ => {
                let is_last = |last: usize| last + 1 == views.len();
                let is_owed = is_complete && are_relevant(&views[views.len() - 1..]);
                (match_view(&|last| is_last(last) || !is_owed), Outcome::EndedByDisconnect)
            }
        };
        require(explained, format_args!("the end of {id} as {reason:?}"));
        self.coverage.note(outcome);
    }
}

/// Whether a life began while it was relevant, so that it is owed with its starting state.
pub fn began_relevant(born: u64, views: &[View]) -> bool {
    views.first().is_some_and(|first| first.since == born && first.relevance == Relevance::Relevant)
}
