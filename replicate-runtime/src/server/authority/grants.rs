//! Each tick's messages to the writers: which objects to write, and where the server overrules them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Tenure;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::mask::PropertySet;
use crate::protocol::authority::write_values;
use crate::protocol::wire::Order;
use crate::server::Server;
use crate::server::world::{InitialOnly, World};
use crate::store::Image;

/// One object that a client has been told to write.
///
/// An object gets at most one grant or correction in a tick, and the tick is that message's *stamp*.
pub(super) struct Grant {
    /// The values that the client is known to have written, or is being told.
    pub image: Image,
    pub first_stamp: u64,
    pub last_stamp: u64,
    /// By property, the stamp that a write needs if it is not to undo a correction.
    pub needs: Vec<u64>,
    /// The properties whose correction has not been sent.
    owed: PropertySet,
    pub last_turn: u64,
    pub last_accepted: Duration,
    /// Whether any write under it has been given a time.
    pub is_timed: bool,
}

impl Grant {
    pub fn overrule(&mut self, property: usize) {
        self.owed.insert(property);
        self.needs[property] = u64::MAX;
    }

    /// Overrules the client in whatever the server's game has written.
    pub fn notice_edits(&mut self, world: &mut World, id: ObjectId) {
        if world.is_touched(id) {
            let mut live = world.live(id);
            let changes = live.changes(&self.image, &live.layout.client_written);
            self.image.set(changes).iter().for_each(|&(property, _)| self.overrule(property));
        }
    }
}

/// How far an object has come on its way to a connection that is to write it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Unwanted,
    /// It is relevant, and its spawn has not been sent or an earlier copy has yet to end.
    Coming,
    Announced,
}

impl Server {
    pub(super) fn presence(&self, connection: ConnectionId, id: ObjectId) -> Presence {
        let view = self.fan_out.subscriptions.view(id.block(), connection.index());
        match view.map(|view| &self.connections[connection.index()].views[view]) {
            Some(view) if view.wanted & view.announced & !view.leaving() & id.bit() != 0 => {
                Presence::Announced
            }
            Some(view) if view.wanted & id.bit() != 0 => Presence::Coming,
            _ => Presence::Unwanted,
        }
    }

    /// Whether a connection is known to hold a copy that is not ending.
    pub(super) fn holds_copy(&self, connection: ConnectionId, id: ObjectId) -> bool {
        let view = self.fan_out.subscriptions.view(id.block(), connection.index());
        view.map(|view| &self.connections[connection.index()].views[view]).is_some_and(|view| {
            let created = view.backlog.as_ref().map_or(0, |backlog| backlog.created);
            (view.steady | view.stale | created) & view.wanted & !view.leaving() & id.bit() != 0
        })
    }

    /// Runs before a tick's objects are copied.
    #[inline]
    pub(in crate::server) fn review_tenures(&mut self, now: Duration) {
        self.authority.now = now;
        if !self.authority.objects.is_empty() {
            self.end_late_recalls(now);
            self.follow_owning_objects();
            self.withhold_echoes();
        }
    }

    fn end_late_recalls(&mut self, now: Duration) {
        let late = self.authority.tenures.iter().filter_map(|(&root, tenure)| {
            let recall = tenure.recall.as_ref()?;
            let is_late = now.saturating_sub(recall.since) >= self.authority.handover_timeout;
            is_late.then_some((root, recall.next))
        });
        for (root, next) in late.collect::<Vec<_>>() {
            self.end_tenure(root, next, true);
        }
    }

    fn withhold_echoes(&mut self) {
        for (&root, tenure) in &mut self.authority.tenures {
            for id in members(&self.world, root) {
                self.world.delegate(id, tenure.first_tick);
                if let Some(grant) = tenure.grants.get_mut(&id) {
                    grant.notice_edits(&mut self.world, id);
                }
            }
        }
    }

    /// Runs once a tick's relevancy is decided.
    #[inline]
    pub(in crate::server) fn brief_writers(&mut self) {
        self.authority.is_busy = false;
        if !self.authority.tenures.is_empty() {
            let mut tenures = std::mem::take(&mut self.authority.tenures);
            tenures.iter_mut().for_each(|(&root, tenure)| self.brief(root, tenure));
            self.authority.tenures = tenures;
        }
        if self.authority.elects_master {
            self.announce_master();
        }
    }

    fn brief(&mut self, root: ObjectId, tenure: &mut Tenure) {
        let writer = tenure.writer;
        self.revoke_unseen(writer, root, &mut tenure.grants);
        if self.holds_copy(writer, root) {
            tenure.had_copy = self.authority.now;
        }
        if tenure.recall.is_some() {
            // The state that follows the handover brings the client the server's values.
            self.authority.is_busy = true;
            return;
        }
        for id in members(&self.world, root) {
            let is_granted = tenure.grants.get(&id).is_some_and(|grant| grant.owed.is_empty());
            let presence = self.presence(writer, id);
            if is_granted || presence == Presence::Unwanted {
                continue;
            }
            let follows_root = id == root || tenure.grants.contains_key(&root);
            if presence == Presence::Coming || !follows_root || !self.has_room_for_order(writer) {
                self.authority.is_busy = true;
            } else if let Some(grant) = tenure.grants.get_mut(&id) {
                self.correct(writer, root, id, grant);
            } else {
                tenure.told = tenure.told.filter(|_| id != root);
                tenure.grants.insert(id, self.grant(writer, root, id, tenure.first_tick));
            }
        }
        let transfer = self.transfer_for_clients(root);
        let may_despawn = self.authority.objects[&root].spawner == Some(writer);
        if tenure.grants.contains_key(&root) && tenure.told.replace(transfer) != Some(transfer) {
            let is_claim = std::mem::take(&mut tenure.is_claim);
            self.order(writer, Order::Terms { root, transfer, may_despawn, is_claim });
        }
    }

    /// Ends the grants of the members that have ended or been sealed, or whose copies are ending.
    fn revoke_unseen(
        &mut self,
        writer: ConnectionId,
        root: ObjectId,
        grants: &mut BTreeMap<ObjectId, Grant>,
    ) {
        let is_unseen = |id| {
            !self.contains(id)
                || self.presence(writer, id) != Presence::Announced
                || self.world.initial_only_of(id) == InitialOnly::All
        };
        let unseen: Vec<_> = grants.keys().copied().filter(|&id| is_unseen(id)).collect();
        if unseen.contains(&root) {
            grants.clear();
            return self.order(writer, Order::Revoke { object: root, root });
        }
        for object in unseen {
            grants.remove(&object);
            self.order(writer, Order::Revoke { object, root });
        }
    }

    fn grant(&mut self, to: ConnectionId, root: ObjectId, object: ObjectId, tenure: u64) -> Grant {
        let (mut image, stamp) = (self.world.shadow_image(object), self.world.tick());
        let object_type = self.world.type_of(object) as u64;
        let mut live = self.world.live(object);
        let layout = live.layout;
        image.set(live.changes(&image, &layout.client_written));
        let values = write_values(layout, image.select(&layout.client_written), None);
        let needs = vec![stamp; layout.properties.len()];
        let timing = self.world.timing(object.block(), object.slot());
        let age = (timing.map_or(0.0, |it| it.lag() + it.latency()) * Order::AGE_PER_TICK) as u64;
        self.order(
            to,
            Order::Grant { object, root, object_type, first_tick: tenure, stamp, age, values },
        );
        Grant {
            image,
            first_stamp: stamp,
            last_stamp: stamp,
            needs,
            owed: PropertySet::default(),
            last_turn: 0,
            is_timed: false,
            last_accepted: self.authority.now,
        }
    }

    fn correct(&mut self, to: ConnectionId, root: ObjectId, object: ObjectId, grant: &mut Grant) {
        let (owed, stamp) = (std::mem::take(&mut grant.owed), self.world.tick());
        owed.iter().for_each(|property| grant.needs[property] = stamp);
        grant.last_stamp = stamp;
        let values = write_values(self.world.live(object).layout, grant.image.select(&owed), None);
        self.order(to, Order::Correct { object, root, stamp, values });
    }
}

/// A root and those of its subobjects whose types have `authority`, and whose changes the owner may have.
fn members(world: &World, root: ObjectId) -> impl Iterator<Item = ObjectId> + use<> {
    let mut subobjects = world.descendants(root);
    subobjects.retain(|&id| world.table_of(id).is_ok_and(|t| t.descriptor.transfer().is_some()));
    subobjects.retain(|&id| world.initial_only_of(id) != InitialOnly::All);
    std::iter::once(root).chain(subobjects)
}
