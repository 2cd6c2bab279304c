//! Carries each tick's news from the world to the views that it concerns.

use std::collections::VecDeque;
use std::time::Duration;

use super::connection::Connection;
use super::dormancy::{Holding, is_asleep};
use super::roster::Roster;
use super::seats::{SeatId, Seats};
use crate::choose::{Tracked, View, Watchers};
use crate::diff::{Access, Audience, World};
use crate::mask::{assign, ones};
use crate::prefetch::prefetch;
use crate::relevancy::{Answer, Decision, Relevancy};
use crate::{ConnectionId, ObjectId};

/// Despawned objects, which keep their slots and final state until every copy is gone.
struct Remains {
    block: usize,
    objects: u64,
    tick: u64,
    time: Duration,
}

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
                self.watchers.prefetch_seats(later.block, soon.block);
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
                self.witness(block, news.spawned & world.blocks[block].lives, world, roster);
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

    #[inline]
    fn carry_out(
        &mut self,
        decision: Decision,
        world: &World,
        relevancy: &Relevancy,
        connection: &mut Connection,
    ) {
        let Decision { connection: index, block: block_index, objects, answer } = decision;
        let block = &world.blocks[block_index];
        if answer == Answer::Relevant {
            let view = self.watchers.watch(block_index, objects, index, &mut connection.views);
            let owned = block.owned_by(objects, connection.id);
            return connection.tracked().want(view, objects, owned);
        }
        let Some(view) = self.watchers.view(block_index, index) else {
            return;
        };
        let mut tracked = connection.tracked();
        for slot in ones(objects & tracked.views[view].interest()) {
            let id = block.id(block_index, slot);
            if let Some(seat) = world.seat_of(id) {
                self.seats.add_holders((block.object_type, seat), std::iter::once(index));
            }
            let root = world.root_of(id);
            let descriptor = world.shelves[world.blocks[root.block()].object_type].table.descriptor;
            let freeze = descriptor.is_kept_when_irrelevant() && answer != Answer::Excluded;
            let sleeps = answer == Answer::Far
                && !freeze
                && relevancy.dormant_since(index, root).is_some_and(|since| {
                    self.family_is_asleep(&mut tracked, index, root, since, world)
                });
            let (object, had) = (1 << slot, &mut tracked.views[view]);
            let is_dismissed = if freeze { had.wanted & object != 0 } else { !sleeps };
            had.wanted &= !object;
            if is_dismissed || had.announced & object == 0 {
                tracked.track(view, object).dismiss(object, freeze);
            }
        }
    }

    /// The first member that is asked about settles it for the others, through the root.
    fn family_is_asleep(
        &self,
        tracked: &mut Tracked<'_>,
        connection: usize,
        root: ObjectId,
        since: u64,
        world: &World,
    ) -> bool {
        let Some(root_view) = self.watchers.view(root.block(), connection) else {
            return false;
        };
        let is_settled = tracked.views[root_view].wanted & root.bit() == 0;
        let mut sleeps = |id: ObjectId| match self.watchers.view(id.block(), connection) {
            Some(view) if id == root || tracked.views[view].wanted & id.bit() != 0 => {
                is_asleep(tracked, view, id, Some(since), world.tick)
            }
            _ => true,
        };
        let asleep =
            sleeps(root) && (is_settled || world.descendants(root).into_iter().all(sleeps));
        tracked.views[root_view].wanted &= !root.bit();
        if !asleep {
            tracked.track(root_view, root.bit()).dismiss(root.bit(), false);
        }
        asleep
    }

    /// Notes the connections that will park the copy of a life which has just ended.
    pub fn note_parking(&mut self, life: ObjectId, seat: SeatId, roster: &Roster) {
        self.seats.add_holders(seat, holders(&self.watchers, life, roster));
    }

    /// Ends the copies of an object in the next tick, even if it is relevant again by then.
    pub fn dismiss_everywhere(&self, id: ObjectId, roster: &mut Roster) {
        for (connection, view) in self.watchers.of(id.block(), id.bit()) {
            let mut tracked = roster[connection].tracked();
            tracked.views[view].wanted &= !id.bit();
            tracked.track(view, id.bit()).dismiss(id.bit(), false);
        }
    }

    /// Has each connection see a life that ends before its first tick, if it is relevant now.
    pub fn witness_brief_life(
        &mut self,
        id: ObjectId,
        world: &World,
        relevancy: &Relevancy,
        roster: &mut Roster,
    ) {
        for connection in roster.iter_mut().filter(|connection| connection.joined) {
            let (index, answer) = (connection.id.index(), Answer::Relevant);
            if relevancy.preview(world, index, id, false).answer == answer {
                let decision =
                    Decision { connection: index, block: id.block(), objects: id.bit(), answer };
                self.carry_out(decision, world, relevancy, connection);
            }
        }
    }

    /// Notes which connections the new lives of a block are relevant to.
    fn witness(&self, index: usize, lives: u64, world: &World, roster: &mut Roster) {
        let block = &world.blocks[index];
        let remembered = ones(lives).filter(|&slot| block.details[slot].birth.is_some());
        let remembered = remembered.fold(0, |set, slot| set | 1 << slot);
        for (connection, view) in self.watchers.of(index, lives) {
            let view = &mut roster[connection].views[view];
            if let Some(backlog) = &mut view.backlog {
                backlog.witnessed |= lives & view.wanted;
                backlog.births |= remembered & view.wanted;
            }
        }
    }

    /// Keeps the final state of an object that is being despawned from the connections for which
    /// it has stopped being relevant since the last tick.
    pub fn guard_final_state(
        &self,
        id: ObjectId,
        world: &World,
        relevancy: &Relevancy,
        roster: &mut Roster,
    ) {
        if relevancy.stays_universal(id) {
            return;
        }
        for (connection, view) in self.watchers.of(id.block(), id.bit()) {
            let view = &mut roster[connection].views[view];
            if view.wanted & id.bit() != 0
                && relevancy.preview(world, connection, id, true).answer != Answer::Relevant
            {
                view.wanted &= !id.bit();
            }
        }
    }

    fn spread_access(
        &self,
        id: ObjectId,
        [before, after]: [&Access; 2],
        world: &mut World,
        roster: &mut Roster,
    ) {
        let same_to_others = before.is_same_to_others(after);
        for (connection, view) in self.watchers.of(id.block(), id.bit()) {
            let connection = &mut roster[connection];
            let (replay, viewer) = (connection.replay_in_force, Some(connection.id));
            let audience = |access: &Access| Audience { owner: access.owner == viewer, replay };
            let (old, new) = (audience(before), audience(after));
            if old.owner || new.owner || !same_to_others {
                assign(&mut connection.views[view].owned, id.bit(), new.owner);
                reconsider(
                    connection.tracked(),
                    view,
                    id.slot(),
                    [(before, old), (after, new)],
                    world,
                );
            }
        }
    }

    /// Frees the slots of despawned objects, and returns a connection that has held one up for
    /// too long.
    ///
    /// Slots rest for the length of the history first. Which id a new object gets then seldom
    /// depends on how fast any client acknowledges, and so tells other clients nothing.
    pub fn bury(
        &mut self,
        now: Duration,
        history_ticks: u64,
        patience: Duration,
        world: &mut World,
        roster: &Roster,
    ) -> Option<ConnectionId> {
        while let Some(remains) =
            self.remains.front().filter(|remains| remains.tick + history_ticks <= world.tick)
        {
            let holder =
                self.watchers.of(remains.block, remains.objects).find(|&(connection, view)| {
                    roster[connection].views[view].interest() & remains.objects != 0
                });
            if let Some((connection, view)) = holder {
                if roster[connection].is_owed_room(view, remains.objects, remains.tick) {
                    self.excused_at = now;
                }
                return (now.saturating_sub(remains.time.max(self.excused_at)) >= patience)
                    .then_some(roster[connection].id);
            }
            world.release(remains.block, remains.objects);
            self.remains.pop_front();
        }
        None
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

fn switch_replay(connection: &mut Connection, world: &mut World) {
    let replay = connection.replay;
    connection.replay_in_force = replay;
    for index in connection.views.indices() {
        let View { block, owned, .. } = connection.views[index];
        for slot in ones(connection.views[index].interest()) {
            let access = world.blocks[block].details[slot].access.clone();
            let audience = |replay| Audience { owner: owned >> slot & 1 == 1, replay };
            let change = [(&access, audience(!replay)), (&access, audience(replay))];
            reconsider(connection.tracked(), index, slot, change, world);
        }
    }
}

/// Has a view send an object afresh, if what it may see of it or its role is not as it was.
fn reconsider(
    mut tracked: Tracked<'_>,
    index: u32,
    slot: usize,
    [old, new]: [(&Access, Audience); 2],
    world: &mut World,
) {
    let (view, object) = (&tracked.views[index], 1 << slot);
    if view.interest() & object == 0 {
        return;
    }
    let block = &world.blocks[view.block];
    let shelf = &mut world.shelves[block.object_type];
    let role = |(access, audience): (&Access, Audience)| {
        (audience.owner, access.is_autonomous(audience), access.tenure(audience))
    };
    let mut differs = role(old) != role(new);
    differs |= shelf.table.layout.is_smoothed && old.0.marks() != new.0.marks();
    for (place, &property) in shelf.table.layout.conditional.iter().enumerate() {
        let [was, is] = [old, new]
            .map(|(access, audience)| access.permits(&shelf.table.layout, property, audience));
        differs |= was != is;
        if is && !was {
            shelf.stamps.set_permitted(block.place(slot), place, world.tick);
        }
    }
    if differs {
        tracked.track(index, object).access_changed(world.tick, object);
    }
}
