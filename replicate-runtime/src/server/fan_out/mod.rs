//! Carries each tick's news from the world to the views that it concerns.

mod access;
mod decisions;
mod departures;
mod dormancy;
mod lives;
mod parked;
mod tombstones;

use std::collections::VecDeque;
use std::time::Duration;

pub(super) use parked::ParkedCopies;

use self::access::switch_replay;
use self::departures::Departures;
use self::dormancy::Holding;
use self::tombstones::Remains;
use super::connection::{Connection, ConnectionTable};
use super::interest::{Decision, Relevancy};
use super::tracking::Subscriptions;
use super::world::{Audience, World};
use crate::base::id::ObjectId;
use crate::base::prefetch::in_stages;
use crate::schema::Schema;

pub(super) struct FanOut {
    pub subscriptions: Subscriptions,
    pub parked_copies: ParkedCopies,
    pub departures: Departures,
    remains: VecDeque<Remains>,
    /// When the oldest of them was last held up, as by bandwidth, which is no fault of a client's.
    excused_at: Duration,
    decisions: Vec<Decision>,
    /// The connection, block and index of each view whose backlog has just ended.
    retired: Vec<(usize, usize, u32)>,
    /// The objects whose changes of this tick any connection is likely to be sent, by block.
    pub common: Vec<(usize, u64)>,
    /// Set if writes to dormant objects wait for a flush.
    holding: Option<Holding>,
}

impl FanOut {
    pub fn new(schema: &Schema, hold_dormant_writes: bool) -> Self {
        Self {
            subscriptions: Subscriptions::default(),
            parked_copies: ParkedCopies::default(),
            departures: Departures::new(schema),
            remains: VecDeque::new(),
            excused_at: Duration::ZERO,
            decisions: Vec::new(),
            retired: Vec::new(),
            common: Vec::new(),
            holding: hold_dormant_writes.then(Holding::default),
        }
    }

    pub fn has_work(&self) -> bool {
        self.parked_copies.has_work() || self.holding.as_ref().is_some_and(Holding::has_work)
    }

    pub fn spread(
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
            self.spread_access(id, [&before, &after], world, connections);
        }
        for connection in connections.iter_mut() {
            if connection.apply_replay() {
                switch_replay(connection, world);
            }
            if connection.join_if_due() {
                relevancy.join(connection.id.index());
            }
        }

        let has_copy = |connection: usize, id: ObjectId| {
            let view = self.subscriptions.view(id.block(), connection);
            view.is_some_and(|view| connections[connection].views[view].announced & id.bit() != 0)
        };
        relevancy.decide(now, world, has_copy, &mut self.decisions);
        let decisions = std::mem::take(&mut self.decisions);
        in_stages(&decisions, Subscriptions::PREFETCH_STAGES + 2, |stage, &decision| {
            let Decision { connection: index, block, objects, .. } = decision;
            match stage {
                0..Subscriptions::PREFETCH_STAGES => {
                    self.subscriptions.prefetch(stage, block, index);
                    connections[index].views.prefetch_spares(stage);
                }
                Subscriptions::PREFETCH_STAGES => {
                    connections[index].views.prefetch_view(self.subscriptions.view(block, index));
                    world.prefetch_shadow(block, objects.trailing_zeros() as usize);
                }
                _ => self.carry_out(decision, world, relevancy, &mut connections[index]),
            }
        });
        self.decisions = decisions;
        self.decisions.shrink_to(4096.max(2 * self.decisions.len()));
        self.decisions.clear();

        if let Some(holding) = &mut self.holding {
            holding.hold_and_flush(world, relevancy, &self.subscriptions, connections);
        }
        self.common.clear();
        self.subscriptions.announce(world, |block, connection, view| {
            connections[connection].views.inbox.add(block, view);
        });
        for place in 0..world.changes().len() {
            let (block, news) = world.changes()[place];
            let changed = news.changed[Audience::default().index()];
            let common =
                self.subscriptions.watched(block) & changed & !(news.in_family | news.despawned);
            self.common.extend((common != 0).then_some((block, common)));
            if news.spawned != 0 && news.spawned & world.block(block).lives() != 0 {
                self.witness(block, news.spawned, world, connections);
            }
            let objects = news.despawned;
            if objects != 0 {
                for (connection, view) in self.subscriptions.of(block, objects) {
                    connections[connection].tracked().track(view, objects).despawned(objects);
                }
                self.remains.push_back(Remains { block, objects, tick: world.tick(), time: now });
            }
        }
    }

    /// Takes over a connection's views whose backlogs have ended in this tick.
    #[inline]
    pub fn collect_retired(&mut self, Connection { id, views, .. }: &mut Connection) {
        while let Some(view) = views.retired.pop() {
            self.retired.push((id.index(), views[view].block, view));
        }
    }

    /// Tells the lists of subscribers of those.
    pub fn refresh_subscribers(&mut self, connections: &mut ConnectionTable) {
        in_stages(
            &self.retired,
            Subscriptions::PREFETCH_STAGES + 1,
            |stage, &(connection, block, view)| match stage {
                0..Subscriptions::PREFETCH_STAGES => {
                    self.subscriptions.prefetch(stage, block, connection)
                }
                _ => {
                    self.subscriptions.refresh(connection, view, &mut connections[connection].views)
                }
            },
        );
        self.retired.shrink_to(4096.max(2 * self.retired.len()));
        self.retired.clear();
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
        let births = || view.backlog.as_ref().map_or(0, |backlog| backlog.births);
        (view.interest() & id.bit() != 0 || births() & id.bit() != 0).then_some(connection)
    })
}
