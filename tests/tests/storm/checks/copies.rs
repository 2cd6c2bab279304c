//! A client's copies, and what it draws of them.

use replicate_runtime::Role;
use replicate_runtime::prelude::*;

use super::explain::{explain, uphold};
use super::{Seen, Watcher};
use crate::objects::{Bolt, Cart, FRIEND, Kind, Pawn, Subject};
use crate::relevancy::Relevance;
use crate::run::Storm;
use crate::tally::Outcome;
use crate::truth::{are_sure, from, until};
use crate::values::place_of;

impl Storm<'_> {
    pub(super) fn check_copies(&mut self, player: usize) {
        let (connection, truth) = (self.players[player].id, &self.truth);
        let (client, outlook) = (self.sim.client(connection), &truth.outlooks[player]);
        let Watcher { copies, past, authorities, .. } = &mut self.players[player].watcher;
        let mut updated_roots = Vec::new();
        for (&index, held) in copies.iter_mut() {
            let (object, sights) = (&truth.objects[index], &outlook.sights[index]);
            let (id, before) = (object.id, held.seen);
            let tick =
                client.tick_of(id).unwrap_or_else(|| panic!("events: {id} ends without one"));
            let flags = (client.is_frozen(id), client.has_authority(id));
            let told = (held.is_frozen, held.has_authority);
            check!("events", flags == told, "{id} is frozen and written: {flags:?}, not {told:?}");
            let reported = std::mem::take(&mut held.reported);
            let has_news = reported != 0 || before.is_none_or(|before| before.tick != tick);
            // A value cannot change without its tick, but a few are read all the same.
            let state = match before {
                Some(before) if !has_news && !(truth.tick + index as u64).is_multiple_of(16) => {
                    before.state
                }
                _ => object.kind.on_client(client, id),
            };
            if object.kind == Kind::Pawn {
                let has_friend = client.contains(ObjectId::from_bits(state[FRIEND]));
                let had_friend = std::mem::replace(&mut held.has_friend, has_friend);
                if had_friend != has_friend && held.is_known {
                    check!(
                        "references",
                        reported >> FRIEND & 1 == 1,
                        "{id} is not told of its friend"
                    );
                    self.tally.note(Outcome::ReferenceResolved);
                }
            }
            held.is_known = true;
            if !has_news && before.is_some_and(|before| before.state == state) {
                continue;
            }

            let past = past.get_mut(&index).expect("it has begun");
            check!("no rewind", tick >= past.newest, "{id} goes from {} to {tick}", past.newest);
            past.newest = tick;
            // A kicked connection's last state is from before the rest of its tick.
            let is_last = outlook.kicked_at.is_some();
            let is_live = tick <= truth.tick
                && object.died.is_none_or(|died| tick < died || is_last && tick == died);
            check!("one tick", is_live, "{id} is at {tick}, when it was not live");
            let sights = until(sights, tick);
            uphold(
                explain(object, sights, &state, before.as_ref()),
                format_args!("{id} at {tick}"),
            );
            let last = sights[sights.len() - 1];
            let role = (client.role(id) != Some(Role::Remote), client.is_autonomous(id));
            check!(
                "one tick",
                role == (last.facts.owner, last.facts.autonomous),
                "{id} is {role:?} at {tick}"
            );
            check!(
                "authority",
                last.facts.writer || !held.has_authority,
                "{id} is written at {tick}"
            );
            for (place, property) in object.kind.properties().iter().enumerate() {
                let Some(before) = &before else { break };
                if state[place] != before.state[place] && reported >> place & 1 == 0 {
                    let has_written =
                        from(sights, before.tick).iter().any(|sight| sight.facts.writer);
                    let is_own = has_written && property.is_client_written();
                    check!("events", is_own, "{id}.{} changes without one", property.name());
                }
            }
            self.tally
                .note_if(state != object.versions[last.version], Outcome::WithheldKeptItsValue);
            self.tally.note(Outcome::CopyChecked);
            held.seen = Some(Seen { tick, state });
            updated_roots.extend(object.parent.is_none().then_some((index, tick)));
        }
        let written = copies.values().filter(|held| held.has_authority).count();
        check!("events", written == *authorities, "authority outlives a copy");

        for &index in truth.live.iter().filter(|&&index| truth.objects[index].parent.is_some()) {
            let object = &truth.objects[index];
            let root = updated_roots.iter().find(|&&(root, _)| root == object.root);
            // A subobject that returns waits until the client has acknowledged its removal.
            let mut lineage = truth.lineage(index);
            // One that was added after the server closed the connection has no sights.
            let has_stayed = |member: usize| {
                let sights = &outlook.sights[member];
                member == object.root || !sights.is_empty() && are_sure(sights)
            };
            if root.is_some_and(|&(_, tick)| object.born <= tick) && lineage.all(has_stayed) {
                check!("families", copies.contains_key(&index), "{} lags its root", object.id);
                self.tally.note(Outcome::FamilyChecked);
            }
        }
    }

    /// Checks that a client has no more copies than its events say.
    pub(super) fn count_copies(&self, player: usize) {
        let (client, watcher) =
            (self.sim.client(self.players[player].id), &self.players[player].watcher);
        let (mut live, mut parked) = (0, 0);
        for &kind in Kind::ALL {
            live += with_type!(kind, T => client.iter::<T>().count());
            parked += with_type!(kind, T => client.parked::<T>().count());
        }
        let told = (watcher.copies.len(), watcher.parked.len());
        check!("events", (live, parked) == told, "{live} copies and {parked} parked, not {told:?}");
    }

    /// A copy that has been drawn has samples until it vanishes.
    fn check_drawn(&mut self, player: usize) {
        let client = self.sim.client(self.players[player].id);
        let drawn = &mut self.players[player].watcher.drawn;
        client.vanished().for_each(|object| _ = drawn.remove(&object.id()));
        drawn.extend(client.drawn::<Pawn>().map(ObjectId::from));
        drawn.extend(client.drawn::<Cart>().map(ObjectId::from));
        for &id in drawn.iter() {
            let has_sample = client.sample::<Pawn>(id.into()).is_some()
                || client.sample::<Cart>(id.into()).is_some();
            check!("smoothing", has_sample, "{id} has no sample, and has not vanished");
            check!("smoothing", client.is_drawn(id), "{id} is hidden, and has not vanished");
            self.tally.note_if(!client.contains(id), Outcome::DrawnAfterItsEnd);
        }
    }

    /// Samples one smoothed copy, which may show only what the client may have had.
    pub(super) fn check_samples(&mut self, player: usize) {
        let (connection, now) = (self.players[player].id, self.sim.now());
        self.sim.client_mut(connection).begin_frame(now);
        self.check_drawn(player);
        let (client, copies) =
            (self.sim.client(connection), &mut self.players[player].watcher.copies);
        let turn = self.truth.tick as usize % copies.len().max(1);
        let Some((&index, held)) = copies.iter_mut().nth(turn) else { return };
        let (object, sights) =
            (&self.truth.objects[index], &self.truth.outlooks[player].sights[index]);
        let id = object.id;
        let Some(tick) = client.render_tick(id) else { return };
        let newest = client.server_tick().expect("it is connected") as f64;
        let last = std::mem::replace(&mut held.render_tick, tick);
        check!(
            "smoothing",
            (last..=newest).contains(&tick),
            "{id} is drawn at {tick} after {last}"
        );
        if object.kind == Kind::Bolt {
            let place = client.sample::<Bolt>(id.into()).expect("it has a copy").place;
            check!("smoothing", place.iter().all(|axis| axis.is_finite()), "{id} is at {place:?}");
            return self.tally.note_if(client.forecast(id).is_some(), Outcome::Forecast);
        }
        if object.kind == Kind::Cart {
            let place = client.sample::<Cart>(id.into()).expect("it has a copy").place;
            return check!(
                "smoothing",
                place.iter().all(|it| it.is_finite()),
                "{id} is at {place:?}"
            );
        }
        let sample = client.sample::<Pawn>(id.into()).expect("it has a copy");
        let (state, defaults) = (sample.state(), Kind::Pawn.defaults());
        let shown = || {
            let relevant = sights.iter().filter(|sight| sight.relevance >= Relevance::Unsure);
            relevant.map(|sight| (sight.facts, &object.versions[sight.version]))
        };
        let xs = || shown().map(|(_, version)| place_of(version[0])[0]);
        let x = sample.place[0];
        let is_between = xs().any(|each| each <= x + 0.01) && xs().any(|each| each >= x - 0.01);
        check!("smoothing", is_between, "{id} is drawn at {x}, off its path");
        self.tally.note_if((x * 4.0).fract() != 0.0, Outcome::SampleBetweenUpdates);
        for (place, property) in Kind::Pawn.properties().iter().enumerate().skip(1) {
            let is_known = state[place] == defaults[place]
                || shown().any(|(facts, version)| {
                    version[place] == state[place] && facts.permit(property, true)
                });
            check!(
                "withheld values",
                is_known,
                "a sample of {id} has another `{}`",
                property.name()
            );
        }
    }
}
