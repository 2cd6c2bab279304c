//! The last state that a client gets, when the game disconnects it.
//!
//! It is one snapshot of all that the client may see and is not known to have. The snapshot is made
//! during `Server::disconnect`, so it goes by the client's ownership and relevancy at that moment,
//! and nothing that the game does afterwards can reach the client.

use std::collections::{BTreeMap, BTreeSet};

use super::{Connection, Multicast};
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::event::DespawnReason;
use crate::protocol::wire::{Coding, Heading};
use crate::server::interest::{Answer, Relevancy};
use crate::server::send::{EncodeKey, Encoder, Snapshot, SnapshotWriter, Start};
use crate::server::tracking::{Subscriptions, View};
use crate::server::world::{Audience, World};

/// Writes one connection's last snapshot, between two ticks.
pub(super) struct LastState<'a> {
    pub world: &'a mut World,
    pub relevancy: &'a mut Relevancy,
    pub subscriptions: &'a Subscriptions,
    pub connection: &'a mut Connection,
}

/// A part of the snapshot between two barriers. At each barrier the client goes through all the
/// calls that it holds, so families share stages to keep the barriers few.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// The lives of a pooled family go in order. Within a life, the copies that end go before those
    /// that stay. A call on an ending copy can make the client run other calls before the barrier,
    /// so the families that have such a call get stages of their own.
    Families { has_last_call: bool, life: usize, stays: bool },
    /// The objects that are in no family.
    Singles,
}

impl Connection {
    /// For a connection that the game is disconnecting: queues the messages that wait, this tick's
    /// `multicasts` and a snapshot of the present state. Returns whether the snapshot ends any copy.
    pub fn queue_last_state(
        &mut self,
        world: &mut World,
        relevancy: &mut Relevancy,
        subscriptions: &Subscriptions,
        multicasts: &[Multicast],
    ) -> bool {
        let mut channel = self.channel.take().unwrap_or_default();
        let mut last = LastState { world, relevancy, subscriptions, connection: self };
        let needed = channel.add_last_multicasts(multicasts, &mut last);
        let has_removals = last.write(&needed);
        channel.release_all(&last);
        self.channel = Some(channel);
        has_removals
    }
}

impl LastState<'_> {
    fn view(&self, id: ObjectId) -> Option<&View> {
        self.connection.view_of(id, self.subscriptions).filter(|_| self.world.has_slot(id))
    }

    fn is_among(&self, id: ObjectId, set: impl Fn(&View) -> u64) -> bool {
        self.view(id).is_some_and(|view| set(view) & id.bit() != 0)
    }

    fn is_live(&self, id: ObjectId) -> bool {
        self.world.block_of(id).is_ok()
    }

    /// Brings up to date what the nodes and spatial keys say of an object.
    pub fn catch_up(&mut self, id: ObjectId) {
        if self.world.has_slot(id)
            && let Some(live) = self.world.lineage(id).find(|&id| self.world.block_of(id).is_ok())
        {
            self.relevancy.catch_up(self.world, live, false, Some(self.connection.id.index()));
        }
    }

    /// Whether the client may have an object's values now. Call [`catch_up`](Self::catch_up) first.
    pub fn is_relevant(&self, id: ObjectId) -> bool {
        if !self.is_live(id) {
            return self.world.has_slot(id)
                && self.world.lineage(id).all(|member| match self.is_live(member) {
                    true => self.is_relevant(member),
                    false => self.is_among(member, |view| view.wanted),
                });
        }
        let (index, has_copy) =
            (self.connection.id.index(), self.is_among(id, |view| view.announced));
        self.relevancy.preview(self.world, index, id, has_copy).answer == Answer::Relevant
    }

    pub fn audience(&self, id: ObjectId) -> Audience {
        // The view's record may be a tick old. The world's is current, and a despawned object keeps it.
        self.relevancy.audience(self.world, self.connection.id.index(), id)
    }

    /// Whether the game has changed what the connection is to objects, since the last tick.
    fn has_new_audiences(&self) -> bool {
        self.relevancy.has_new_audiences(self.connection.id.index())
    }

    /// The objects whose copies may be missing or out of date.
    fn candidates(&mut self) -> Vec<ObjectId> {
        for index in self.connection.views.indices() {
            let view = &self.connection.views[index];
            self.world.sweep_block(view.block, view.interest());
        }
        let (world, views) = (&*self.world, &self.connection.views);
        let is_all_new = self.has_new_audiences();
        let mut in_flight = BTreeMap::<u32, u64>::new();
        for (_, sent) in self.connection.sent_packets().iter().flat_map(|it| it.unresolved()) {
            *in_flight.entry(sent.view).or_default() |= sent.objects;
        }
        let known = views.indices().into_iter().flat_map(|index| {
            let (view, sent) = (&views[index], in_flight.get(&index).copied().unwrap_or(0));
            let changed = if is_all_new { u64::MAX } else { world.block(view.block).pending() };
            let lacking = view.interest() & (!view.steady | sent | changed);
            ones(lacking).map(|slot| world.block(view.block).id(view.block, slot))
        });
        let mut found: Vec<_> = known.collect();
        if self.connection.joined {
            found.extend(world.unpublished());
            found.extend(self.relevancy.reconsidered(world, self.connection.id.index()));
        }
        found
    }

    /// Puts the snapshot in the connection's stream, in place of any that were on their way. It
    /// includes the objects that are `needed` by calls. Returns whether it ends any copy.
    pub fn write(&mut self, needed: &BTreeSet<ObjectId>) -> bool {
        let mut objects = BTreeSet::from_iter(self.candidates());
        let present = needed.iter().filter(|&&id| self.world.has_slot(id));
        objects.extend(present.flat_map(|&id| self.world.lineage(id)));
        // In reverse order, objects that have left a node are cheap to take off its sorted list.
        objects.iter().rev().for_each(|&id| self.catch_up(id));
        let (mut snapshot, mut has_removals) = (SnapshotWriter::new(self.world.tick() + 1), false);
        for stage in self.stages(objects, needed).into_values() {
            snapshot.needs_barrier = true;
            for id in stage {
                if let Some(heading) = self.encode(id, &mut snapshot) {
                    snapshot.add(id, heading, self.world);
                    has_removals |= heading.removal.is_some();
                }
            }
        }
        self.connection.stream.withdraw(|_| true);
        if !snapshot.is_empty() {
            self.connection.stream.push(Snapshot::default(), snapshot.finish());
        }
        has_removals
    }

    fn stages(
        &self,
        mut objects: BTreeSet<ObjectId>,
        needed: &BTreeSet<ObjectId>,
    ) -> BTreeMap<Stage, Vec<ObjectId>> {
        let mut stages = BTreeMap::<_, Vec<_>>::new();
        while let Some(first) = objects.pop_first() {
            let family = self.world.family_of(first);
            if family.is_empty() {
                stages.entry(Stage::Singles).or_default().push(first);
                continue;
            }
            objects.insert(first);
            let members = family.iter().filter(|id| objects.remove(id));
            let members: Vec<_> =
                members.map(|&id| (id, self.world.root_of(id), !self.has_gone(id))).collect();
            let has_last_call = members.iter().any(|(id, _, stays)| !stays && needed.contains(id));
            for (life, members) in members.chunk_by(|a, b| a.1 == b.1).enumerate() {
                for &(id, _, stays) in members {
                    stages
                        .entry(Stage::Families { has_last_call, life, stays })
                        .or_default()
                        .push(id);
                }
            }
        }
        stages
    }

    /// Whether the client's copy of an object, or of a parent of it, is to end.
    fn has_gone(&self, id: ObjectId) -> bool {
        self.world
            .lineage(id)
            .any(|id| self.is_among(id, View::confirmed) && self.removal(id).is_some())
    }

    /// Why the snapshot ends a copy, if it does. A root that is no longer relevant needs no removal,
    /// since the close ends every copy.
    fn removal(&self, id: ObjectId) -> Option<DespawnReason> {
        if !self.is_live(id) {
            let torn_off = self.world.block(id.block()).torn_off;
            return Some(match self.is_among(id, |view| view.wanted & torn_off) {
                true => DespawnReason::TornOff,
                false => DespawnReason::Destroyed,
            });
        }
        let root = self.world.root_of(id);
        (root != id && !self.is_relevant(id) && self.is_relevant(root))
            .then_some(DespawnReason::Irrelevant)
    }

    /// A tick that the client's copy of an object is known to have reached, or 0.
    fn known_tick(&self, id: ObjectId) -> u64 {
        let (tick, object) = (self.world.tick() + 1, id.bit());
        let (Some(view), Some((_, sent_packets))) = (self.view(id), &self.connection.established)
        else {
            return 0;
        };
        let is_access_new = self.world.is_access_edited(id) || self.has_new_audiences();
        match &view.backlog {
            _ if is_access_new || view.stale & object != 0 => 0,
            _ if view.steady & object != 0 => {
                view.held_ticks.newest(sent_packets.answered_tick(tick))
            }
            Some(backlog) if backlog.held & object == 0 => {
                backlog.ack_history.newest_held(tick, object).0
            }
            _ => 0,
        }
    }

    /// Leaves an object's update in `snapshot`, and returns its heading, unless the client needs none.
    fn encode(&mut self, id: ObjectId, snapshot: &mut SnapshotWriter) -> Option<Heading> {
        // A subobject that ended while it was relevant owes its final state, wherever its root is now.
        let owes_final_state =
            !self.is_live(id) && self.is_among(id, |it| it.wanted & it.announced);
        let coding = match owes_final_state || self.is_relevant(id) {
            true => self.encode_values(id, snapshot),
            false if self.is_among(id, |view| view.announced) => None,
            false => return None,
        };
        let (object_type, removal) = (self.world.type_of(id), self.removal(id));
        let coding = coding.or(removal.map(|_| Coding::Notice { object_type }))?;
        Some(Heading { coding, removal })
    }

    fn encode_values(&mut self, id: ObjectId, snapshot: &mut SnapshotWriter) -> Option<Coding> {
        let is_spawn =
            !self.is_among(id, |view| view.confirmed() & (view.served() | !view.leaving()));
        let (audience, since) = (self.audience(id), self.known_tick(id));
        if self.is_live(id) {
            // The sweep of the connection's views has missed an object that is new to it.
            self.world.sweep_block(id.block(), id.bit());
        }
        let (preview, world) = (self.world.preview(id), &*self.world);
        let (object_type, details) =
            (world.type_of(id), world.block(id.block()).details(id.slot()));
        let (layout, access) = (&world.table(object_type).layout, &details.access);
        let (start, coding) = match is_spawn {
            true => (Start::Nothing, Coding::Spawn { object_type }),
            false => (Start::Since(since), Coding::Patch { object_type }),
        };
        let encoder = Encoder::new(EncodeKey { start, audience }, world, id.block());
        let carries = |index| {
            let is_lacking = preview.changed.contains(index)
                || since < details.initial_only_ended_at
                || encoder.lacks(id.slot(), index);
            let is_frozen = access.initial_only.applies_to(audience);
            is_spawn || is_lacking && !is_frozen && access.permits(layout, index, audience)
        };
        // A change of role shows in no property, so an unconfirmed object is always sent.
        let is_behind =
            since == 0 || since < world.tick() && !self.is_among(id, |view| view.steady);
        let has_changes = is_spawn || is_behind || (0..layout.properties.len()).any(carries);
        if has_changes {
            let SnapshotWriter { update, names, .. } = snapshot;
            encoder.write_standalone(
                id.slot(),
                (preview.row, &preview.arrays),
                carries,
                update,
                names,
            );
        }
        self.world.discard_preview(id, preview);
        has_changes.then_some(coding)
    }
}
