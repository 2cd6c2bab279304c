//! A client's events: each beginning has one end, and nothing happens outside the two.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::{Bound, ClientEvent, DespawnReason, DisconnectReason, Warning};

use super::explain::{explain, explain_any, uphold};
use super::{Held, Past, Seen};
use crate::calls::Way;
use crate::objects::{Hooks, Kind, Sighting, State, Subject};
use crate::relevancy::Relevance;
use crate::run::Storm;
use crate::tally::Outcome;
use crate::truth::{Sight, are_sure, from, until};

impl Storm<'_> {
    /// Drains the events of the client that the simulation knows as `client`. Returns the calls.
    pub fn check_client_events(&mut self, player: usize, client: ConnectionId) -> Vec<usize> {
        let mut calls = Vec::new();
        while let Some(event) = self.sim.client_mut(client).poll_event() {
            self.trace(format_args!("client {}: {event:?}", self.players[player].id));
            let watcher = &mut self.players[player].watcher;
            check!("events", !watcher.has_ended, "{event:?} follows the end of the connection");
            watcher.events += 1;
            match event {
                ClientEvent::Call { call, .. } => {
                    calls.push(self.check_call_to_client(player, &call))
                }
                event => self.check_event(player, client, event),
            }
        }
        let hooks = &self.sim.client(client).context::<Hooks>().unwrap().0;
        check!("events", hooks.is_empty(), "a life's hook has run without its event");
        calls
    }

    fn held(&mut self, player: usize, id: ObjectId) -> &mut Held {
        let held = self.players[player].watcher.copies.get_mut(&self.truth.find(id));
        held.unwrap_or_else(|| panic!("events: {id} has one without a copy"))
    }

    fn sighting(&mut self, client: ConnectionId, id: ObjectId) -> Sighting {
        let hooks = &mut self.sim.client_mut(client).context_mut::<Hooks>().unwrap().0;
        let sighting = hooks.pop_front().filter(|sighting| sighting.id == id);
        sighting.unwrap_or_else(|| panic!("events: {id} has one without its hook"))
    }

    fn check_event(&mut self, player: usize, client: ConnectionId, event: ClientEvent) {
        let watcher = &mut self.players[player].watcher;
        match event {
            ClientEvent::Connected { connection, .. } => {
                check!("events", !watcher.is_connected && connection == client, "{event:?}");
                watcher.is_connected = true;
            }
            ClientEvent::Disconnected { reason, .. } => {
                let is_empty = watcher.copies.is_empty() && watcher.parked.is_empty();
                check!("events", is_empty, "copies outlive their connection");
                watcher.has_ended = true;
                self.check_reason(&reason);
                if self.has_had_last_words(player, client) {
                    self.check_reliable_calls_came(player, |way| !matches!(way, Way::From(_)));
                    self.tally.note(Outcome::KickedGracefully);
                }
            }
            ClientEvent::Spawned { object, .. } => {
                let index = self.truth.find(object.id());
                watcher.unacquired = self.truth.objects[index].pooled.then_some(index);
                self.check_beginning(player, index);
            }
            ClientEvent::Acquired { object, .. } => {
                let sighting = self.sighting(client, object.id());
                self.check_life(player, &sighting);
            }
            ClientEvent::Changed { object, fields, .. } => {
                let held = self.held(player, object.id());
                fields.iter().for_each(|property| held.reported |= 1 << property.index());
            }
            ClientEvent::Released { object, reason, .. } => {
                watcher.parked.push(object.id());
                let Sighting { state, .. } = self.sighting(client, object.id());
                self.check_end(player, client, object.id(), reason, &state);
            }
            ClientEvent::Despawned { object, reason, value, .. } => {
                let known = &self.truth.objects[self.truth.find(object.id())];
                if known.pooled {
                    let place = watcher.parked.iter().position(|&life| life == known.id);
                    let is_dropped =
                        matches!(reason, DespawnReason::Trimmed | DespawnReason::Disconnected);
                    check!(
                        "events",
                        is_dropped && place.is_some(),
                        "{} is dropped as {reason:?}",
                        known.id
                    );
                    watcher.parked.swap_remove(place.unwrap_or_default());
                    return self
                        .tally
                        .note_if(reason == DespawnReason::Trimmed, Outcome::CopyTrimmed);
                }
                let state = with_type!(known.kind, T => value.get::<T>().unwrap().state());
                self.check_end(player, client, object.id(), reason, &state);
            }
            ClientEvent::InterestExit { object, .. } => self.check_freeze(player, object.id()),
            ClientEvent::InterestEnter { object, .. } => {
                let was_frozen = std::mem::take(&mut self.held(player, object.id()).is_frozen);
                check!("events", was_frozen, "{} thaws, and was not frozen", object.id());
                self.tally.note(Outcome::Thawed);
            }
            ClientEvent::AuthorityGained { object, .. } => {
                let had =
                    std::mem::replace(&mut self.held(player, object.id()).has_authority, true);
                check!("events", !had, "authority over {} is gained twice", object.id());
                self.players[player].watcher.authorities += 1;
            }
            ClientEvent::AuthorityLost { object, .. } => {
                // It can follow the end of the copy.
                let held = watcher.copies.get_mut(&self.truth.find(object.id()));
                held.into_iter().for_each(|held| held.has_authority = false);
                check!(
                    "events",
                    watcher.authorities > 0,
                    "authority over {} is lost twice",
                    object.id()
                );
                watcher.authorities -= 1;
            }
            ClientEvent::Corrected { .. } => self.tally.note(Outcome::WriteCorrected),
            ClientEvent::AuthorityRefused { .. } => self.tally.note(Outcome::ClaimRefused),
            ClientEvent::KeyRefused { key, .. } => {
                check!("keys", key == 3, "key {key} is refused");
                self.tally.note(Outcome::KeyRefused);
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
    fn has_had_last_words(&self, player: usize, client: ConnectionId) -> bool {
        self.is_in_time(self.truth.outlooks[player].kicked_at)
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
            DisconnectReason::TimedOut => self.truth.settings.timeout.as_secs() == 3,
            _ => false,
        };
        check!("connections", is_expected, "one has ended: {reason}");
        self.tally.note_if(*reason == DisconnectReason::TimedOut, Outcome::TimedOut);
    }

    fn check_beginning(&mut self, player: usize, index: usize) {
        let (watcher, object) = (&mut self.players[player].watcher, &self.truth.objects[index]);
        let fresh = Past { newest: 0, is_destroyed: false };
        let (id, past) = (object.id, watcher.past.entry(index).or_insert(fresh));
        check!("no rewind", !past.is_destroyed, "{id} is back after its despawn");
        let has_parent = object.parent.is_none_or(|parent| watcher.copies.contains_key(&parent));
        check!("families", has_parent, "{id} comes before its parent");
        check!(
            "events",
            watcher.copies.insert(index, Held::default()).is_none(),
            "{id} begins twice"
        );
    }

    fn check_life(&mut self, player: usize, &Sighting { id, tick, state, last_life }: &Sighting) {
        let (index, watcher) = (self.truth.find(id), &mut self.players[player].watcher);
        if watcher.unacquired.take() != Some(index) {
            let place = watcher.parked.iter().position(|&life| life == last_life);
            check!("lives", place.is_some(), "{id} begins in the copy of {last_life}, not parked");
            watcher.parked.swap_remove(place.unwrap_or_default());
            check!("lives", self.truth.find(last_life) <= index, "{id} comes after {last_life}");
            self.check_beginning(player, index);
            self.tally.note(Outcome::CopyReused);
        }
        let (object, sights) =
            (&self.truth.objects[index], &self.truth.outlooks[player].sights[index]);
        uphold(
            explain(object, until(sights, tick), &state, None),
            format_args!("the start of {id} at {tick}"),
        );
        let watcher = &mut self.players[player].watcher;
        let past = watcher.past.get_mut(&index).expect("it has begun");
        // A connection's last state has each life as it is then.
        if past.newest == 0
            && is_witnessed(object.born, sights)
            && self.truth.outlooks[player].kicked_at.is_none()
        {
            check!("lives", tick == object.born, "{id} starts at {tick}, not at {}", object.born);
            self.tally.note_if(tick + 10 < self.truth.tick, Outcome::LifeArrivedLate);
        }
        check!("no rewind", tick >= past.newest || past.newest == 0, "{id} starts again at {tick}");
        past.newest = tick;
        self.tally.note(Outcome::LifeBegan);
        self.tally.note_if(object.died == Some(object.born), Outcome::BriefLifeSeen);
        self.held(player, id).seen = Some(Seen { tick, state });
    }

    fn check_freeze(&mut self, player: usize, id: ObjectId) {
        let held = self.held(player, id);
        let (was_frozen, since) =
            (std::mem::replace(&mut held.is_frozen, true), held.seen.map_or(0, |seen| seen.tick));
        let index = self.truth.find(id);
        let is_kept = self.truth.objects[self.truth.objects[index].root].kind == Kind::Chest;
        check!("events", is_kept && !was_frozen, "{id} freezes; it is kept: {is_kept}");
        let sights = from(&self.truth.outlooks[player].sights[index], since);
        check!("relevancy", !are_sure(sights), "{id} freezes, and has been relevant since {since}");
        self.tally.note(Outcome::Froze);
    }

    fn check_end(
        &mut self,
        player: usize,
        client: ConnectionId,
        id: ObjectId,
        reason: DespawnReason,
        state: &State,
    ) {
        let is_complete = self.has_had_last_words(player, client);
        let (before, index) = (self.held(player, id).seen, self.truth.find(id));
        let (watcher, object) = (&mut self.players[player].watcher, &self.truth.objects[index]);
        watcher.copies.remove(&index);
        let orphan = watcher.held().find(|&held| self.truth.objects[held].parent == Some(index));
        check!("families", orphan.is_none(), "{id} ends before its subobjects");
        let sights = &self.truth.outlooks[player].sights[index];
        let explain = |fits: &dyn Fn(usize) -> bool| {
            explain_any(object, sights, state, before.as_ref(), fits)
        };
        let then_left = |last: usize| !are_sure(&sights[last..]);
        let (explained, outcome) = match reason {
            DespawnReason::Destroyed => {
                let died =
                    object.died.unwrap_or_else(|| panic!("lifetime: {id} ends while it is live"));
                watcher.past.entry(index).and_modify(|past| past.is_destroyed = true);
                let is_final =
                    |last: usize| sights.get(last + 1).is_none_or(|next| next.since > died);
                (explain(&|last| is_final(last) || then_left(last)), Outcome::EndedWithFinalState)
            }
            DespawnReason::Irrelevant => (explain(&then_left), Outcome::EndedAsIrrelevant),
            _ => {
                let is_last = |last: usize| last + 1 == sights.len();
                let is_owed = is_complete && are_sure(&sights[sights.len() - 1..]);
                (explain(&|last| is_last(last) || !is_owed), Outcome::EndedByDisconnect)
            }
        };
        uphold(explained, format_args!("the end of {id} as {reason:?}"));
        self.tally.note(outcome);
    }
}

/// Whether a life began while it was relevant, so that it is owed with its starting state.
pub fn is_witnessed(born: u64, sights: &[Sight]) -> bool {
    sights.first().is_some_and(|first| first.since == born && first.relevance == Relevance::Sure)
}
