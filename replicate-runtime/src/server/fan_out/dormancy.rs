//! Dormancy. An object that is not written costs nothing anyway, so all that is left to do is to
//! keep sleeping copies out of range, and to hold writes if the game asks for that.

use super::FanOut;
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::event::Warning;
use crate::server::connection::ConnectionTable;
use crate::server::interest::Relevancy;
use crate::server::tracking::{Subscriptions, Tracked};
use crate::server::world::{BlockChanges, World};

/// Whether the client has acknowledged all of an object as it was when it became dormant.
pub(crate) fn is_asleep(
    tracked: &mut Tracked<'_>,
    index: u32,
    id: ObjectId,
    dormant_since: Option<u64>,
    tick: u64,
) -> bool {
    let (Some(since), view, object) = (dormant_since, &tracked.views[index], id.bit()) else {
        return false;
    };
    if view.announced & object == 0 || view.leaving() & object != 0 {
        return false;
    }
    let is_kept = view.stale | !view.wanted;
    if is_kept & object != 0
        || view.steady & object != 0
            && view.held_ticks.newest(tracked.sent_packets.answered_tick(tick)) >= since
    {
        return true;
    }
    let backlog = tracked.track(index, object).backlog();
    // Nothing is known of a copy that is being brought back from stale, and it has slept.
    let held = backlog.ack_history.newest_held(tick, object).0;
    backlog.created & object != 0 && (held >= since || held == 0)
}

/// Holds back the writes to dormant objects.
#[derive(Default)]
pub(crate) struct Holding {
    /// The objects whose held writes go out in the next tick, each for one connection or for all.
    flushed: Vec<(ObjectId, Option<usize>)>,
    warned_types: Vec<usize>,
}

impl Holding {
    pub fn has_work(&self) -> bool {
        !self.flushed.is_empty()
    }

    pub fn hold_and_flush(
        &mut self,
        world: &mut World,
        relevancy: &Relevancy,
        subscriptions: &Subscriptions,
        connections: &mut ConnectionTable,
    ) {
        self.flushed.sort_unstable();
        for place in 0..world.changes().len() {
            let (index, changes) = world.changes()[place];
            for slot in ones(changes.changed_for_any() & !changes.despawned) {
                let id = world.block(index).id(index, slot);
                if relevancy.object(world.root_of(id)).is_dormant()
                    && self.flushed.binary_search(&(id, None)).is_err()
                {
                    self.hold(id, &changes, world, relevancy, subscriptions, connections);
                }
            }
        }
        for (id, only) in self.flushed.drain(..) {
            for (connection, view) in subscriptions.of(id.block(), id.bit()) {
                let mut tracked = connections[connection].tracked();
                let behind = tracked.views[view].wanted & !tracked.views[view].steady & id.bit();
                if behind != 0 && only.is_none_or(|only| only == connection) {
                    tracked.track(view, behind).end_hold(behind);
                }
            }
        }
    }

    fn hold(
        &mut self,
        id: ObjectId,
        changes: &BlockChanges,
        world: &mut World,
        relevancy: &Relevancy,
        subscriptions: &Subscriptions,
        connections: &mut ConnectionTable,
    ) {
        let mut is_held = false;
        for (connection, view) in subscriptions.of(id.block(), id.bit()) {
            let replay = connections[connection].replay_in_force;
            let mut tracked = connections[connection].tracked();
            let had = &tracked.views[view];
            let changed = changes.changed_for(had.relations, replay) & id.bit();
            let was_dormant = relevancy
                .dormant_since(connection, world.root_of(id))
                .is_some_and(|since| since < world.tick());
            if was_dormant && had.wanted & had.announced & !had.stale & changed != 0 {
                let view = tracked.track(view, id.bit());
                view.hold(id.bit());
                is_held |= view.backlog().held & id.bit() != 0;
            }
        }
        let object_type = world.type_of(id);
        if is_held && !self.warned_types.contains(&object_type) {
            self.warned_types.push(object_type);
            let type_name = world.table(object_type).descriptor.name();
            world.events.warn(Warning::DormantWrite { object: id, type_name });
        }
    }
}

impl FanOut {
    /// Lets the held writes to an object and its subobjects go out: to `only` the connection with
    /// that index, or else to all.
    pub fn release_held(&mut self, world: &World, id: ObjectId, only: Option<usize>) {
        if let Some(holding) = &mut self.holding {
            holding.flushed.extend(world.with_descendants(id).into_iter().map(|id| (id, only)));
        }
    }
}
