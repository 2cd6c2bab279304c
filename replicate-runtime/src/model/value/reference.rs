//! References to objects, types and connections.

use std::any::TypeId;
use std::fmt;

use super::capture::{Restore, Sink};
use super::{Bound, Wire};
use crate::base::id::{ConnectionId, Handle, ObjectId};
use crate::model::declare::{Replicated, Shape, Spec};

/// A property that names a registered type, such as the kind of thing that a spawner makes.
/// The default names none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct TypeRef(Option<&'static (TypeId, &'static str)>);

impl TypeRef {
    /// Names `T`.
    pub fn of<T: Replicated>() -> Self {
        Self(Some(const { &(TypeId::of::<T>(), T::DESCRIPTOR.name()) }))
    }

    /// Whether this names `T`.
    pub fn is<T: Replicated>(self) -> bool {
        self.id() == Some(TypeId::of::<T>())
    }

    pub(crate) fn id(self) -> Option<TypeId> {
        self.0.map(|&(id, _)| id)
    }
}

/// It prints as the type's name.
impl fmt::Debug for TypeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.map_or("None", |&(_, name)| name))
    }
}

impl Wire for TypeRef {
    const SHAPE: Shape = Shape::Type;

    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        let index = out.vocabulary().types.iter().position(|each| each == self);
        if index.is_none() && self.0.is_some() {
            out.overflow(spec, Bound::RegisteredType);
        }
        out.word(index.map_or(0, |index| index as u32 + 1));
    }

    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        let index = (input.word() as usize).checked_sub(1);
        index.map_or_else(Self::default, |index| input.vocabulary.types[index])
    }
}

impl Wire for ObjectId {
    const SHAPE: Shape = Shape::Object(None);

    #[inline]
    fn capture(&self, _: &Spec, out: &mut impl Sink) {
        out.number(self.to_bits(), true);
    }

    #[inline]
    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        Self::from_bits(input.number(true))
    }
}

impl<T: 'static> Wire for Handle<T> {
    const SHAPE: Shape = Shape::Object(Some(TypeId::of::<T>));

    #[inline]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        self.id().capture(spec, out);
    }

    #[inline]
    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        ObjectId::load(spec, input).into()
    }
}

impl Wire for ConnectionId {
    const SHAPE: Shape = Shape::Connection;

    #[inline]
    fn capture(&self, _: &Spec, out: &mut impl Sink) {
        out.number(self.0, true);
    }

    #[inline]
    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        Self(input.number(true))
    }
}
