//! Starts, ends and freezes copies as relevancy decides.

use super::FanOut;
use super::dormancy::is_asleep;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::mask::assign;
use crate::server::connection::{Connection, ConnectionTable};
use crate::server::interest::{Answer, Decision, Relevancy};
use crate::server::tracking::Tracked;
use crate::server::world::World;

impl FanOut {
    #[inline]
    pub(super) fn carry_out(
        &mut self,
        decision: Decision,
        world: &World,
        relevancy: &Relevancy,
        connection: &mut Connection,
    ) {
        let Decision { connection: index, block: block_index, objects, answer, own_answer } =
            decision;
        let block = world.block(block_index);
        if answer == Answer::Relevant {
            let view = self.subscriptions.watch(block_index, objects, index, &mut connection.views);
            let (had, is_borrowed) = (&mut connection.views[view], own_answer != answer);
            if is_borrowed {
                for id in block.ids(block_index, objects & had.within_reach() & had.announced) {
                    let is_far = own_answer == Answer::Far;
                    self.departures.note((connection.id, id), block.object_type(), is_far);
                }
            }
            assign(&mut had.borrowed, objects, is_borrowed);
            let relations = relevancy.relations(world, index, block_index, objects & !had.wanted);
            return connection.tracked().want(view, objects, relations);
        }
        let Some(view) = self.subscriptions.view(block_index, index) else {
            return;
        };
        let (caller, mut tracked) = (connection.id, connection.tracked());
        let had = &tracked.views[view];
        let (objects, departing) = (objects & had.interest(), had.within_reach() & had.announced);
        let (mut freezing, mut sleeping) = (0, 0);
        for id in block.ids(block_index, objects) {
            if departing & id.bit() != 0 {
                self.departures.note((caller, id), block.object_type(), own_answer == Answer::Far);
            }
            if let Some(pool_slot) = world.pool_slot_of(id) {
                self.parked_copies
                    .add_holders((block.object_type(), pool_slot), std::iter::once(index));
            }
            let root = world.root_of(id);
            let descriptor = world.table(world.type_of(root)).descriptor;
            if descriptor.is_kept_when_irrelevant() && answer != Answer::Excluded {
                freezing |= id.bit();
            } else if answer == Answer::Far
                && let Some(since) = relevancy.dormant_since(index, root)
                && self.family_is_asleep(&mut tracked, caller, root, since, world)
            {
                sleeping |= id.bit();
            }
        }
        let had = &mut tracked.views[view];
        let ending = objects & !freezing & !(sleeping & had.announced);
        freezing &= had.wanted | !had.announced;
        had.wanted &= !objects;
        for (objects, freeze) in [(ending, false), (freezing, true)] {
            if objects != 0 {
                tracked.track(view, objects).dismiss(objects, freeze);
            }
        }
    }

    /// The first member that is asked about settles it for the others, through the root.
    fn family_is_asleep(
        &mut self,
        tracked: &mut Tracked<'_>,
        caller: ConnectionId,
        root: ObjectId,
        since: u64,
        world: &World,
    ) -> bool {
        let connection = caller.index();
        let Some(root_view) = self.subscriptions.view(root.block(), connection) else {
            return false;
        };
        let is_settled = tracked.views[root_view].wanted & root.bit() == 0;
        let mut sleeps = |id: ObjectId| match self.subscriptions.view(id.block(), connection) {
            Some(view) if id == root || tracked.views[view].wanted & id.bit() != 0 => {
                is_asleep(tracked, view, id, Some(since), world.tick())
            }
            _ => true,
        };
        let asleep = match is_settled {
            true => sleeps(root),
            false => world.with_descendants(root).into_iter().all(sleeps),
        };
        let had = &tracked.views[root_view];
        if !is_settled && had.announced & !had.borrowed & root.bit() != 0 {
            self.departures.note((caller, root), world.type_of(root), true);
        }
        tracked.views[root_view].wanted &= !root.bit();
        if !asleep {
            tracked.track(root_view, root.bit()).dismiss(root.bit(), false);
        }
        asleep
    }

    /// Ends the copies of an object in the next tick, even if it is relevant again by then.
    pub fn dismiss_everywhere(
        &mut self,
        id: ObjectId,
        world: &World,
        connections: &mut ConnectionTable,
    ) {
        for (connection, view) in self.subscriptions.of(id.block(), id.bit()) {
            let (caller, mut tracked) =
                (connections[connection].id, connections[connection].tracked());
            if tracked.views[view].within_reach() & tracked.views[view].announced & id.bit() != 0 {
                self.departures.note((caller, id), world.type_of(id), false);
            }
            tracked.views[view].wanted &= !id.bit();
            tracked.track(view, id.bit()).dismiss(id.bit(), false);
        }
    }

    /// Has each connection for which an object is relevant get it, though it ends before `tick`.
    pub fn announce_everywhere(&self, id: ObjectId, tick: u64, connections: &mut ConnectionTable) {
        for (connection, view) in self.subscriptions.of(id.block(), id.bit()) {
            let view = &mut connections[connection].views[view];
            if view.wanted & !view.announced & id.bit() != 0 {
                view.ensure_announced(tick, id.bit());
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
        connections: &mut ConnectionTable,
    ) {
        if relevancy.stays_relevant_to_all(id) {
            return;
        }
        for (connection, view) in self.subscriptions.of(id.block(), id.bit()) {
            let view = &mut connections[connection].views[view];
            if view.wanted & id.bit() != 0
                && relevancy.preview(world, connection, id, true).answer != Answer::Relevant
            {
                view.wanted &= !id.bit();
            }
        }
    }
}
