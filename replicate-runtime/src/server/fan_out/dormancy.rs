//! Dormancy. An object that is not written costs nothing anyway, so all that is left to do is to
//! keep sleeping copies out of range, and to hold writes if the game asks for that.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::mask::ones;
use crate::event::Warning;
use crate::model::declare::Dormancy;
use crate::server::Server;
use crate::server::connection::ConnectionTable;
use crate::server::interest::Relevancy;
use crate::server::tracking::{Subscriptions, Tracked};
use crate::server::world::{Audience, BlockChanges, World};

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
        || view.steady & object != 0 && tracked.flight.answered_tick(tick) >= since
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
            let (index, news) = world.changes()[place];
            for slot in ones(news.changed_for_any() & !news.despawned) {
                let id = world.block(index).id(index, slot);
                if relevancy.object(world.root_of(id)).is_dormant()
                    && self.flushed.binary_search(&(id, None)).is_err()
                {
                    self.hold(id, &news, world, relevancy, subscriptions, connections);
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
        news: &BlockChanges,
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
            let audience = Audience { owner: had.owned & id.bit() != 0, replay };
            let changed = news.changed[audience.index()] & id.bit();
            let was_dormant = relevancy
                .dormant_since(connection, world.root_of(id))
                .is_some_and(|since| since < world.tick());
            if was_dormant && had.wanted & had.announced & !had.stale & changed != 0 {
                let view = tracked.track(view, id.bit());
                view.hold(id.bit());
                is_held |= view.backlog().held() & id.bit() != 0;
            }
        }
        let object_type = world.type_of(id);
        if is_held && !self.warned_types.contains(&object_type) {
            self.warned_types.push(object_type);
            let type_name = world.table(object_type).descriptor.name();
            world.warn(Warning::DormantWrite { object: id, type_name });
        }
    }
}

impl Server {
    /// Overrides the dormancy of an object's type. A change to `DormantPartial` starts with it
    /// dormant for no connection. Writes that were held go out.
    pub fn set_dormancy(
        &mut self,
        object: impl Into<ObjectId>,
        dormancy: Dormancy,
    ) -> Result<(), Error> {
        let object = object.into();
        if self.has_just_ended(object) {
            return Ok(());
        }
        let id = self.only_root(object)?;
        if self.relevancy.object(id).dormancy == dormancy {
            return Ok(());
        }
        let was_dormant = self.relevancy.object(id).is_dormant();
        self.relevancy.set_dormancy(id, dormancy, self.world.tick() + 1);
        if was_dormant {
            self.release_held(id, None);
        }
        if was_dormant && dormancy != Dormancy::DormantAll {
            for id in self.world.with_descendants(id) {
                for (connection, _) in self.fan_out.subscriptions.of(id.block(), id.bit()) {
                    self.relevancy.reconsider(connection, id);
                }
            }
        }
        // The last change before it sleeps must not wait for a turn, and then be held.
        self.world.skip_wait(id);
        Ok(())
    }

    /// An object's dormancy.
    pub fn dormancy(&self, object: impl Into<ObjectId>) -> Option<Dormancy> {
        Some(self.relevancy.object(self.root(object).ok()?).dormancy)
    }

    /// Makes an object that is `DormantPartial` dormant or awake for one connection.
    ///
    /// # Errors
    ///
    /// [`Error::NotPartlyDormant`] for any other object.
    pub fn set_dormant_for(
        &mut self,
        object: impl Into<ObjectId>,
        connection: ConnectionId,
        dormant: bool,
    ) -> Result<(), Error> {
        let id = object.into();
        if self.has_just_ended(id) || self.has_just_closed(connection) {
            return Ok(());
        }
        let index = self.connections.get(connection)?.id.index();
        if self.relevancy.object(self.only_root(id)?).dormancy != Dormancy::DormantPartial {
            return Err(Error::NotPartlyDormant(id));
        }
        if dormant {
            if self.relevancy.sleep_for(index, id, self.world.tick() + 1) {
                self.world.skip_wait(id);
            }
        } else if self.relevancy.wake_for(index, id) {
            self.release_held(id, Some(index));
            for subobject in self.world.descendants(id) {
                self.relevancy.reconsider(index, subobject);
            }
        }
        Ok(())
    }

    /// Sends a dormant object's changes in the next tick, those written after this call included,
    /// and leaves it dormant. Only a server that
    /// [holds such writes](crate::ServerConfig::hold_dormant_writes) needs it.
    pub fn flush_dormancy(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let object = object.into();
        if self.has_just_ended(object) {
            return Ok(());
        }
        let id = self.root(object)?;
        if self.relevancy.object(id).is_dormant() {
            self.world.skip_wait(id);
            self.release_held(id, None);
        }
        Ok(())
    }

    fn release_held(&mut self, id: ObjectId, only: Option<usize>) {
        if let Some(holding) = &mut self.fan_out.holding {
            holding.flushed.extend(self.world.with_descendants(id).map(|id| (id, only)));
        }
    }
}
