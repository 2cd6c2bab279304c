//! The structure of a field's type, and the keys that say how its values are bounded.

use std::any::TypeId;

use super::Replicated;
use super::descriptor::TypeDescriptor;

/// The structure of a type, before any key is applied.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub enum Shape {
    Bool,
    Int {
        bits: u32,
        signed: bool,
    },
    Float {
        bits: u32,
    },
    Char,
    Text,
    Name,
    /// An `ObjectId`, or a `Handle` to the given type.
    Object(Option<fn() -> TypeId>),
    Type,
    Connection,
    /// An `ItemId`.
    Item,
    Opaque(OpaqueShape),
    /// The stand-in of a `Value` that can change behind a shared reference.
    Shared(&'static Shape),
    Option(&'static Shape),
    Tuple(&'static [Shape]),
    Array(&'static Shape, usize),
    Vec(&'static Shape),
    FastArray(&'static Shape),
    Derived {
        /// Functions, so that a type that contains itself is not a cycle of constants.
        descriptor: fn() -> &'static TypeDescriptor,
        id: fn() -> TypeId,
        /// False if the type has attributes that work only on an object.
        nests: bool,
        /// Whether it spells a field's type as `FastArray`. The schema finds those behind aliases.
        has_array: bool,
    },
}

#[doc(hidden)]
impl Shape {
    pub const fn derived<T: Replicated>(nests: bool, has_array: bool) -> Self {
        Self::Derived { descriptor: T::descriptor, id: TypeId::of::<T>, nests, has_array }
    }

    /// Whether it is sure to lie in a row just as it is captured.
    #[inline(always)]
    pub const fn is_few_numbers(&self) -> bool {
        let number = match self {
            Self::Array(item, ..=4) => item,
            _ => self,
        };
        matches!(number, Self::Bool | Self::Int { .. } | Self::Float { .. })
    }

    /// Whether it is sure not to.
    #[inline(always)]
    pub const fn is_of_varying_size(&self) -> bool {
        matches!(self, Self::Text | Self::Opaque(_) | Self::Option(_) | Self::Vec(_))
    }

    /// Whether `max_len` turns this into a blob.
    pub const fn is_byte_vec(&self) -> bool {
        matches!(self, Self::Vec(Self::Int { bits: 8, signed: false }))
    }

    /// Whether `quat_bits` turns this into a quaternion.
    pub const fn is_four_floats(&self) -> bool {
        matches!(self, Self::Array(Self::Float { bits: 32 }, 4))
    }
}

/// What the runtime can ask of an opaque type's encoded values.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct OpaqueShape {
    pub(crate) decodes: fn(&[u8]) -> bool,
    pub(crate) equal: fn(&[u8], &[u8]) -> bool,
}

/// A field's keys. Each applies to every part of the field's type that can take it, down to
/// the next derived type.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Spec {
    /// The type that declares the field.
    pub owner: &'static str,
    pub field: &'static str,
    pub array_size: Option<usize>,
    pub max_len: Option<usize>,
    pub precision: Option<f64>,
    pub range: Option<Bounds>,
    pub quat_bits: Option<u32>,
    pub interpolate: bool,
    pub non_finite: bool,
}

#[doc(hidden)]
impl Spec {
    pub const fn new(owner: &'static str, field: &'static str) -> Self {
        Self {
            owner,
            field,
            array_size: None,
            max_len: None,
            precision: None,
            range: None,
            quat_bits: None,
            interpolate: false,
            non_finite: false,
        }
    }

    /// The keys that reach a fast array's items. Its `max_len` counts them, and goes no further.
    pub const fn of_items(&self) -> Self {
        Self { max_len: None, ..*self }
    }
}

/// Both ends of a `range`, inclusive, as floats use them and as integers do.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Bounds {
    pub float: (f64, f64),
    pub int: (i128, i128),
}
