//! How copies begin and end: as subobjects of others, and as lives of pooled ones.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::copies::Copies;
use crate::base::id::ObjectId;
use crate::base::limits::MAX_DEPTH;
use crate::base::pairs::paired_with;
use crate::event::{ClientEvent, DespawnReason, DespawnedValue, EventObject};
use crate::model::declare::Incoming;
use crate::model::handler::{Stage, Trigger};
use crate::model::row::RowId;
use crate::protocol::wire::{PoolNotice, SpawnOrigin};

/// A copy's ties to others.
#[derive(Clone, Copy, Default)]
pub(super) struct Kin {
    origin: SpawnOrigin,
    /// How many parents it has above it, and the slot of the topmost.
    pub depth: u8,
    pub root: Option<u32>,
    /// The newest tick of any subobject under this root.
    pub subobjects_tick: u64,
    /// Whether this life began in a parked copy.
    is_reused: bool,
}

#[derive(Default)]
pub(super) struct Kindred {
    /// Each parent with each of its subobjects.
    children: BTreeSet<(ObjectId, ObjectId)>,
    /// The last life of each parked copy, by type and pool slot.
    parked: HashMap<(usize, u32), EventObject>,
}

impl Copies {
    /// A subobject's last state can come with the removal of a parent that never arrived.
    pub(super) fn can_descend(&self, origin: SpawnOrigin) -> bool {
        let SpawnOrigin::Parent(parent) = origin else {
            return true;
        };
        self.slot(parent).is_ok_and(|parent| usize::from(parent.kin.depth) < MAX_DEPTH)
    }

    /// Gives a slot a copy that has its type's default values.
    pub(super) fn begin_copy(&mut self, index: usize, generation: u32, origin: SpawnOrigin) {
        let mut kin = Kin { origin, ..Kin::default() };
        let (id, object_type) =
            (ObjectId { generation, ..self.slots[index].id }, self.slots[index].object_type);
        self.begin_drawing(id);
        if let SpawnOrigin::Parent(parent) = origin
            && let Ok(above) = self.find(parent)
        {
            let root = self.slots[above].kin.root.unwrap_or(above as u32);
            (kin.depth, kin.root) = (self.slots[above].kin.depth + 1, Some(root));
            self.kindred.children.insert((parent, id));
        }
        let (slot, table) = (&mut self.slots[index], &mut self.tables[object_type]);
        let place = self.places[object_type].take();
        (slot.id, slot.place, slot.destroyed) = (id, Some(place), false);
        table.mirrors.reset(&table.layout, place as usize);
        if let SpawnOrigin::PoolSlot(pool_slot) = origin
            && let Some(last) = self.kindred.parked.remove(&(object_type, pool_slot))
        {
            (slot.tag, kin.is_reused) = (last.tag, true);
            table.store.unpark(pool_slot, place as usize, id);
            self.reset_to_defaults(object_type, place as usize);
        } else {
            table.store.insert_default(place as usize, id);
        }
        self.slots[index].kin = kin;
    }

    /// Overwrites every property, and leaves the `skip` fields. No handler runs.
    fn reset_to_defaults(&mut self, object_type: usize, place: usize) {
        let table = &mut self.tables[object_type];
        let is_array = |&index: &usize| table.layout.array(index).is_some();
        let received =
            &(0..table.layout.properties.len()).filter(|index| !is_array(index)).collect();
        let (row, vocabulary) = (table.history.row(RowId::DEFAULTS), &self.capture.vocabulary);
        table.store.write(place, &Incoming { received, row, vocabulary });
        if !table.layout.arrays.is_empty() {
            table.store.reset_arrays(place, &table.layout);
        }
    }

    pub(super) fn announce_first_sight(&mut self, index: usize, trigger: Trigger) {
        let (object, kin) = (self.event_object(index), self.slots[index].kin);
        if !kin.is_reused {
            self.events.push(ClientEvent::Spawned { object });
        }
        if matches!(kin.origin, SpawnOrigin::PoolSlot(_)) {
            self.run_life_hook(index, Stage::Acquired, trigger);
            self.events.push(ClientEvent::Acquired { object });
        }
    }

    fn run_life_hook(&mut self, index: usize, stage: Stage<'_>, trigger: Trigger) {
        let slot = &mut self.slots[index];
        let table = &mut self.tables[slot.object_type];
        if let (Some(place), true) = (slot.place, table.survey.has_life_hooks) {
            slot.edited = true;
            table.store.notify(place as usize, stage, trigger, &mut self.game);
        }
    }

    /// Ends a slot's copy, if it has one, or parks it.
    pub(super) fn remove(&mut self, index: usize, reason: DespawnReason) {
        let origin = self.slots[index].kin.origin;
        if matches!(origin, SpawnOrigin::PoolSlot(_)) {
            self.run_life_hook(index, Stage::Released, self.trigger(index, false));
        }
        self.end_drawing(index, reason);
        let object = self.event_object(index);
        let slot = &mut self.slots[index];
        let Some(place) = slot.place.take() else {
            return;
        };
        (slot.edited, slot.frozen_at, slot.hooks_off, slot.tag, slot.ticket, slot.kin) =
            Default::default();
        let object_type = slot.object_type;
        self.places[object_type].free.push(place);
        self.references.forget_holder(index);
        if let SpawnOrigin::Parent(parent) = origin {
            self.kindred.children.remove(&(parent, object.id));
        }
        if let SpawnOrigin::PoolSlot(pool_slot) = origin {
            self.drop_parked(object_type, pool_slot, reason);
            self.tables[object_type].store.park(place as usize, pool_slot);
            self.kindred.parked.insert((object_type, pool_slot), object);
            self.events.push(ClientEvent::Released { object, reason });
        } else if let Some(value) = self.tables[object_type].store.take(place as usize) {
            self.events.push(ClientEvent::Despawned {
                object,
                reason,
                value: DespawnedValue(value),
            });
        }
    }

    pub fn take_pool_notice(&mut self, object_type: usize, notice: PoolNotice) {
        match notice {
            PoolNotice::Missed(count) => {
                let object_type = self.tables[object_type].object_type;
                self.events.push(ClientEvent::LivesMissed { object_type, count });
            }
            PoolNotice::Trimmed(pool_slots) => {
                for pool_slot in pool_slots {
                    self.drop_parked(object_type, pool_slot, DespawnReason::Trimmed);
                }
            }
        }
    }

    /// Drops a pool slot's parked copy, if there is one.
    fn drop_parked(&mut self, object_type: usize, pool_slot: u32, reason: DespawnReason) {
        if let Some(object) = self.kindred.parked.remove(&(object_type, pool_slot))
            && let Some(value) = self.tables[object_type].store.take_parked(pool_slot)
        {
            self.events.push(ClientEvent::Despawned {
                object,
                reason,
                value: DespawnedValue(value),
            });
        }
    }

    /// Ends every copy, subobjects before their parents, and drops the parked ones.
    pub(super) fn end_all(&mut self) {
        let mut slots: Vec<_> = (0..self.slots.len()).collect();
        slots.sort_by_key(|&slot| Reverse(self.slots[slot].kin.depth));
        slots.into_iter().for_each(|slot| self.remove(slot, DespawnReason::Disconnected));
        for (object_type, pool_slot) in self.kindred.parked.keys().copied().collect::<BTreeSet<_>>()
        {
            self.drop_parked(object_type, pool_slot, DespawnReason::Disconnected);
        }
    }

    pub fn parent_of(&self, id: ObjectId) -> Option<ObjectId> {
        self.slot(id).ok()?.kin.origin.parent()
    }

    pub fn root_of(&self, id: ObjectId) -> Option<ObjectId> {
        Some(self.slot(id).ok()?.kin.root.map_or(id, |root| self.slots[root as usize].id))
    }

    pub fn children(&self, parent: ObjectId) -> impl Iterator<Item = ObjectId> {
        paired_with(&self.kindred.children, parent)
    }

    pub(super) fn first_child(&self, index: usize) -> Option<usize> {
        self.find(self.children(self.slots[index].id).next()?).ok()
    }

    /// The newest tick of any copy in a family, at which all of them have their values.
    pub fn family_tick(&self, id: ObjectId) -> Option<u64> {
        let slot = self.slot(id).ok()?;
        let root = slot.kin.root.map_or(slot, |root| &self.slots[root as usize]);
        Some(
            self.tables[root.object_type]
                .history
                .row(root.head)
                .tick()
                .max(root.kin.subobjects_tick),
        )
    }
}
