//! Which objects a client predicts, and the reports that give it their state.

use std::collections::{BTreeMap, VecDeque};

use crate::base::id::{ConnectionId, ObjectId};
use crate::base::time::MAX_LEAD;
use crate::event::Warning;
use crate::model::value::{Bound, Capture};
use crate::protocol::wire::{BitWriter, Deed, DeedKind, Report, Snapshot};
use crate::schema::Schema;
use crate::server::connection::{Connection, ConnectionTable};
use crate::server::tracking::Subscriptions;
use crate::server::world::{Audience, World};

/// What one client has been reported, and has yet to acknowledge.
#[derive(Default)]
pub(super) struct Reports {
    /// Oldest first, from the acknowledged one on.
    sent: VecDeque<Snapshot>,
    acked: u64,
    deeds: Vec<Deed>,
    /// The deeds since the last report, each with the object that the client must see to hear of it.
    new_deeds: Vec<(Deed, Option<ObjectId>)>,
    deeds_weight: usize,
}

impl Reports {
    pub fn acknowledge(&mut self, tick: u64) {
        if tick > self.acked && self.sent.back().is_some_and(|newest| tick <= newest.tick) {
            self.acked = tick;
            self.deeds.retain(|deed| deed.tick > tick);
            let new = self.new_deeds.iter().map(|(deed, _)| deed);
            self.deeds_weight = self.deeds.iter().chain(new).map(Deed::weight).sum();
        }
    }

    pub fn has(&self, id: ObjectId) -> bool {
        self.sent.back().is_some_and(|newest| newest.get(id).is_some())
    }

    pub fn has_property(&self, id: ObjectId, property: usize) -> bool {
        let newest = self.sent.back();
        newest.and_then(|newest| newest.properties(newest.get(id)?).nth(property)).is_some()
    }

    /// Whether the next report is to say that `id` was spawned.
    pub fn has_spawned(&self, id: ObjectId) -> bool {
        let is_it =
            |deed: &Deed| matches!(deed.kind, DeedKind::Spawn { object, .. } if object == id);
        self.new_deeds.iter().rev().any(|(deed, _)| is_it(deed))
    }

    /// Returns false if there is no room.
    pub fn add(&mut self, deed: Deed, about: Option<ObjectId>) -> bool {
        let fits = self.deeds_weight + deed.weight() <= Deed::MAX_WEIGHT;
        if fits {
            self.deeds_weight += deed.weight();
            self.new_deeds.push((deed, about));
        }
        fits
    }

    /// Forgets the snapshots of a client that has stopped predicting. One that is still to go out
    /// is dropped, since nothing checks any longer that its values are permitted.
    pub fn stop(&mut self, to: &mut Connection) {
        if !std::mem::take(&mut self.sent).is_empty() {
            to.drop_report();
        }
    }
}

/// Builds the reports of one client after another.
pub(super) struct Reporter {
    /// Where the game has overridden who predicts a root.
    pub choices: BTreeMap<(ConnectionId, ObjectId), bool>,
    /// The types that everyone predicts.
    shared_types: Vec<usize>,
    capture: Capture,
    out: BitWriter,
    has_warned: bool,
}

impl Reporter {
    pub fn new(schema: &Schema) -> Self {
        let is_shared = |&index: &usize| {
            schema.types()[index].descriptor.predict.is_some_and(|key| key.by_everyone)
        };
        Self {
            choices: BTreeMap::new(),
            shared_types: (0..schema.types().len()).filter(is_shared).collect(),
            capture: Capture::exact(schema.vocabulary()),
            out: BitWriter::default(),
            has_warned: false,
        }
    }

    pub fn forget_ended(&mut self, world: &World, connections: &ConnectionTable) {
        self.choices
            .retain(|&(to, root), _| connections.contains(to) && world.block_of(root).is_ok());
    }

    /// Queues a client's report of the tick that has just been published. `report` lacks its deeds.
    pub fn send(
        &mut self,
        reports: &mut Reports,
        mut report: Report,
        to: &mut Connection,
        world: &mut World,
        subscriptions: &Subscriptions,
    ) {
        let (tick, schema) = (world.tick(), world.schema().clone());
        let oldest = reports.acked.max(tick.saturating_sub(schema.ticks(MAX_LEAD)));
        let mut snapshot = Snapshot::default();
        while let Some(old) = reports.sent.pop_front_if(|old| old.tick < oldest) {
            snapshot = old;
        }
        snapshot.restart(tick);
        for id in self.predicted_by(to, world, subscriptions) {
            if !self.capture(id, audience(id, to, subscriptions), world, &mut snapshot)
                && !std::mem::replace(&mut self.has_warned, true)
            {
                world.events.warn(Warning::TooMuchPredicted { object: id });
            }
        }

        for (deed, about) in reports.new_deeds.drain(..) {
            // The tick may have hidden the object since the step.
            let is_visible = |id| match world.block_of(id) {
                Ok(_) => is_served(id, to, subscriptions),
                Err(_) if matches!(deed.kind, DeedKind::Effect { .. }) => true,
                Err(_) => world.has_slot(id) && world.access(id).owner == Some(to.id),
            };
            reports.deeds.extend(about.is_none_or(is_visible).then_some(deed));
        }

        let baseline = reports.sent.front().filter(|oldest| oldest.tick == reports.acked);
        std::mem::swap(&mut report.deeds, &mut reports.deeds);
        self.out.clear();
        report.write(&snapshot, baseline, &schema, &mut self.out);
        reports.deeds = report.deeds;
        let last = reports.sent.back().filter(|_| to.is_sending_report());
        if last.is_some_and(|last| has_withdrawn(last, &snapshot, to, world, subscriptions)) {
            to.drop_report();
        }
        to.channel().inner.push_step(self.out.finish());
        reports.sent.push_back(snapshot);
    }

    /// The objects that a client predicts, in order of id.
    fn predicted_by(
        &self,
        to: &Connection,
        world: &World,
        subscriptions: &Subscriptions,
    ) -> Vec<ObjectId> {
        let own_choices = self.choices.range((to.id, ObjectId::default())..);
        let chosen =
            own_choices.take_while(|((by, _), _)| *by == to.id).map(|(&(_, root), _)| root);
        let blocks = self.shared_types.iter().flat_map(|&index| world.storage(index).blocks());
        let shared = blocks.flat_map(|&index| {
            let (view, block) = (subscriptions.view(index, to.id.index()), world.block(index));
            block.ids(index, view.map_or(0, |view| to.views[view].served() & block.live))
        });
        let mut objects = world.owned_by(to.id);
        // During a handover, the chain of owners can be ahead of what the connection's view knows.
        objects.retain(|&id| {
            world.access(id).owner == Some(to.id) && audience(id, to, subscriptions).is_owner()
        });
        objects.extend(chosen.chain(shared).flat_map(|id| world.with_descendants(id)));
        objects.retain(|&id| {
            let is_refused = self.choices.get(&(to.id, world.root_of(id))) == Some(&false);
            let audience = audience(id, to, subscriptions);
            world.table(world.type_of(id)).descriptor.predict.is_some()
                && is_served(id, to, subscriptions)
                && !is_refused
                // A report must not bring changes that the copy is denied.
                && !world.holds_back_changes(id)
                && !world.initial_only_of(id).applies_to(audience)
        });
        objects.sort_unstable();
        objects.dedup();
        objects
    }

    /// Adds what a client may see of a live object. Returns false if there is no room.
    fn capture(
        &mut self,
        id: ObjectId,
        audience: Audience,
        world: &World,
        snapshot: &mut Snapshot,
    ) -> bool {
        let (block, access) = (world.block(id.block()), world.access(id));
        let table = world.table(block.object_type());
        table.store.capture(block.place(id.slot()), None, &mut self.capture);
        let properties = (0..table.layout.properties.len()).map(|index| {
            let is_unfit = |bound| matches!(bound, Bound::OpaqueLen(_) | Bound::Size(_));
            let is_sent = access.permits(&table.layout, index, audience)
                && !self.capture.overflows_of(index).any(is_unfit);
            is_sent.then(|| self.capture.property(index))
        });
        snapshot.push((id, block.object_type(), access.marks().teleports), properties)
    }
}

fn audience(id: ObjectId, to: &Connection, subscriptions: &Subscriptions) -> Audience {
    let view = to.view_of(id, subscriptions);
    view.map(|view| view.audience(id.slot(), to.replay_in_force)).unwrap_or_default()
}

fn is_served(id: ObjectId, to: &Connection, subscriptions: &Subscriptions) -> bool {
    to.view_of(id, subscriptions).is_some_and(|view| view.served() & id.bit() != 0)
}

/// Whether `old` has a value that is withheld by now. `new` says so for a live object. One that has
/// just ended withholds what its final state does.
fn has_withdrawn(
    old: &Snapshot,
    new: &Snapshot,
    to: &Connection,
    world: &World,
    subscriptions: &Subscriptions,
) -> bool {
    old.entries().iter().any(|entry| {
        let (id, mut sent) = (entry.id, old.properties(entry).map(|it| it.is_some()));
        if let Some(now) = new.get(id) {
            return sent.zip(new.properties(now)).any(|(was_sent, now)| was_sent && now.is_none());
        }
        let is_wanted = to.view_of(id, subscriptions).is_some_and(|it| it.wanted & id.bit() != 0);
        if world.block_of(id).is_ok() || !world.has_slot(id) || !is_wanted {
            return true;
        }
        let (layout, audience) =
            (&world.table(entry.object_type).layout, audience(id, to, subscriptions));
        let permits = |index| world.access(id).permits(layout, index, audience);
        (0..layout.properties.len()).any(|index| sent.next() == Some(true) && !permits(index))
    })
}
