//! Carries each tick's news from the world to the views that it concerns.

mod access;
mod decisions;
mod lives;
mod remains;

use std::collections::VecDeque;
use std::time::Duration;

use self::access::switch_replay;
use self::remains::Remains;
use super::dormancy::Holding;
use super::roster::Roster;
use super::seats::Seats;
use crate::ObjectId;
use crate::choose::Watchers;
use crate::diff::{Audience, World};
use crate::prefetch::prefetch;
use crate::relevancy::{Decision, Relevancy};

pub(super) struct Spreader {
    pub watchers: Watchers,
    pub seats: Seats,
    remains: VecDeque<Remains>,
    /// When the oldest of them last waited for bandwidth, which is no fault of a client's.
    excused_at: Duration,
    decisions: Vec<Decision>,
    /// The objects whose changes of this tick any connection is likely to be sent, by block.
    pub common: Vec<(usize, u64)>,
    /// Set if writes to dormant objects wait for a flush.
    pub holding: Option<Holding>,
}

impl Spreader {
    pub fn new(hold_dormant_writes: bool) -> Self {
        Self {
            watchers: Watchers::default(),
            seats: Seats::default(),
            remains: VecDeque::new(),
            excused_at: Duration::ZERO,
            decisions: Vec::new(),
            common: Vec::new(),
            holding: hold_dormant_writes.then(Holding::default),
        }
    }

    pub fn has_work(&self) -> bool {
        self.seats.has_work() || self.holding.as_ref().is_some_and(Holding::has_work)
    }

    pub fn spread(
        &mut self,
        now: Duration,
        world: &mut World,
        relevancy: &mut Relevancy,
        roster: &mut Roster,
    ) {
        while let Some((id, before)) = world.pop_access_edit() {
            let after = world.blocks[id.block()].details[id.slot()].access.clone();
            if before.owner != after.owner {
                for owner in [before.owner, after.owner].into_iter().flatten() {
                    relevancy.reconsider(owner.index(), id);
                }
            }
            self.spread_access(id, [&before, &after], world, roster);
        }
        for connection in roster.iter_mut() {
            if connection.replay != connection.replay_in_force {
                switch_replay(connection, world);
            }
            if connection.is_due_to_join() {
                connection.joined = true;
                relevancy.join(connection.id.index());
            }
        }

        let has_copy = |connection: usize, id: ObjectId| {
            let view = self.watchers.view(id.block(), connection);
            view.is_some_and(|view| roster[connection].views[view].announced & id.bit() != 0)
        };
        relevancy.decide(now, world, has_copy, &mut self.decisions);
        for place in 0..self.decisions.len() {
            if let Some([_, next, _, soon, _, later]) = self.decisions[place..].first_chunk() {
                self.watchers.prefetch_members(later.block, soon.block);
                if let Some(view) = self.watchers.view(next.block, next.connection) {
                    prefetch(&roster[next.connection].views[view]);
                }
            }
            let decision = self.decisions[place];
            self.carry_out(decision, world, relevancy, &mut roster[decision.connection]);
        }
        self.decisions.shrink_to(4096.max(2 * self.decisions.len()));
        self.decisions.clear();

        if let Some(holding) = &mut self.holding {
            holding.hold_and_flush(world, relevancy, &self.watchers, roster);
        }
        self.common.clear();
        for (place, &(block, ref news)) in (0..).zip(&world.news) {
            if let Some([.., soon, _, _, _, later]) =
                world.news[place as usize..].first_chunk::<9>()
            {
                self.watchers.prefetch(later.0, soon.0, soon.1.changed_for_any());
            }
            let tell = |connection: usize, view| roster[connection].views.inbox.push((view, place));
            let watched = self.watchers.announce(block, news.changed_for_any(), tell);
            let common =
                watched & news.changed[Audience::default().index()] & !(news.kin | news.despawned);
            self.common.extend((common != 0).then_some((block, common)));
            if news.spawned != 0 && news.spawned & world.blocks[block].lives != 0 {
                self.witness(block, news.spawned, &mut world.blocks[block], roster);
            }
            let objects = news.despawned;
            if objects != 0 {
                for (connection, view) in self.watchers.of(block, objects) {
                    roster[connection].tracked().track(view, objects).despawned(objects);
                }
                self.remains.push_back(Remains { block, objects, tick: world.tick, time: now });
            }
        }
    }
}

/// The connections that have a copy of an object, or may yet be sent one.
pub(super) fn holders(
    watchers: &Watchers,
    id: ObjectId,
    roster: &Roster,
) -> impl Iterator<Item = usize> {
    watchers.of(id.block(), id.bit()).filter_map(move |(connection, view)| {
        let view = &roster[connection].views[view];
        let births = || view.backlog.as_ref().map_or(0, |backlog| backlog.births);
        (view.interest() & id.bit() != 0 || births() & id.bit() != 0).then_some(connection)
    })
}
