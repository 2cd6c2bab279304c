//! What the server has, and had at each tick.

use std::collections::BTreeMap;

use super::script::Kind;
use crate::support::*;

pub struct Object {
    pub kind: Kind,
    /// Counts the objects in order of creation.
    pub serial: usize,
    pub parent: Option<ObjectId>,
    pub root: ObjectId,
    /// Which pooled object it is a life of.
    pub seat: Option<usize>,
    pub is_live: bool,
    /// The last tick with a call on it, or on a subobject of it.
    pub called_at: u64,
    pub live: State,
    /// What the copy mode has let through.
    pub copied: Option<State>,
    /// The shadow from each tick on.
    pub shadows: BTreeMap<u64, State>,
    /// Each connection that has owned it.
    pub owners: Vec<ConnectionId>,
    pub settings: Settings,
}

/// Those of a root, then those of a subobject.
#[derive(Default)]
pub struct Settings {
    pub owner: Option<ConnectionId>,
    pub veiled: bool,
    pub dormant: bool,
    pub manual: bool,
    pub copy_requested: bool,
    pub paused: bool,
    pub paced: bool,
    pub condition: Option<Condition>,
    /// Whether that has ever been one about first sight.
    pub was_initial: bool,
    pub disabled: bool,
    pub grouped: bool,
    /// Whether it is in the group, or has been since it was last registered.
    pub needs_group: bool,
}

#[derive(Clone, Copy)]
pub struct Audience {
    pub connection: ConnectionId,
    pub x: f32,
    pub grouped: bool,
}

#[derive(Default)]
pub struct Truth {
    pub objects: BTreeMap<ObjectId, Object>,
    /// The live ones, in order of creation.
    pub live: Vec<ObjectId>,
}

impl Object {
    pub fn first_tick(&self) -> Option<u64> {
        self.shadows.keys().next().copied()
    }

    pub fn shadow_at(&self, tick: u64) -> Option<&State> {
        self.shadows.range(..=tick).next_back().map(|shadow| shadow.1)
    }
}

impl Truth {
    pub fn get_mut(&mut self, id: ObjectId) -> &mut Object {
        self.objects.get_mut(&id).unwrap()
    }

    pub fn root_settings(&self, id: ObjectId) -> &Settings {
        &self.objects[&self.objects[&id].root].settings
    }

    pub fn lineage(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        std::iter::successors(Some(id), |id| self.objects[id].parent)
    }

    /// An object and all that are live under it.
    pub fn under(&self, top: ObjectId) -> Vec<ObjectId> {
        self.live.iter().copied().filter(|&id| self.lineage(id).any(|id| id == top)).collect()
    }

    /// Whether a subobject's conditions all hold, and those of its parents.
    pub fn is_included(&self, id: ObjectId, audience: Audience) -> bool {
        let owns = self.root_settings(id).owner == Some(audience.connection);
        self.lineage(id).map(|id| &self.objects[&id].settings).all(|part| {
            let holds = |condition| match condition {
                Condition::OwnerOnly => owns,
                Condition::SkipOwner => !owns,
                Condition::NetGroup => part.grouped,
                _ => true,
            };
            let in_group = !part.needs_group || part.grouped && audience.grouped;
            in_group && !part.disabled && part.condition.is_some_and(holds)
        })
    }

    /// Whether a condition about first sight withholds a subobject's changes.
    pub fn is_sealed(&self, id: ObjectId, owns: bool) -> bool {
        let mut conditions = self.lineage(id).flat_map(|id| self.objects[&id].settings.condition);
        conditions.any(|each| {
            each == Condition::InitialOnly || each == Condition::InitialOrOwner && !owns
        })
    }

    pub fn is_relevant(&self, id: ObjectId, audience: Audience) -> bool {
        let Object { settings, live, .. } = &self.objects[&self.objects[&id].root];
        let is_near = live.x == audience.x || settings.owner == Some(audience.connection);
        is_near && !settings.veiled && self.is_included(id, audience)
    }

    /// Copies an object as `tick` does. It has no turn if its update rate holds it back.
    pub fn copy(&mut self, id: ObjectId, tick: u64, has_turn: bool) {
        let Settings { manual, copy_requested, .. } = *self.root_settings(id);
        let object = self.get_mut(id);
        let is_first = object.copied.is_none();
        if is_first || copy_requested || !manual && has_turn {
            object.copied = Some(object.live.clone());
        }
        if (is_first || has_turn) && object.shadow_at(tick) != object.copied.as_ref() {
            object.shadows.insert(tick, object.copied.clone().unwrap());
        }
    }
}
