//! One field of a derived type: the [`Shape`] of its type, the [`Spec`] of its keys, and the
//! [`Field`] that joins them to its code.

use std::any::TypeId;

use super::Replicated;
use super::descriptor::TypeDescriptor;
use crate::base::mask::PropertySet;
use crate::model::array::{ArrayField, ArrayRef};
use crate::model::row::Row;
use crate::model::value::{
    Capture, Opaque, Overwrite, PropertyType, Restore, Sink, Vocabulary, Wire, opaque,
};

/// One field of a derived type: its keys, and how its values turn into wire form and back.
///
/// Generated code keeps each in a constant, so the calls through it are direct, and a type
/// that cannot replicate is reported once.
#[doc(hidden)]
pub struct Field<V> {
    pub spec: Spec,
    pub shape: Shape,
    pub(crate) capture: fn(&V, &Spec, &mut Capture),
    pub(crate) overwrite: fn(&V, &Spec, &mut Overwrite<'_>),
    prefetch: fn(&V),
    load: fn(&Spec, &mut Restore<'_>) -> V,
    update: fn(&mut V, &Spec, &mut Restore<'_>),
    as_array: fn(&mut V) -> Option<ArrayField<'_>>,
    as_array_ref: fn(&V) -> Option<ArrayRef<'_>>,
}

#[doc(hidden)]
impl<V> Field<V> {
    pub const fn plain(spec: Spec) -> Self
    where
        V: PropertyType,
    {
        Self {
            spec,
            shape: V::SHAPE,
            capture: V::capture,
            overwrite: overwrite_plain,
            prefetch: V::prefetch,
            load: V::load,
            update: V::update,
            as_array: V::as_array,
            as_array_ref: V::as_array_ref,
        }
    }

    pub const fn opaque(spec: Spec) -> Self
    where
        V: Opaque,
    {
        Self {
            spec,
            shape: opaque::shape::<V>(),
            capture: opaque::capture,
            overwrite: |value, spec, out| opaque::capture(value, spec, out),
            prefetch: |_| {},
            load: opaque::load,
            update: |value, spec, input| *value = opaque::load(spec, input),
            as_array: |_| None,
            as_array_ref: |_| None,
        }
    }

    #[inline(always)]
    pub fn capture(&self, value: &V, out: &mut impl Sink) {
        out.field(self, value);
    }

    #[inline(always)]
    pub fn prefetch(&self, value: &V) {
        (self.prefetch)(value);
    }

    #[inline(always)]
    pub fn load(&self, input: &mut Restore<'_>) -> V {
        (self.load)(&self.spec, input)
    }

    #[inline(always)]
    pub fn update(&self, value: &mut V, input: &mut Restore<'_>) {
        (self.update)(value, &self.spec, input);
    }

    #[inline(always)]
    pub fn as_array<'a>(&self, value: &'a mut V) -> Option<ArrayField<'a>> {
        (self.as_array)(value)
    }

    #[inline(always)]
    pub fn as_array_ref<'a>(&self, value: &'a V) -> Option<ArrayRef<'a>> {
        (self.as_array_ref)(value)
    }

    /// Captures this field as property `index` of an object.
    #[inline(always)]
    pub fn capture_property(&self, index: usize, value: &V, out: &mut impl Sink) {
        out.property(index, self, value);
    }

    /// Overwrites this field, property `index` of an object, if it was received.
    #[inline(always)]
    pub fn write_property(&self, index: usize, value: &mut V, incoming: &Incoming<'_>) {
        if incoming.received.contains(index) {
            let words = incoming.row.property(index);
            self.update(value, &mut Restore::new(words, incoming.vocabulary));
        }
    }
}

#[inline(always)]
fn overwrite_plain<V: Wire>(value: &V, spec: &Spec, out: &mut Overwrite<'_>) {
    value.capture(spec, out);
}

/// The values that an update brings to one object.
#[doc(hidden)]
pub struct Incoming<'a> {
    pub(crate) received: &'a PropertySet,
    pub(crate) row: Row<'a>,
    pub(crate) vocabulary: &'a Vocabulary,
}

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
        /// This and `id` are functions, so that a type that contains itself is not a cycle of
        /// constants.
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

    /// Returns true for one to four numbers. Such a value always lies in a row exactly as it is
    /// captured.
    #[inline(always)]
    pub const fn is_few_numbers(&self) -> bool {
        let number = match self {
            Self::Array(item, ..=4) => item,
            _ => self,
        };
        matches!(number, Self::Bool | Self::Int { .. } | Self::Float { .. })
    }

    /// Returns true for the shapes whose wire form starts with a length.
    #[inline(always)]
    pub const fn has_length(&self) -> bool {
        matches!(self, Self::Text | Self::Opaque(_) | Self::Vec(_))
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

    /// The keys that apply to a fast array's items. The array's `max_len` counts items, so it does
    /// not apply inside one.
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
