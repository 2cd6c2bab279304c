use super::shape::{Shape, Spec};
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
