//! Once the faults have stopped: convergence, silence, and nothing left behind.

use std::collections::BTreeSet;
use std::time::Duration;

use replicate_runtime::{ObjectId, Role};

use super::events::is_witnessed;
use super::explain::explain;
use crate::objects::{Kind, ODOMETER};
use crate::relevancy::Relevance;
use crate::run::{Player, Storm};
use crate::tally::Outcome;

/// Longer than a keep-alive's interval.
const SILENT_STEPS: u64 = 35;
/// The bytes of a keep-alive, and of its acknowledgement with its record of earlier losses.
const KEEP_ALIVE: usize = 6;
const ACKNOWLEDGEMENT: u64 = 40;

impl Storm<'_> {
    pub fn check_convergence(&mut self) {
        for &index in &self.truth.live {
            let object = &self.truth.objects[index];
            let (id, pacing) = (object.id, &self.truth.objects[object.root].pacing);
            let live = object.kind.on_server(self.sim.server(), id);
            check!("convergence", live == Some(object.live), "{id} has been written by nobody");
            let is_published = object.versions.last() == Some(&object.live);
            check!(
                "convergence",
                is_published || pacing.paused || pacing.manual,
                "{id} waits for ever"
            );
            if let (Kind::Cart, Some(edits @ 1..)) = (object.kind, object.edits) {
                let taken = object.live[ODOMETER];
                check!("no lost write", taken == edits, "{id} has {taken} of {edits} edits");
                self.tally.note(Outcome::EditsConserved);
            }
        }
        for player in 0..self.players.len() {
            self.count_copies(player);
            (0..self.truth.objects.len()).for_each(|index| self.check_settled_copy(player, index));
            self.check_reliable_calls_came(player, |_| true);
        }
    }

    fn check_settled_copy(&mut self, player: usize, index: usize) {
        let (object, outlook) = (&self.truth.objects[index], &self.truth.outlooks[player]);
        let (watcher, sights, id) =
            (&self.players[player].watcher, &outlook.sights[index], object.id);
        if object.pooled && is_witnessed(object.born, sights) {
            check!("lives", watcher.past.contains_key(&index), "{} never sees {id}", outlook.id);
        }
        let held = watcher.copies.get(&index);
        let Some(last) = sights.last().filter(|_| object.died.is_none()) else {
            check!("convergence", held.is_none(), "{} keeps {id} after its despawn", outlook.id);
            return;
        };
        let relevance = last.relevance;
        let Some(held) = held else {
            check!("convergence", relevance != Relevance::Sure, "{} lacks {id}", outlook.id);
            return;
        };
        let is_kept = self.truth.objects[object.root].kind == Kind::Chest;
        let may_sleep = !is_kept && self.truth.is_dormant(outlook, index);
        let (is_right, is_behind) = match relevance {
            Relevance::Sure => (!held.is_frozen, false),
            Relevance::Unsure => (true, held.is_frozen || may_sleep),
            Relevance::Far => (held.is_frozen || may_sleep, true),
            Relevance::Veiled => (held.is_frozen, true),
            Relevance::Excluded => (false, true),
        };
        check!(
            "convergence",
            is_right,
            "{} has {id}: {relevance:?}, frozen: {}",
            outlook.id,
            held.is_frozen
        );
        self.tally.note_if(relevance == Relevance::Far && may_sleep, Outcome::SleptOutOfRange);
        if is_behind {
            return;
        }
        let client = self.sim.client(outlook.id);
        let state = object.kind.on_client(client, id);
        let outcome = explain(object, sights, &state, held.seen.as_ref());
        check!("convergence", outcome.is_ok(), "{} has {id} amiss: {outcome:?}", outlook.id);
        let role = client.role(id) != Some(Role::Remote);
        check!(
            "convergence",
            role == last.facts.owner,
            "{} has {id} in the wrong role",
            outlook.id
        );
        let writes = last.facts.writer && matches!(object.kind, Kind::Cart | Kind::Wheel);
        check!(
            "convergence",
            held.has_authority == writes,
            "{} writes {id}: {}",
            outlook.id,
            !writes
        );
        for property in
            object.kind.properties().iter().filter(|each| writes && each.is_client_written())
        {
            let agrees = state[property.index()] == object.live[property.index()];
            check!("convergence", agrees, "{id}.{} differs from its writer's", property.name());
        }
    }

    pub fn check_silence(&mut self) {
        let counts = |storm: &Self| -> Vec<_> {
            let of = |player: &Player| {
                [
                    storm.sim.packets_to(player.id),
                    storm.sim.bytes_from(player.id),
                    player.watcher.events,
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
        (0..4).for_each(|_| _ = self.metered(Self::step));
        let before = counts(self);
        self.players.iter_mut().for_each(|player| player.meter.longest = 0);
        // A buffer can double as the history expires, but not in step after step.
        let growths = (0..SILENT_STEPS).filter(|_| self.metered(Self::step) > 0).count();
        check!(
            "memory",
            self.is_traced || growths < 30,
            "the heap grows in {growths} steps at rest"
        );
        for (player, (before, after)) in self.players.iter().zip(before.iter().zip(counts(self))) {
            let [packets, bytes, events] = [0, 1, 2].map(|count| after[count] - before[count]);
            let (id, longest) = (player.id, player.meter.longest);
            let is_silent = (1..=2).contains(&packets) && longest <= KEEP_ALIVE && events == 0;
            check!(
                "silence",
                is_silent,
                "{id} has {packets} packets of up to {longest} bytes, and {events} events"
            );
            check!("silence", bytes <= 3 * ACKNOWLEDGEMENT, "{id} sends {bytes} bytes");
        }
        // It tells of any packet that either side has refused for a fault that no network causes.
        let outcome = self.sim.settle();
        check!("packets", outcome == Ok(1), "{outcome:?}");
        self.check_server_tick();
    }

    /// Ends every object. No copy may stay, and every slot must come free.
    pub fn clear_up(&mut self) {
        while let Some(&first) = self.truth.live.first() {
            self.despawn(first);
        }
        for &kind in Kind::ALL {
            with_type!(kind, T => self.sim.server_mut().trim_pool::<T>(0)).unwrap();
        }
        self.settle();
        (0..=self.truth.settings.history_ticks).for_each(|_| self.sim.step());
        for player in 0..self.players.len() {
            self.count_copies(player);
            let watcher = &self.players[player].watcher;
            let left = (watcher.copies.len(), watcher.parked.len());
            check!("convergence", left == (0, 0), "live and parked copies are left: {left:?}");
        }
        let announced = self.truth.objects.iter().find(|object| object.announced);
        check!("events", announced.is_none(), "the server has not told of every end");
        Kind::ALL.iter().for_each(|&kind| self.check_slots_are_free(kind));
    }

    /// The server fills its blocks of 64 before it makes another.
    fn check_slots_are_free(&mut self, kind: Kind) {
        let slot_of = |id: ObjectId| id.to_bits() as u32;
        let mut used = BTreeSet::new();
        for object in self.truth.objects.iter().filter(|object| object.kind == kind) {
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
        check!("memory", used.is_empty(), "the slots {used:?} are never freed");
    }
}
