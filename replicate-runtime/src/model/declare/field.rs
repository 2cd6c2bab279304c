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
    /// What the keys of derived types inside its value ask of an object.
    pub motion: Motion,
    pub(crate) capture: fn(&V, &Spec, &mut Capture),
    pub(crate) overwrite: fn(&V, &Spec, &mut Overwrite<'_>),
    prefetch: fn(&V),
    load: fn(&Spec, &mut Restore<'_>) -> V,
    update: fn(&mut V, &Spec, &mut Restore<'_>),
    position: fn(&V) -> Option<[f64; 3]>,
    blend: fn(&mut V, &V, f32),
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
            spec: spec.with_motion(V::MOTION),
            shape: V::SHAPE,
            motion: V::MOTION,
            capture: V::capture,
            overwrite: overwrite_plain,
            prefetch: V::prefetch,
            load: V::load,
            update: V::update,
            position: V::nested_position,
            blend: V::blend_nested,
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
            motion: Motion::NONE,
            capture: opaque::capture,
            overwrite: |value, spec, out| opaque::capture(value, spec, out),
            prefetch: |_| {},
            load: opaque::load,
            update: |value, spec, input| *value = opaque::load(spec, input),
            position: |_| None,
            blend: |_, _, _| {},
            as_array: |_| None,
            as_array_ref: |_| None,
        }
    }

    /// A field that travels as what the module of its `with` key makes of it.
    pub const fn with<W: PropertyType>(spec: Spec, module: With<V, W>) -> Self {
        Self {
            spec: spec.with_motion(W::MOTION),
            shape: Shape::stand_in::<W>(module.interior_mutability),
            motion: W::MOTION,
            capture: module.capture,
            overwrite: module.overwrite,
            prefetch: |_| {},
            load: module.load,
            update: module.update,
            position: |_| None,
            blend: |_, _, _| {},
            as_array: |_| None,
            as_array_ref: |_| None,
        }
    }

    /// A `with` field as a field of its wire type, which is what is smoothed.
    #[inline(always)]
    pub fn stand_in<W: PropertyType>(&self, _to_wire: fn(&V) -> W) -> Field<W> {
        Field::plain(self.spec)
    }

    /// This field in a value whose own field has the keys `outer`.
    #[inline(always)]
    pub fn within(&self, outer: &Spec) -> Self {
        Self { spec: self.spec.within(outer), ..*self }
    }

    #[inline(always)]
    pub fn position(&self, value: &V) -> Option<[f64; 3]> {
        (self.position)(value)
    }

    #[inline(always)]
    pub fn blend(&self, value: &mut V, to: &V, share: f32) {
        (self.blend)(value, to, share);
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

/// The functions of a `with` key's module, which makes a `W` of a `V`. A constant cannot hold a
/// closure over `to_wire`, so generated code spells out each use of it.
#[doc(hidden)]
pub struct With<V, W> {
    /// Names `W`.
    pub to_wire: fn(&V) -> W,
    pub interior_mutability: bool,
    pub capture: fn(&V, &Spec, &mut Capture),
    pub overwrite: fn(&V, &Spec, &mut Overwrite<'_>),
    pub load: fn(&Spec, &mut Restore<'_>) -> V,
    pub update: fn(&mut V, &Spec, &mut Restore<'_>),
}

#[doc(hidden)]
impl<V, W: Wire> With<V, W> {
    #[inline(always)]
    pub fn load(_to_wire: fn(&V) -> W, spec: &Spec, input: &mut Restore<'_>) -> W {
        W::load(spec, input)
    }
}

/// The `position` and `interpolate` keys inside a value.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Motion {
    /// How many of its fields could be an object's position.
    pub positions: usize,
    pub is_smoothed: bool,
}

#[doc(hidden)]
impl Motion {
    pub const NONE: Self = Self { positions: 0, is_smoothed: false };

    pub const fn of_parts(mut parts: &[Self]) -> Self {
        let mut all = Self::NONE;
        while let [part, rest @ ..] = parts {
            all.positions += part.positions;
            all.is_smoothed |= part.is_smoothed;
            parts = rest;
        }
        all
    }

    pub const fn without_position(self) -> Self {
        Self { positions: 0, ..self }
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
    Duration,
    NonZero(&'static Shape),
    Opaque(OpaqueShape),
    /// The stand-in of a `Value` that can change behind a shared reference.
    Shared(&'static Shape),
    Option(&'static Shape),
    Result(&'static Shape, &'static Shape),
    Tuple(&'static [Shape]),
    Array(&'static Shape, usize),
    Vec(&'static Shape),
    Queue(&'static Shape),
    /// Its keys and its values. A set's values are `()`.
    Map(&'static Shape, &'static Shape),
    FastArray(&'static Shape),
    /// The key and the value of a `FastMap`, which is a fast array of these.
    Entry(&'static Shape, &'static Shape),
    Derived {
        /// This and `id` are functions, so that a type that contains itself is not a cycle of
        /// constants.
        descriptor: fn() -> &'static TypeDescriptor,
        id: fn() -> TypeId,
        /// False if the type has attributes that work only on an object.
        nests: bool,
        /// Whether it spells a field's type as `FastArray`. The schema finds those behind aliases,
        /// and every `FastMap`, which games also use as a name for a `HashMap`.
        has_array: bool,
        /// The types of its fields that have a type parameter, which a field's keys reach.
        generic: &'static [Shape],
    },
}

#[doc(hidden)]
impl Shape {
    pub const fn derived<T: Replicated>(
        nests: bool,
        has_array: bool,
        generic: &'static [Self],
    ) -> Self {
        Self::Derived { descriptor: T::descriptor, id: TypeId::of::<T>, nests, has_array, generic }
    }

    /// The shape of a type for which a `W` stands in.
    ///
    /// Both wrappers hide the stand-in from the enclosing type. Otherwise a `Vec` of values that
    /// stand in as `u8` would count as a blob, and four that stand in as `f32` as a quaternion.
    pub(crate) const fn stand_in<W: Wire>(interior_mutability: bool) -> Self {
        match interior_mutability {
            true => Self::Shared(const { &W::SHAPE }),
            false => Self::Tuple(const { &[W::SHAPE] }),
        }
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
        matches!(self, Self::Text | Self::Opaque(_) | Self::Vec(_) | Self::Queue(_) | Self::Map(..))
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
    pub(crate) is_finite: fn(&[u8]) -> bool,
    /// What the schema's fingerprint covers of the type.
    pub(crate) describe: fn() -> String,
}

/// A field's keys. Each applies to every part of the field's type that can take it, down to
/// the next derived type. The keys for numbers go on into that type's generic fields.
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
    /// Whether the field's type has a type parameter.
    pub is_generic: bool,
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
            is_generic: false,
        }
    }

    /// The keys that apply to a fast array's items. The array's `max_len` counts items, so it does
    /// not apply inside one.
    pub const fn of_items(&self) -> Self {
        Self { max_len: None, ..*self }
    }

    /// None apply to a map's keys, since two keys that were rounded or cut could become one.
    #[inline(always)]
    pub(crate) const fn of_keys(&self) -> Self {
        Self::new(self.owner, self.field)
    }

    /// The keys in force in a value whose own field has the keys `outer`. A generic field takes from
    /// there the keys for numbers that it lacks.
    #[inline(always)]
    pub(crate) fn within(&self, outer: &Self) -> Self {
        if !self.is_generic {
            return *self;
        }
        Self {
            precision: self.precision.or(outer.precision),
            range: self.range.or(outer.range),
            quat_bits: self.quat_bits.or(outer.quat_bits),
            non_finite: self.non_finite || outer.non_finite,
            ..*self
        }
    }

    const fn with_motion(self, motion: Motion) -> Self {
        Self { interpolate: self.interpolate || motion.is_smoothed, ..self }
    }
}

/// Both ends of a `range`, inclusive, as floats use them and as integers do.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Bounds {
    pub float: (f64, f64),
    pub int: (i128, i128),
}
