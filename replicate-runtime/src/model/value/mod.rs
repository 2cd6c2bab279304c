//! Turns live values into wire form and back.
//!
//! *Wire form* is a list of 32-bit words that holds a value as it is sent: bounded and quantized.
//! The shadow, the deltas and a client's history all work on wire form, whatever the type.
//!
//! Each type that can be a property implements [`Wire`]. It writes its words to a [`Sink`], and
//! reads them from a [`Restore`]. A value that does not fit its field is cut or clamped, and
//! reported as an [`Overflow`]. The diff and the RPC encoder capture values, and a client restores
//! them.
//!
//! A predicted object also has an *exact form*, from which a client can go on as the server does. It
//! differs in three ways: floats are not quantized, a name is its text, and a fast array has words.

mod capture;
mod compare;
mod container;
mod map;
mod math;
#[cfg(feature = "mint")]
pub mod mint;
mod name;
mod number;
pub(crate) mod opaque;
mod overwrite;
mod reference;
mod wrapper;

use std::fmt;
use std::sync::Arc;

pub(crate) use capture::{Capture, Overflow, bytes_of, push_bytes};
pub use capture::{Restore, Sink};
pub(crate) use compare::Comparer;
pub(crate) use map::load_key;
pub use math::Rotator;
pub use name::Name;
pub(crate) use name::Names;
pub(crate) use number::{Quantizer, int_range};
pub use opaque::Opaque;
pub(crate) use overwrite::{Overwrite, Position};
pub use reference::TypeRef;

use super::array::{ArrayField, ArrayRef};
use super::declare::{Motion, Shape, Spec};

/// A type with a wire form. The words that `capture` writes must match the layout that the
/// schema builds from `SHAPE` and the same `Spec`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot replicate",
    label = "not a replicated value",
    note = "if the type is yours, derive `Replicated` or implement `Value` for it; if it is another crate's, mark the field `#[rep(with = module)]`",
    note = "a collection replicates if what it holds does, and `#[rep(skip)]` keeps a field local"
)]
#[doc(hidden)]
pub trait Wire: Sized + 'static {
    const SHAPE: Shape;
    /// What the keys of derived types inside it ask of an object.
    const MOTION: Motion = Motion::NONE;

    /// Writes the value's wire form.
    fn capture(&self, spec: &Spec, out: &mut impl Sink);

    /// Builds a value from its wire form.
    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self;

    /// As `load`, but keeps buffers and the `skip` fields of nested values.
    #[inline(always)]
    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        *self = Self::load(spec, input);
    }

    /// Prefetches what `capture` will read outside the value itself.
    #[inline(always)]
    fn prefetch(&self) {}

    /// The value of the `position` field inside it, if there is one.
    #[inline(always)]
    fn nested_position(&self) -> Option<[f64; 3]> {
        None
    }

    /// Moves the `interpolate` fields inside it `share` of the way to `to`'s.
    #[inline(always)]
    fn blend_nested(&mut self, _to: &Self, _share: f32) {}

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
    note = "if the type is yours, derive `Replicated` or implement `Value` for it; if it is another crate's, mark the field `#[rep(with = module)]`",
    note = "a collection replicates if what it holds does, and `#[rep(skip)]` keeps a field local",
    note = "a derived type can be inside another only if its local fields have `Default`"
)]
pub trait PropertyType: Wire {}

#[diagnostic::do_not_recommend]
impl<T: Wire> PropertyType for T {}

/// Lets a type of your own be a property, by standing in for one that replicates.
///
/// Keys such as `precision` and `range` on the field apply to the stand-in. For another crate's
/// type, put the two functions in a module, and mark the field `#[rep(with = module)]`.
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
    /// If so, the peer that writes the objects keeps comparing them with what it has sent, a
    /// bounded number in each tick. Make it false to save that work.
    const INTERIOR_MUTABILITY: bool = true;

    /// The value as it is compared and sent.
    fn to_wire(&self) -> Self::Wire;

    /// Rebuilds the value. It must not panic, since a peer can send any `Self::Wire`.
    fn from_wire(wire: Self::Wire) -> Self;

    // Only `Box` replaces these.

    #[doc(hidden)]
    const __MOTION: Motion = <Self::Wire as Wire>::MOTION;

    #[doc(hidden)]
    #[inline]
    fn __with_wire<R>(&self, read: impl FnOnce(&Self::Wire) -> R) -> R {
        read(&self.to_wire())
    }

    #[doc(hidden)]
    #[inline]
    fn __edit_wire(&mut self, edit: impl FnOnce(&mut Self::Wire)) {
        let mut wire = self.to_wire();
        edit(&mut wire);
        *self = Self::from_wire(wire);
    }

    #[doc(hidden)]
    #[inline]
    fn __update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        *self = Self::from_wire(Wire::load(spec, input));
    }
}

#[diagnostic::do_not_recommend]
impl<T: Value> Wire for T {
    const SHAPE: Shape = Shape::stand_in::<T::Wire>(T::INTERIOR_MUTABILITY);
    const MOTION: Motion = T::__MOTION;

    #[inline]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        self.__with_wire(|wire| wire.capture(spec, out));
    }

    #[inline]
    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        Self::from_wire(Wire::load(spec, input))
    }

    #[inline]
    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        self.__update(spec, input);
    }

    #[inline]
    fn nested_position(&self) -> Option<[f64; 3]> {
        self.__with_wire(Wire::nested_position)
    }

    #[inline]
    fn blend_nested(&mut self, to: &Self, share: f32) {
        if Self::MOTION.is_smoothed {
            to.__with_wire(|to| self.__edit_wire(|from| from.blend_nested(to, share)));
        }
    }
}

/// The limit on the parts of a property or call that declare no bound, in bytes of wire form.
pub(crate) const MAX_VALUE_BYTES: usize = 16 << 20;
pub(crate) const MAX_VALUE_WORDS: usize = MAX_VALUE_BYTES / 4;

/// The bounds that a schema gives to the fields that declare none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Defaults {
    pub array_size: Option<usize>,
    pub max_len: Option<usize>,
    /// Takes the place of [`MAX_VALUE_BYTES`] in what clients send.
    pub client_limit: usize,
}

/// The tables that one peer needs to turn values into words and back: the default bounds, and the
/// numbers that stand for types and names.
#[doc(hidden)]
pub struct Vocabulary {
    pub(crate) defaults: Defaults,
    /// The registered types, in schema order.
    pub(crate) types: Arc<[TypeRef]>,
    pub(crate) names: Names,
}

/// A limit on a field's values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Bound {
    /// A `Vec` was cut to this many items.
    ArraySize(usize),
    /// A `FastArray` was cut to this many items.
    Items(usize),
    /// A string or blob was cut to at most this many bytes.
    MaxLen(usize),
    /// An opaque value took more than this many bytes, so copies keep its last valid value.
    OpaqueLen(usize),
    /// A value was past the limit of this many bytes, so copies keep its property's last whole value.
    Size(usize),
    /// A number was clamped to lie between these.
    Range(f64, f64),
    /// A field with a `precision`, `range` or `quat_bits` held a NaN or an infinity. Or a client wrote
    /// one in a field without `non_finite`, and the server keeps the property's last finite value.
    Finite,
    /// A quaternion was normalized, or sent as the identity if it was zero.
    UnitLength,
    /// A `TypeRef` named a type that is not in the schema, and was sent as naming none.
    RegisteredType,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ArraySize(size) => write!(f, "is cut to its `array_size` of {size}"),
            Self::Items(len) => write!(f, "is cut to its `max_len` of {len} items"),
            Self::MaxLen(len) => write!(f, "is cut to its bound of {len} bytes"),
            Self::OpaqueLen(len) => {
                write!(f, "is over its `max_len` of {len} bytes; copies keep its last valid value")
            }
            Self::Size(limit) => {
                write!(f, "is past the limit of {limit} bytes; copies keep its last whole value")
            }
            Self::Range(min, max) => write!(f, "is clamped to its range of {min}..={max}"),
            Self::Finite => write!(f, "is not finite, and a finite value is sent in its place"),
            Self::UnitLength => write!(f, "is not a unit quaternion, and is sent normalized"),
            Self::RegisteredType => write!(f, "names a type that is not in the schema"),
        }
    }
}
