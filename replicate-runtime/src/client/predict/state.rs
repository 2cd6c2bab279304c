//! The predicted objects in one tick, and how they compare with the server's.

use std::any::Any;

use crate::base::id::ObjectId;
use crate::client::replica::Copies;
use crate::model::declare::Replicated;
use crate::model::stepping::{AnyColumn, Column, Member};
use crate::model::value::{Capture, Comparer, Restore};
use crate::protocol::wire::{Snapshot, SnapshotEntry};
use crate::schema::Schema;

/// A column for each type that has `predict`, with the type's index.
pub(super) struct State(Vec<(usize, Box<dyn AnyColumn>)>);

impl State {
    pub fn new(schema: &Schema) -> Self {
        let keys = schema.types().iter().map(|each| each.descriptor.predict).enumerate();
        Self(keys.filter_map(|(index, key)| Some((index, (key?.new_column)()))).collect())
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| own.1.copy_from(&*other.1));
    }

    #[inline]
    pub fn column<T: Replicated>(&self) -> Option<&Column<T>> {
        self.0.iter().find_map(|(_, column)| (&**column as &dyn Any).downcast_ref())
    }

    #[inline]
    pub fn column_mut<T: Replicated>(&mut self) -> Option<&mut Column<T>> {
        self.0.iter_mut().find_map(|(_, column)| (&mut **column as &mut dyn Any).downcast_mut())
    }

    #[inline]
    pub fn get<T: Replicated>(&self, id: ObjectId) -> Option<(Member, &T)> {
        self.column()?.get(id)
    }

    /// Every object, with its type.
    pub fn members(&self) -> impl Iterator<Item = (usize, Member)> {
        self.0
            .iter()
            .flat_map(|(object_type, column)| column.members().iter().map(|&it| (*object_type, it)))
    }

    pub fn member(&self, id: ObjectId) -> Option<(usize, Member)> {
        self.0.iter().find_map(|(object_type, column)| {
            Some((*object_type, column.members()[column.position(id)?]))
        })
    }

    pub fn contains(&self, id: ObjectId) -> bool {
        self.member(id).is_some()
    }

    pub fn retain(&mut self, keep: impl Fn(usize, ObjectId) -> bool) {
        self.0
            .iter_mut()
            .for_each(|(object_type, column)| column.retain(&|id| keep(*object_type, id)));
    }

    pub fn rename(&mut self, old: ObjectId, new: ObjectId) {
        self.0.iter_mut().for_each(|(_, column)| column.rename(old, new));
    }

    pub fn set_teleports(&mut self, id: ObjectId, teleports: u16) {
        for (_, column) in &mut self.0 {
            column
                .position(id)
                .into_iter()
                .for_each(|index| column.set_teleports(index, teleports));
        }
    }

    /// Adds a clone of an object's copy, if it has one of this type. It `is_drawn` or has its newest values.
    pub fn insert_copy(
        &mut self,
        object_type: usize,
        member: Member,
        copies: &Copies,
        is_drawn: bool,
    ) {
        let slot = copies.slots().get(member.id).ok().filter(|it| it.object_type() == object_type);
        if let Some(slot) = slot {
            let sampling = copies.scene().sampling(member.id).filter(|_| is_drawn);
            let value = copies.storage().value(slot);
            self.of_type(object_type).insert_clone(member, value, sampling.as_ref());
        }
    }

    fn of_type(&mut self, object_type: usize) -> &mut dyn AnyColumn {
        let found = self.0.iter_mut().find(|column| column.0 == object_type);
        &mut *found.expect("the type is predicted").1
    }
}

/// Compares a state with the server's snapshot of the same tick, and corrects it.
pub(super) struct Comparison {
    capture: Capture,
    comparer: Comparer,
    /// The properties that differ at all, each after the position of its entry.
    different: Vec<(usize, usize)>,
    /// Those that differ by more than their precision.
    pub wrong: Vec<(usize, usize)>,
    /// The positions of the entries whose prediction is to start.
    pub starting: Vec<usize>,
    /// Whether the state has objects that the snapshot lacks.
    pub has_extra: bool,
    has_teleported: bool,
}

impl Comparison {
    pub fn new(schema: &Schema) -> Self {
        Self {
            capture: Capture::exact(schema.vocabulary()),
            comparer: Comparer::default(),
            different: Vec::new(),
            wrong: Vec::new(),
            starting: Vec::new(),
            has_extra: false,
            has_teleported: false,
        }
    }

    /// Returns true if the state must be corrected.
    pub fn compare(&mut self, state: &mut State, snapshot: &Snapshot, copies: &Copies) -> bool {
        self.different.clear();
        self.wrong.clear();
        self.starting.clear();
        self.has_teleported = false;
        let mut matched = 0;
        for (position, entry) in snapshot.entries().iter().enumerate() {
            let column = state.of_type(entry.object_type);
            let Some(index) = column.position(entry.id) else {
                // A prediction starts from the copy, which has the values that are sent only once.
                let slot = copies.slots().get(entry.id);
                self.starting.extend(
                    slot.is_ok_and(|it| it.object_type() == entry.object_type).then_some(position),
                );
                continue;
            };
            matched += 1;
            self.has_teleported |= column.members()[index].teleports != entry.teleports;
            column.capture(index, &mut self.capture);
            let nodes = copies.schema().exact_nodes(entry.object_type).unwrap_or_default();
            for (property, words) in snapshot.properties(entry).enumerate() {
                let (own, node) = (self.capture.property(property), &nodes[property]);
                let Some(words) = words.filter(|&words| words != own) else { continue };
                self.different.push((position, property));
                let is_right = self.capture.is_near(property, words)
                    || node.has_opaque()
                        && self.comparer.merged(node, Some(words), own) == Some(words);
                self.wrong.extend((!is_right).then_some((position, property)));
            }
        }
        self.has_extra = matched != state.members().count();
        self.has_extra || self.has_teleported || !self.wrong.is_empty() || !self.starting.is_empty()
    }

    /// Makes the state that was compared equal to the snapshot.
    pub fn correct(&self, state: &mut State, snapshot: &Snapshot, copies: &Copies) {
        let entries = snapshot.entries();
        let restore = |state: &mut State, entry: &SnapshotEntry, property: usize| {
            let column = state.of_type(entry.object_type);
            if let Some((index, words)) =
                column.position(entry.id).zip(snapshot.properties(entry).nth(property).flatten())
            {
                column.restore(
                    index,
                    property,
                    &mut Restore::exact(words, &self.capture.vocabulary),
                );
            }
        };
        if self.has_extra {
            state.retain(|object_type, id| {
                snapshot.get(id).is_some_and(|it| it.object_type == object_type)
            });
        }
        self.different
            .iter()
            .for_each(|&(position, property)| restore(state, &entries[position], property));
        for entry in self.starting.iter().map(|&position| &entries[position]) {
            let member = Member { id: entry.id, teleports: entry.teleports };
            state.insert_copy(entry.object_type, member, copies, false);
            (0..snapshot.properties(entry).count())
                .for_each(|property| restore(state, entry, property));
        }
        if self.has_teleported {
            entries.iter().for_each(|entry| state.set_teleports(entry.id, entry.teleports));
        }
    }
}
