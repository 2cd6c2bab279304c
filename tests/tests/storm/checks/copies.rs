//! A client's copies, and what it draws of them.

use replicate_runtime::Role;
use replicate_runtime::prelude::*;

use super::state::{match_view, require};
use super::{Observer, Snapshot};
use crate::coverage::Outcome;
use crate::game::objects::{Bolt, Cart, FRIEND, GameObject, Kind, Pawn, Racer};
use crate::game::values::place_of;
use crate::model::relevancy::Relevance;
use crate::model::{are_relevant, from, until};
use crate::run::Storm;

impl Storm<'_> {
    pub(super) fn check_copies(&mut self, player: usize) {
        let (connection, model) = (self.players[player].id, &self.model);
        let (client, peer) = (self.sim.client(connection), &model.peers[player]);
        let Observer { copies, past, authorities, .. } = &mut self.players[player].observer;
        let mut updated_roots = Vec::new();
        for (&index, held) in copies.iter_mut() {
            let (object, views) = (&model.objects[index], &peer.views[index]);
            let (id, before) = (object.id, held.seen);
            let tick =
                client.tick_of(id).unwrap_or_else(|| panic!("events: {id} ends without one"));
            let flags = (client.is_frozen(id), client.has_authority(id));
            let told = (held.is_frozen, held.has_authority);
            assert!(flags == told, "events: {id} is frozen and written: {flags:?}, not {told:?}");
            let reported = std::mem::take(&mut held.reported);
            let has_news = reported != 0 || before.is_none_or(|before| before.tick != tick);
            // A value cannot change without its tick, but a few are read all the same.
            let state = match before {
                Some(before) if !has_news && !(model.tick + index as u64).is_multiple_of(16) => {
                    before.state
                }
                _ => object.kind.on_client(client, id),
            };
            if object.kind == Kind::Pawn {
                let has_friend = client.contains(ObjectId::from_bits(state[FRIEND]));
                let had_friend = std::mem::replace(&mut held.has_friend, has_friend);
                if had_friend != has_friend && held.is_known {
                    assert!(
                        reported >> FRIEND & 1 == 1,
                        "references: {id} is not told of its friend"
                    );
                    self.coverage.note(Outcome::ReferenceResolved);
                }
            }
            held.is_known = true;
            if !has_news && before.is_some_and(|before| before.state == state) {
                continue;
            }

            let past = past.get_mut(&index).expect("it has begun");
            assert!(tick >= past.newest, "no rewind: {id} goes from {} to {tick}", past.newest);
            past.newest = tick;
            // A kicked connection's last state is from before the rest of its tick.
            let is_last = peer.kicked_at.is_some();
            let is_live = tick <= model.tick
                && object.died.is_none_or(|died| tick < died || is_last && tick == died);
            assert!(is_live, "one tick: {id} is at {tick}, when it was not live");
            let views = until(views, tick);
            require(
                match_view(object, views, &state, before.as_ref()),
                format_args!("{id} at {tick}"),
            );
            let parent = object.parent.map(|parent| model.objects[parent].id);
            assert!(client.parent_of(id) == parent, "families: {id} is not under {parent:?}");
            let last = views[views.len() - 1];
            let role = (client.role(id) != Some(Role::Remote), client.is_autonomous(id));
            assert!(
                role == (last.facts.owner, last.facts.autonomous),
                "one tick: {id} is {role:?} at {tick}"
            );
            assert!(
                last.facts.writer || !held.has_authority,
                "authority: {id} is written at {tick}"
            );
            for (place, property) in object.kind.properties().iter().enumerate() {
                let Some(before) = &before else { break };
                if state[place] != before.state[place] && reported >> place & 1 == 0 {
                    let has_written = from(views, before.tick).iter().any(|view| view.facts.writer);
                    let is_own = has_written && property.is_client_written();
                    assert!(is_own, "events: {id}.{} changes without one", property.name());
                }
            }
            self.coverage
                .note_if(state != object.versions[last.version], Outcome::WithheldKeptItsValue);
            self.coverage.note(Outcome::CopyChecked);
            let facts = last.facts;
            let is_teammate = facts.sees_as_teammate && !facts.sees_as_owner;
            self.coverage.note_if(is_teammate, Outcome::SeenAsTeammate);
            self.coverage.note_if(facts.sees_as_owner && !facts.owner, Outcome::SeenAsSpectator);
            self.coverage.note_if(last.reach < Relevance::Either, Outcome::LentToSpectator);
            held.seen = Some(Snapshot { tick, state });
            updated_roots.extend(object.parent.is_none().then_some((index, tick)));
        }
        let written = copies.values().filter(|held| held.has_authority).count();
        assert!(written == *authorities, "events: authority outlives a copy");

        for &index in model.live.iter().filter(|&&index| model.objects[index].parent.is_some()) {
            let object = &model.objects[index];
            let root = updated_roots.iter().find(|&&(root, _)| root == object.root);
            // A subobject that returns waits until the client has acknowledged its removal.
            let mut ancestry = model.ancestry(index);
            // One that was added after the server closed the connection has no views.
            let has_stayed = |member: usize| {
                let views = &peer.views[member];
                member == object.root || !views.is_empty() && are_relevant(views)
            };
            if root.is_some_and(|&(_, tick)| object.born <= tick) && ancestry.all(has_stayed) {
                assert!(copies.contains_key(&index), "families: {} lags its root", object.id);
                self.coverage.note(Outcome::FamilyChecked);
            }
        }
    }

    /// Checks that a client has no more copies than its events say.
    pub(super) fn count_copies(&self, player: usize) {
        let (client, observer) =
            (self.sim.client(self.players[player].id), &self.players[player].observer);
        let (mut live, mut parked) = (0, 0);
        for &kind in Kind::ALL {
            live += with_type!(kind, T => client.iter::<T>().count());
            parked += with_type!(kind, T => client.parked::<T>().count());
        }
        let told = (observer.copies.len(), observer.parked.len());
        assert!((live, parked) == told, "events: {live} copies and {parked} parked, not {told:?}");
    }

    /// A copy that has been drawn has samples until it vanishes.
    fn check_drawn(&mut self, player: usize) {
        let client = self.sim.client(self.players[player].id);
        let drawn = &mut self.players[player].observer.drawn;
        client.vanished().for_each(|object| _ = drawn.remove(&object.id()));
        drawn.extend(client.drawn::<Pawn>().map(ObjectId::from));
        drawn.extend(client.drawn::<Cart>().map(ObjectId::from));
        for &id in drawn.iter() {
            let has_sample = client.sample::<Pawn>(id.into()).is_some()
                || client.sample::<Cart>(id.into()).is_some();
            assert!(has_sample, "smoothing: {id} has no sample, and has not vanished");
            assert!(client.is_drawn(id), "smoothing: {id} is hidden, and has not vanished");
            self.coverage.note_if(!client.contains(id), Outcome::DrawnAfterItsEnd);
        }
    }

    /// Samples one smoothed copy, which may show only what the client may have had.
    pub(super) fn check_samples(&mut self, player: usize) {
        let (connection, now) = (self.players[player].id, self.sim.now());
        self.sim.client_mut(connection).begin_frame(now);
        self.check_drawn(player);
        let (client, copies) =
            (self.sim.client(connection), &mut self.players[player].observer.copies);
        let turn = self.model.tick as usize % copies.len().max(1);
        let Some((&index, held)) = copies.iter_mut().nth(turn) else { return };
        let (object, views) = (&self.model.objects[index], &self.model.peers[player].views[index]);
        let id = object.id;
        let Some(tick) = client.render_tick(id) else { return };
        let newest = client.server_tick().expect("it is connected") as f64;
        let last = std::mem::replace(&mut held.render_tick, tick);
        assert!((last..=newest).contains(&tick), "smoothing: {id} is drawn at {tick} after {last}");
        if object.kind == Kind::Bolt {
            let place = client.sample::<Bolt>(id.into()).expect("it has a copy").place;
            assert!(place.iter().all(|axis| axis.is_finite()), "smoothing: {id} is at {place:?}");
            return self.coverage.note_if(client.forecast(id).is_some(), Outcome::Forecast);
        }
        if object.kind == Kind::Racer {
            let is_finite = |racer: Racer| racer.place.iter().all(|it| it.is_finite());
            let sample = client.sample::<Racer>(id.into());
            return assert!(sample.is_none_or(is_finite), "smoothing: {id} is nowhere");
        }
        if object.kind == Kind::Cart {
            let place = client.sample::<Cart>(id.into()).expect("it has a copy").place;
            return assert!(
                place.iter().all(|it| it.is_finite()),
                "smoothing: {id} is at {place:?}"
            );
        }
        let sample = client.sample::<Pawn>(id.into()).expect("it has a copy");
        let (state, defaults) = (sample.state(), Kind::Pawn.defaults());
        let shown = || {
            let relevant = views.iter().filter(|view| view.relevance >= Relevance::Either);
            relevant.map(|view| (view.facts, &object.versions[view.version]))
        };
        let xs = || shown().map(|(_, version)| place_of(version[0])[0]);
        let x = sample.place[0];
        let is_between = xs().any(|each| each <= x + 0.01) && xs().any(|each| each >= x - 0.01);
        assert!(is_between, "smoothing: {id} is drawn at {x}, off its path");
        self.coverage.note_if((x * 4.0).fract() != 0.0, Outcome::SampleBetweenUpdates);
        for (place, property) in Kind::Pawn.properties().iter().enumerate().skip(1) {
            let is_known = state[place] == defaults[place]
                || shown().any(|(facts, version)| {
                    version[place] == state[place] && facts.permit(property, true)
                });
            assert!(
                is_known,
                "withheld values: a sample of {id} has another `{}`",
                property.name()
            );
        }
    }
}
