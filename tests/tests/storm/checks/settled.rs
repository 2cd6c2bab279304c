//! Once the faults have stopped: convergence, silence, and nothing left behind.

use std::collections::BTreeSet;
use std::time::Duration;

use replicate_runtime::{ObjectId, Role};

use super::events::began_relevant;
use super::state::match_view;
use crate::coverage::Outcome;
use crate::game::objects::Kind;
use crate::model::relevancy::Relevance;
use crate::model::until;
use crate::run::{Player, Storm};

/// Longer than a keep-alive's interval.
const SILENT_STEPS: u64 = 35;
/// The bytes of a keep-alive, and of its acknowledgement with its record of earlier losses.
const KEEP_ALIVE: usize = 6;
const ACKNOWLEDGEMENT: u64 = 40;

impl Storm<'_> {
    pub fn check_convergence(&mut self) {
        for &index in &self.model.live {
            let object = &self.model.objects[index];
            let (id, pacing) = (object.id, &self.model.objects[object.root].pacing);
            let live = object.kind.on_server(self.sim.server(), id);
            assert!(live == Some(object.live), "convergence: {id} has been written by nobody");
            let is_published = object.versions.last() == Some(&object.live);
            assert!(
                is_published || pacing.paused || pacing.manual,
                "convergence: {id} waits for ever"
            );
            if let (Kind::Cart, Some(1..)) = (object.kind, object.edits) {
                object.check_no_write_is_lost(&object.live);
                self.coverage.note(Outcome::EditsConserved);
            }
        }
        let refused = self.sim.server().refused_writes();
        assert!(refused.malformed + refused.server_property == 0, "authority: {refused:?}");
        for player in 0..self.players.len() {
            self.count_copies(player);
            self.check_pools(player);
            self.check_has_synced(player);
            self.check_settled_levels(player);
            (0..self.model.objects.len()).for_each(|index| self.check_settled_copy(player, index));
            self.check_reliable_calls_came(player, |_| true);
        }
    }

    /// A client that reuses its copies and drops trimmed ones has no more than the server's pool.
    fn check_pools(&self, player: usize) {
        let (Player { id, observer, .. }, objects) = (&self.players[player], &self.model.objects);
        for &kind in Kind::ALL {
            let lives = observer
                .held()
                .filter(|&index| objects[index].pooled && objects[index].kind == kind)
                .count();
            let parked = with_type!(kind, T => self.sim.client(*id).parked::<T>().count());
            let pool = with_type!(kind, T => self.sim.server().pool_stats::<T>());
            assert!(
                lives + parked <= pool.active + pool.parked,
                "lives: {id} has {lives} and {parked} of {pool:?}"
            );
        }
    }

    fn check_settled_copy(&mut self, player: usize, index: usize) {
        let (object, peer) = (&self.model.objects[index], &self.model.peers[player]);
        let (observer, views, id) = (&self.players[player].observer, &peer.views[index], object.id);
        let root = &self.model.objects[object.root];
        if root.pooled && began_relevant(root.born, views) {
            assert!(observer.past.contains_key(&index), "lives: {} never sees {id}", peer.id);
        }
        let held = observer.copies.get(&index);
        let Some(last) = views.last().filter(|_| object.died.is_none()) else {
            assert!(held.is_none(), "convergence: {} keeps {id} after its despawn", peer.id);
            return;
        };
        let relevance = last.relevance;
        let Some(held) = held else {
            let why = self.sim.server().explain(peer.id, id);
            assert!(
                relevance != Relevance::Relevant,
                "convergence: {} lacks {id}: {why:?}",
                peer.id
            );
            return;
        };
        let is_kept = root.kind == Kind::Chest;
        let may_sleep = !is_kept && self.model.is_dormant(peer, index);
        let (is_right, is_behind) = match relevance {
            Relevance::Relevant => (!held.is_frozen, false),
            Relevance::Either => (true, held.is_frozen || may_sleep),
            Relevance::Far => (held.is_frozen || may_sleep, true),
            Relevance::Hidden => (held.is_frozen, true),
            Relevance::Excluded => (false, true),
        };
        assert!(
            is_right,
            "convergence: {} has {id}: {relevance:?}, frozen: {}",
            peer.id, held.is_frozen
        );
        self.coverage.note_if(relevance == Relevance::Far && may_sleep, Outcome::SleptOutOfRange);
        if is_behind {
            return;
        }
        let client = self.sim.client(peer.id);
        let state = object.kind.on_client(client, id);
        let owed_tick = peer.pairs[index].owed_tick.max(held.seen.map_or(0, |seen| seen.tick));
        let owed = until(views, owed_tick);
        let outcome = match_view(object, owed, &state, held.seen.as_ref());
        let (owed_since, has) = (peer.pairs[index].owed_tick, client.tick_of(id));
        assert!(
            outcome.is_ok(),
            "convergence: {} has {id} of {has:?}, and is owed tick {owed_since}: {outcome:?}",
            peer.id
        );
        if owed.len() < views.len() {
            return;
        }
        let role = client.role(id) != Some(Role::Remote);
        assert!(role == last.facts.owner, "convergence: {} has {id} in the wrong role", peer.id);
        let writes = last.facts.writer && matches!(object.kind, Kind::Cart | Kind::Wheel);
        assert!(held.has_authority == writes, "convergence: {} writes {id}: {}", peer.id, !writes);
        for property in
            object.kind.properties().iter().filter(|each| writes && each.is_client_written())
        {
            let agrees = state[property.index()] == object.live[property.index()];
            assert!(agrees, "convergence: {id}.{} differs from its writer's", property.name());
        }
    }

    pub fn check_silence(&mut self) {
        let counts = |storm: &Self| -> Vec<_> {
            let of = |player: &Player| {
                [
                    storm.sim.packets_to(player.id),
                    storm.sim.bytes_from(player.id),
                    player.observer.events,
                ]
            };
            storm.players.iter().map(of).collect()
        };
        // A client that smooths measures the round trip with probes, unless it is told.
        for player in &self.players {
            self.sim.client_mut(player.id).set_round_trip(Duration::from_millis(100)).unwrap();
        }
        self.settle();
        // The last receipts are still on their way, and are repeated.
        (0..4).for_each(|_| _ = self.with_heap_check(Self::step));
        let before = counts(self);
        self.players.iter_mut().for_each(|player| player.packet_log.longest = 0);
        // A buffer can double as the history expires, but not in step after step.
        let growths = (0..SILENT_STEPS).filter(|_| self.with_heap_check(Self::step) > 0).count();
        assert!(
            self.is_traced || growths < 30,
            "memory: the heap grows in {growths} steps at rest"
        );
        for (player, (before, after)) in self.players.iter().zip(before.iter().zip(counts(self))) {
            let [packets, bytes, events] = [0, 1, 2].map(|count| after[count] - before[count]);
            let (id, longest) = (player.id, player.packet_log.longest);
            let is_silent = (1..=2).contains(&packets) && longest <= KEEP_ALIVE && events == 0;
            assert!(
                is_silent,
                "silence: {id} has {packets} packets of up to {longest} bytes, and {events} events"
            );
            assert!(bytes <= 3 * ACKNOWLEDGEMENT, "silence: {id} sends {bytes} bytes");
        }
        // It tells of any packet that either side has refused for a fault that no network causes.
        let outcome = self.sim.settle();
        assert!(outcome == Ok(1), "packets: {outcome:?}");
        self.check_server_tick();
    }

    /// Ends every object. No copy may stay, and every slot must come free.
    pub fn despawn_all(&mut self) {
        while let Some(&first) = self.model.live.first() {
            self.despawn(first);
        }
        for &kind in Kind::ALL {
            with_type!(kind, T => self.sim.server_mut().trim_pool::<T>(0)).unwrap();
        }
        self.settle();
        (0..=self.model.settings.history_ticks).for_each(|_| self.sim.step());
        for player in 0..self.players.len() {
            self.count_copies(player);
            let observer = &self.players[player].observer;
            let left = (observer.copies.len(), observer.parked.len());
            assert!(left == (0, 0), "convergence: live and parked copies are left: {left:?}");
        }
        let announced = self.model.objects.iter().find(|object| object.announced);
        assert!(announced.is_none(), "events: the server has not told of every end");
        Kind::ALL.iter().for_each(|&kind| self.check_slots_are_free(kind));
    }

    /// The server fills its blocks of 64 before it makes another.
    fn check_slots_are_free(&mut self, kind: Kind) {
        let slot_of = |id: ObjectId| id.to_bits() as u32;
        let mut used = BTreeSet::new();
        for object in self.model.objects.iter().filter(|object| object.kind == kind) {
            // A slot is retired with its last generation.
            match object.id.to_bits() >> 32 == u32::MAX.into() {
                true => used.remove(&slot_of(object.id)),
                false => used.insert(slot_of(object.id)),
            };
        }
        let blocks: BTreeSet<_> = used.iter().map(|slot| slot / 64).collect();
        for _ in 0..64 * (blocks.len() + 1) {
            if used.is_empty() {
                return;
            }
            let server = self.sim.server_mut();
            used.remove(&slot_of(with_type!(kind, T => server.spawn(T::default()).unwrap().id())));
        }
        assert!(used.is_empty(), "memory: the slots {used:?} are never freed");
    }
}
