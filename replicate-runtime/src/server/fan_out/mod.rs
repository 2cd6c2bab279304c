//! Carries each tick's outcome from the world to the views that it concerns.
//!
//! [`FanOut`] owns the subscriptions of every block, and the despawned objects whose copies have yet
//! to end. `Server::tick` calls it between the diff and packing, and `teardown` when an object ends.
//!
//! It promises that every view has heard of the tick's spawns, despawns, changes of permissions and
//! decisions of relevancy before anything is packed, and that no slot is freed while a copy is left.

mod access;
mod decisions;
mod departures;
mod dormancy;
mod lives;
mod parked;
mod syncs;
mod tombstones;

use std::collections::VecDeque;
use std::time::Duration;

pub(super) use parked::ParkedCopies;

use self::access::{renew_audiences, switch_watched};
use self::departures::Departures;
use self::dormancy::Holding;
use self::tombstones::Tombstones;
use super::connection::{Connection, ConnectionTable};
use super::interest::{Decision, Relevancy};
use super::tracking::Subscriptions;
use super::world::World;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::prefetch::{in_stages, prefetch};
use crate::schema::Schema;

pub(super) struct FanOut {
    pub subscriptions: Subscriptions,
    pub parked_copies: ParkedCopies,
    pub departures: Departures,
    tombstones: VecDeque<Tombstones>,
    /// When the oldest of them was last held up, as by bandwidth, which is no fault of a client's.
    held_up_at: Duration,
    /// What relevancy has decided in the last tick.
    pub decisions: Vec<Decision>,
    /// Set if writes to dormant objects wait for a flush.
    holding: Option<Holding>,
    /// The connections that are in a sync.
    syncing: Vec<ConnectionId>,
}

impl FanOut {
    pub fn new(schema: &Schema, hold_dormant_writes: bool) -> Self {
        Self {
            subscriptions: Subscriptions::default(),
            parked_copies: ParkedCopies::default(),
            departures: Departures::new(schema),
            tombstones: VecDeque::new(),
            held_up_at: Duration::ZERO,
            decisions: Vec::new(),
            holding: hold_dormant_writes.then(Holding::default),
            syncing: Vec::new(),
        }
    }

    pub fn has_work(&self) -> bool {
        self.parked_copies.has_work() || self.holding.as_ref().is_some_and(Holding::has_work)
    }

    pub fn update_views(
        &mut self,
        now: Duration,
        world: &mut World,
        relevancy: &mut Relevancy,
        connections: &mut ConnectionTable,
    ) {
        self.departures.start_tick(now);
        while let Some((id, before)) = world.pop_access_edit() {
            let after = world.access(id).clone();
            if before.owner != after.owner {
                for owner in [before.owner, after.owner].into_iter().flatten() {
                    relevancy.reconsider(owner.index(), id);
                }
            }
            if before.team != after.team {
                relevancy.note_new_team(world, id);
            }
            self.apply_access_edit(id, [&before, &after], world, relevancy, connections);
        }
        while let Some(index) = relevancy.pop_with_new_audiences() {
            renew_audiences(&mut connections[index], world, relevancy);
        }
        for connection in connections.iter_mut() {
            if connection.is_due_to_join() {
                connection.joined = true;
                relevancy.join(connection.id.index());
                self.start_sync(connection);
            }
        }
        while let Some(spectator) = relevancy.pop_switched() {
            if connections[spectator].joined {
                switch_watched(spectator, world, relevancy, connections);
            }
        }

        let has_copy = |connection: usize, id: ObjectId| {
            let view = self.subscriptions.view(id.block(), connection);
            view.is_some_and(|view| connections[connection].views[view].announced & id.bit() != 0)
        };
        self.decisions.clear();
        relevancy.decide(now, world, has_copy, &mut self.decisions);
        let decisions = std::mem::take(&mut self.decisions);
        in_stages(&decisions, 4, |stage, &decision| match stage {
            0 | 1 => self.subscriptions.prefetch(stage, decision.block),
            2 => {
                let view = self.subscriptions.view(decision.block, decision.connection);
                view.into_iter()
                    .for_each(|view| prefetch(&connections[decision.connection].views[view]));
            }
            _ => self.carry_out(decision, world, relevancy, &mut connections[decision.connection]),
        });
        self.decisions = decisions;
        self.decisions.shrink_to(4096.max(2 * self.decisions.len()));

        if let Some(holding) = &mut self.holding {
            holding.hold_and_flush(world, relevancy, &self.subscriptions, connections);
        }
        self.fill_inboxes(world, connections);
        for place in 0..world.changes().len() {
            let (block, changes) = world.changes()[place];
            if changes.spawned != 0 && changes.spawned & world.block(block).lives != 0 {
                self.note_new_lives(block, changes.spawned, world, connections);
            }
            let objects = changes.despawned;
            if objects != 0 {
                let torn_off = world.block(block).torn_off;
                for (connection, view) in self.subscriptions.of(block, objects) {
                    let mut tracked = connections[connection].tracked();
                    tracked.track(view, objects).despawned(objects, torn_off);
                }
                let (tick, time) = (world.tick(), now);
                self.tombstones.push_back(Tombstones { block, objects, tick, time });
            }
        }
        self.advance_syncs(world, connections);
    }

    /// Lists each changed block for the connections that its changes concern.
    fn fill_inboxes(&self, world: &World, connections: &mut ConnectionTable) {
        let mut place = 0;
        in_stages(world.changes(), 3, |stage, (block, changes)| {
            if stage < 2 {
                return self.subscriptions.prefetch(stage, *block);
            }
            self.subscriptions.of(*block, changes.changed_for_any()).for_each(
                |(connection, view)| {
                    connections[connection].views.inbox.push((view, place));
                },
            );
            place += 1;
        });
    }

    /// Tells the subscriptions of a connection's views whose backlogs have ended in this tick.
    pub fn refresh_subscriptions(&mut self, Connection { id, views, .. }: &mut Connection) {
        while let Some(view) = views.retired.pop() {
            self.subscriptions.refresh(id.index(), view, views);
        }
    }
}

/// The connections that have a copy of an object, or may yet be sent one.
pub(super) fn holders(
    subscriptions: &Subscriptions,
    id: ObjectId,
    connections: &ConnectionTable,
) -> impl Iterator<Item = usize> {
    subscriptions.of(id.block(), id.bit()).filter_map(move |(connection, view)| {
        let view = &connections[connection].views[view];
        let owed_starts = || view.backlog.as_ref().map_or(0, |backlog| backlog.owed_starts);
        (view.interest() & id.bit() != 0 || owed_starts() & id.bit() != 0).then_some(connection)
    })
}
