//! Live values to *wire form* and back.
//!
//! Wire form is a list of 32-bit words that holds a value as it is sent: bounded and quantized.
//! The shadow, the deltas and a client's history all work on it, whatever the type.

mod bound;
mod capture;
mod container;
#[cfg(feature = "glam")]
mod glam;
mod name;
mod names;
pub(crate) mod number;
pub(crate) mod opaque;
mod overwrite;
mod quaternion;
mod reference;
mod restore;
mod rotator;
mod sink;
mod vocabulary;

pub use bound::Bound;
pub(crate) use capture::{Capture, Overflow, bytes_of, push_bytes};
pub use name::Name;
pub(crate) use names::Names;
pub(crate) use number::{Quantizer, int_range};
pub use opaque::Opaque;
pub(crate) use overwrite::{Overwrite, OverwriteContext};
pub use reference::TypeRef;
pub use restore::Restore;
pub use rotator::Rotator;
pub use sink::Sink;
pub(crate) use vocabulary::{Defaults, MAX_VALUE_BYTES, MAX_VALUE_WORDS, Vocabulary};

use super::array::{ArrayField, ArrayRef};
use super::declare::{Shape, Spec};

/// A type with a wire form. The words that `capture` writes must match the layout that the
/// schema builds from `SHAPE` and the same `Spec`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot replicate",
    label = "not a replicated value",
    note = "derive `Replicated` or implement `Value` for it, or mark the field `#[rep(opaque)]` or `#[rep(skip)]`"
)]
#[doc(hidden)]
pub trait Wire: Sized + 'static {
    const SHAPE: Shape;

    fn capture(&self, spec: &Spec, out: &mut impl Sink);

    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self;

    /// As `load`, but keeps buffers and the `skip` fields of nested values.
    #[inline(always)]
    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        *self = Self::load(spec, input);
    }

    /// Prefetches what `capture` will read outside the value itself.
    #[inline(always)]
    fn prefetch(&self) {}

    #[inline]
    fn as_array(&mut self) -> Option<ArrayField<'_>> {
        None
    }

    #[inline]
    fn as_array_ref(&self) -> Option<ArrayRef<'_>> {
        None
    }
}

/// A type that can be a property: a built-in one, a derived one or a [`Value`].
///
/// It is a bound for generic code, and is never implemented by hand.
///
/// ```
/// use replicate_runtime::{PropertyType, Value};
///
/// struct Boxed<T>(Box<T>);
///
/// impl<T: PropertyType + Clone> Value for Boxed<T> {
///     type Wire = T;
///
///     fn to_wire(&self) -> T {
///         T::clone(&self.0)
///     }
///
///     fn from_wire(wire: T) -> Self {
///         Self(Box::new(wire))
///     }
/// }
/// ```
// As a bound, it also gives an error that does not list every type that has `Wire`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot replicate",
    label = "not a replicated value",
    note = "derive `Replicated` or implement `Value` for it or for what it holds, or mark the field `#[rep(opaque)]` or `#[rep(skip)]`",
    note = "a derived type can be inside another only if its local fields have `Default`"
)]
pub trait PropertyType: Wire {}

#[diagnostic::do_not_recommend]
impl<T: Wire> PropertyType for T {}

/// Lets a type of your own be a property, by standing in for one that replicates.
///
/// Keys such as `precision` and `range` on the field apply to the stand-in.
///
/// ```
/// use std::time::Duration;
/// use replicate_runtime::Value;
///
/// struct Cooldown(Duration);
///
/// impl Value for Cooldown {
///     type Wire = u32;
///
///     fn to_wire(&self) -> u32 {
///         self.0.as_millis().try_into().unwrap_or(u32::MAX)
///     }
///
///     fn from_wire(millis: u32) -> Self {
///         Self(Duration::from_millis(millis.into()))
///     }
/// }
/// ```
pub trait Value: Sized + 'static {
    /// The stand-in: any type that can be a property.
    type Wire: PropertyType;

    /// Whether the value can change behind a shared reference, as one with an atomic or a lock can.
    ///
    /// Its writer then keeps comparing the objects that hold one with what it has sent, a bounded
    /// number in each tick. Make it false to save that work.
    const INTERIOR_MUTABILITY: bool = true;

    /// The value as it is compared and sent.
    fn to_wire(&self) -> Self::Wire;

    /// Rebuilds the value. It must not panic, since a peer can send any `Self::Wire`.
    fn from_wire(wire: Self::Wire) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Value> Wire for T {
    // Either keeps a stand-in `u8` or `f32` from making a blob or a quaternion around it.
    const SHAPE: Shape = match T::INTERIOR_MUTABILITY {
        true => Shape::Shared(&<T::Wire as Wire>::SHAPE),
        false => Shape::Tuple(&[<T::Wire as Wire>::SHAPE]),
    };

    #[inline]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        self.to_wire().capture(spec, out);
    }

    #[inline]
    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        Self::from_wire(Wire::load(spec, input))
    }
}
