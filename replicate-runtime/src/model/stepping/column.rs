//! The values that the predicted objects of one type have in one tick.

use std::any::Any;

use super::Saved;
use crate::base::id::ObjectId;
use crate::model::declare::Replicated;
use crate::model::motion::Sampling;
use crate::model::value::{Capture, Restore};

/// What is kept of a predicted object besides its value.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub id: ObjectId,
    /// A count that wraps. Two values are blended only if theirs are equal.
    pub teleports: u16,
}

/// Both lists are in order of id. They are apart, so that saving a tick is two plain clones.
pub(crate) struct Column<T> {
    members: Vec<Member>,
    values: Vec<T>,
    /// `T`'s `Clone`, for callers that do not have that bound.
    pub save: fn(&T) -> T,
}

impl<T> Column<T> {
    pub(super) fn new() -> Self
    where
        T: Saved,
    {
        Self { members: Vec::new(), values: Vec::new(), save: T::save }
    }

    #[inline]
    pub fn get(&self, id: ObjectId) -> Option<(Member, &T)> {
        let index = position(&self.members, id).ok()?;
        Some((self.members[index], &self.values[index]))
    }

    #[inline]
    pub fn get_mut(&mut self, id: ObjectId) -> Option<&mut T> {
        Some(&mut self.values[position(&self.members, id).ok()?])
    }

    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, &T)> {
        self.members.iter().map(|member| member.id).zip(&self.values)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (ObjectId, &mut T)> {
        self.members.iter().map(|member| member.id).zip(&mut self.values)
    }

    /// Adds an object, unless the column has it.
    pub fn insert(&mut self, member: Member, value: T) {
        if let Err(index) = position(&self.members, member.id) {
            self.members.insert(index, member);
            self.values.insert(index, value);
        }
    }
}

#[inline]
fn position(members: &[Member], id: ObjectId) -> Result<usize, usize> {
    members.binary_search_by_key(&id, |member| member.id)
}

/// A [`Column`] of some type. Each `index` is a position among its members.
pub(crate) trait AnyColumn: Any + Send + Sync {
    fn members(&self) -> &[Member];

    fn position(&self, id: ObjectId) -> Option<usize> {
        position(self.members(), id).ok()
    }

    fn set_teleports(&mut self, index: usize, teleports: u16);

    /// Becomes a clone of `other`, which is of the same type.
    fn copy_from(&mut self, other: &dyn AnyColumn);

    /// Adds a clone of `value`, which is of this type. With a sampling, it is added as it is drawn.
    fn insert_clone(&mut self, member: Member, value: &dyn Any, drawn: Option<&Sampling<'_>>);

    fn retain(&mut self, keep: &dyn Fn(ObjectId) -> bool);

    fn rename(&mut self, old: ObjectId, new: ObjectId);

    fn capture(&self, index: usize, out: &mut Capture);

    fn restore(&mut self, index: usize, property: usize, input: &mut Restore<'_>);
}

impl<T: Replicated + Saved> AnyColumn for Column<T> {
    fn members(&self) -> &[Member] {
        &self.members
    }

    fn set_teleports(&mut self, index: usize, teleports: u16) {
        self.members[index].teleports = teleports;
    }

    fn copy_from(&mut self, other: &dyn AnyColumn) {
        let other: &Self = (other as &dyn Any).downcast_ref().expect("it is of the same type");
        self.members.clone_from(&other.members);
        T::save_all(&other.values, &mut self.values);
    }

    fn insert_clone(&mut self, member: Member, value: &dyn Any, drawn: Option<&Sampling<'_>>) {
        let mut value = T::save(value.downcast_ref().expect("it is of the same type"));
        drawn.into_iter().for_each(|sampling| value.__sample(sampling));
        self.insert(member, value);
    }

    fn retain(&mut self, keep: &dyn Fn(ObjectId) -> bool) {
        let mut members = self.members.iter();
        self.values.retain(|_| members.next().is_some_and(|member| keep(member.id)));
        self.members.retain(|member| keep(member.id));
    }

    fn rename(&mut self, old: ObjectId, new: ObjectId) {
        if let Some(index) = self.position(old) {
            let (member, value) = (self.members.remove(index), self.values.remove(index));
            self.insert(Member { id: new, ..member }, value);
        }
    }

    fn capture(&self, index: usize, out: &mut Capture) {
        out.object(&self.values[index], None);
    }

    fn restore(&mut self, index: usize, property: usize, input: &mut Restore<'_>) {
        self.values[index].__restore(property, input);
    }
}
