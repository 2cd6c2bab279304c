//! What `#[derive(Replicated)]` says about a type.
//!
//! The derive writes constants and thin calls: a [`TypeDescriptor`], a [`Field`] for each property,
//! and the hidden methods of [`Replicated`]. [`check`] refuses keys that do not suit their field,
//! at compile time. The schema reads the descriptors, and `store` calls the methods.

pub mod check;
mod descriptor;
mod field;

pub use descriptor::{
    CopyMode, Dormancy, Notify, Place, Placement, PropertyDescriptor, Transfer, TypeDescriptor,
    VariantDescriptor,
};
pub(crate) use field::OpaqueShape;
pub use field::{Bounds, Field, Incoming, Motion, Shape, Spec, With};

use super::array::{ArrayField, ArrayRef};
use super::handler::Dispatch;
use super::motion::Sampling;
use super::value::{Restore, Sink};
use crate::base::id::Handle;

/// A type whose values replicate, as objects or inside them. Derive it.
///
/// Only the derive implements it. To give a type another wire form, implement
/// [`Value`](crate::Value).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a replicated type",
    note = "if the type is yours, write `#[derive(Replicated)]` above it; otherwise make it a field of one that is"
)]
pub trait Replicated: Sized + Send + Sync + 'static {
    /// The game's own value, which handlers reach through their [`Context`](crate::Context).
    type Context: Send + Sync + 'static;

    /// The type's properties and their attributes.
    const DESCRIPTOR: &'static TypeDescriptor;

    /// Returns [`DESCRIPTOR`](Self::DESCRIPTOR).
    fn descriptor() -> &'static TypeDescriptor {
        Self::DESCRIPTOR
    }

    /// Calls [`Field::capture_property`] for each property, in order.
    #[doc(hidden)]
    fn __capture(&self, out: &mut impl Sink);

    /// Calls [`Field::write_property`] for each property.
    #[doc(hidden)]
    fn __write(&mut self, incoming: &Incoming<'_>);

    /// The property at `index`, if it is a fast array.
    #[doc(hidden)]
    fn __array(&mut self, _index: usize) -> Option<ArrayField<'_>> {
        None
    }

    /// As `__array`, but only for reading.
    #[doc(hidden)]
    fn __array_ref(&self, _index: usize) -> Option<ArrayRef<'_>> {
        None
    }

    /// Calls [`Field::prefetch`] for each property.
    #[doc(hidden)]
    fn __prefetch(&self) {}

    /// The value of the `position` field, here or in a nested type, if there is one.
    #[doc(hidden)]
    fn __position(&self) -> Option<[f64; 3]> {
        None
    }

    /// Overwrites the `interpolate` and `body` fields, and the fields that hold `interpolate` ones.
    #[doc(hidden)]
    fn __sample(&mut self, _sampling: &Sampling<'_>) {}

    /// Moves the smoothed fields towards those of `to`, if the type has `predict` or `rewind`.
    #[doc(hidden)]
    fn __blend(&mut self, _to: &Self, _share: f32) {}

    /// Swaps those fields with `other`'s.
    #[doc(hidden)]
    fn __swap_smoothed(&mut self, _other: &mut Self) {}

    /// Overwrites the property at `index`, if the type has `predict`.
    #[doc(hidden)]
    fn __restore(&mut self, _index: usize, _input: &mut Restore<'_>) {}

    /// Offers the type's hooks, and its handlers in field order, to `dispatch`.
    #[doc(hidden)]
    fn __notify(&mut self, _dispatch: &mut Dispatch<'_, Self::Context>) {}
}

/// Where a value's `position` field says that it is, if its type has one. A subobject's has no effect
/// by itself, so this is for a game that passes it to [`set_position`](crate::Server::set_position).
#[inline]
pub fn position_of<T: Replicated>(value: &T) -> Option<[f64; 3]> {
    value.__position()
}

/// A type with the key `singleton`, of which the server has at most one object.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a singleton",
    note = "write `#[rep(singleton)]` on it; for a type with many objects, use `iter`"
)]
pub trait Singleton: Replicated {
    #[doc(hidden)]
    const __DERIVED: ();
}

/// The latest of a singleton's objects. A client has two while it waits for the end of one that the
/// server has replaced. The server gives each a higher generation than the last.
pub(crate) fn newest<'a, T: Singleton>(
    objects: impl Iterator<Item = (Handle<T>, &'a T)>,
) -> Option<(Handle<T>, &'a T)> {
    objects.max_by_key(|(handle, _)| handle.id().to_bits())
}
