//! Constants that describe a derived type.

use std::ops::RangeInclusive;

use super::field::Field;
use super::placement::{Dormancy, Placement};
use super::shape::{Shape, Spec};
use super::transfer::Transfer;
use crate::base::condition::Condition;
use crate::base::error::FieldName;
use crate::model::motion::BodyReader;

/// When an object's live values are copied to the shadow, from which they are sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CopyMode {
    /// In every tick in which the object was borrowed mutably.
    #[default]
    Auto,
    /// At its spawn, and in the tick after [`Server::request_copy`](crate::Server::request_copy).
    Manual,
}

/// A derived type's name, properties and defaults. It prints as a table.
#[derive(Clone, Copy, Debug)]
pub struct TypeDescriptor {
    name: &'static str,
    properties: &'static [PropertyDescriptor],
    variants: &'static [VariantDescriptor],
    copy_mode: CopyMode,
    transfer: Option<Transfer>,
    pub(crate) placement: Placement,
    pub(crate) read_body: Option<BodyReader>,
}

impl TypeDescriptor {
    #[doc(hidden)]
    pub const fn __new(name: &'static str, properties: &'static [PropertyDescriptor]) -> Self {
        Self {
            name,
            properties,
            variants: &[],
            copy_mode: CopyMode::Auto,
            transfer: None,
            placement: Placement::DEFAULT,
            read_body: None,
        }
    }

    #[doc(hidden)]
    pub const fn __variants(self, variants: &'static [VariantDescriptor]) -> Self {
        Self { variants, ..self }
    }

    #[doc(hidden)]
    pub const fn __copy(self, copy_mode: CopyMode) -> Self {
        Self { copy_mode, ..self }
    }

    #[doc(hidden)]
    pub const fn __authority(self, transfer: Transfer) -> Self {
        Self { transfer: Some(transfer), ..self }
    }

    #[doc(hidden)]
    pub const fn __placement(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }

    #[doc(hidden)]
    pub const fn __body(self, read_body: BodyReader) -> Self {
        Self { read_body: Some(read_body), ..self }
    }

    /// The type's name in a schema, unless registration gives it another.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The replicated fields, in order. An enum has one property, `value`, which is all of it.
    pub const fn properties(&self) -> &'static [PropertyDescriptor] {
        self.properties
    }

    /// The property of this name. Those of a tuple struct are named by their position.
    pub fn property(&self, name: &str) -> Option<&'static PropertyDescriptor> {
        self.properties.iter().find(|property| property.name() == name)
    }

    /// An enum's variants, in order. A struct has none.
    pub const fn variants(&self) -> &'static [VariantDescriptor] {
        self.variants
    }

    /// The copy mode with which objects of this type start.
    pub const fn copy_mode(&self) -> CopyMode {
        self.copy_mode
    }

    /// Its `authority` key: the transfer mode with which its objects start. No client writes a
    /// type that has none.
    pub const fn transfer(&self) -> Option<Transfer> {
        self.transfer
    }

    /// Whether its objects start relevant to every connection.
    pub const fn is_always_relevant(&self) -> bool {
        self.placement.always_relevant
    }

    /// Whether its objects start relevant to their owner alone.
    pub const fn is_owner_only(&self) -> bool {
        self.placement.owner_only
    }

    /// Whether its objects start relevant wherever the object that owns them is.
    pub const fn uses_owner_relevancy(&self) -> bool {
        self.placement.use_owner_relevancy
    }

    /// Whether a copy is kept, frozen, when its relevancy ends.
    pub const fn is_kept_when_irrelevant(&self) -> bool {
        self.placement.keep_when_irrelevant
    }

    /// The distance from a viewer within which its objects start relevant, if they have a place.
    pub const fn cull_distance(&self) -> f32 {
        self.placement.cull_distance
    }

    /// The priority with which its objects start.
    pub const fn priority(&self) -> f32 {
        self.placement.priority
    }

    /// The limit on updates per second with which its objects start, if there is one.
    pub const fn update_hz(&self) -> Option<f32> {
        self.placement.update_hz
    }

    /// The dormancy with which its objects start.
    pub const fn dormancy(&self) -> Dormancy {
        self.placement.dormancy
    }

    /// The property with the `position` key, if there is one.
    pub const fn position(&self) -> Option<&'static PropertyDescriptor> {
        match self.placement.position {
            Some(index) => Some(&self.properties[index]),
            None => None,
        }
    }
}

/// One variant of a derived enum.
#[derive(Clone, Copy, Debug)]
pub struct VariantDescriptor {
    name: &'static str,
    fields: &'static [PropertyDescriptor],
}

impl VariantDescriptor {
    #[doc(hidden)]
    pub const fn __new(name: &'static str, fields: &'static [PropertyDescriptor]) -> Self {
        Self { name, fields }
    }

    /// The variant's name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The variant's replicated fields, in order.
    pub const fn fields(&self) -> &'static [PropertyDescriptor] {
        self.fields
    }
}

/// When a property's handler is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Notify {
    Never,
    OnChange,
    Always,
}

/// One replicated field and its attributes.
#[derive(Clone, Copy, Debug)]
pub struct PropertyDescriptor {
    index: usize,
    type_name: &'static str,
    condition: Condition,
    notify: Notify,
    /// Its type has `authority`, and it does not have `server`.
    pub(super) shared: bool,
    /// The name of the type that declares it, and its own.
    path: [&'static str; 2],
    pub(crate) spec: Spec,
    pub(crate) shape: Shape,
}

impl PropertyDescriptor {
    #[doc(hidden)]
    pub const fn __new<V>(
        index: usize,
        type_name: &'static str,
        field: &Field<V>,
        condition: Condition,
        notify: Notify,
    ) -> Self {
        let (spec, shape) = (field.spec, field.shape);
        let path = [spec.owner, spec.field];
        Self { index, type_name, condition, notify, shared: false, path, spec, shape }
    }

    pub(crate) fn field_name(&'static self) -> FieldName {
        FieldName::new(&self.path)
    }

    #[doc(hidden)]
    pub const fn __shared(self) -> Self {
        Self { shared: true, ..self }
    }

    /// Whether a client that writes the object writes this property. It does unless the field
    /// has the `server` key, or a condition that can withhold it from the owner.
    pub const fn is_client_written(&self) -> bool {
        use Condition::{InitialOrOwner, None, OwnerOnly, ReplayOrOwner};
        self.shared && matches!(self.condition, None | OwnerOnly | InitialOrOwner | ReplayOrOwner)
    }

    /// The field's name, or its position in a tuple struct.
    pub const fn name(&self) -> &'static str {
        self.spec.field
    }

    /// Its place among the type's properties. Skipped fields do not count.
    pub const fn index(&self) -> usize {
        self.index
    }

    /// The field's type, as the source spells it.
    pub const fn type_name(&self) -> &'static str {
        self.type_name
    }

    /// Who receives it.
    pub const fn condition(&self) -> Condition {
        self.condition
    }

    /// Whether it has a handler.
    pub const fn notifies(&self) -> bool {
        !matches!(self.notify, Notify::Never)
    }

    /// Whether its handler is called on every receipt, even of a value that the copy had.
    pub const fn notifies_always(&self) -> bool {
        matches!(self.notify, Notify::Always)
    }

    /// Its `array_size` key. A `Vec` without one takes the schema's default.
    pub const fn array_size(&self) -> Option<usize> {
        self.spec.array_size
    }

    /// Its `max_len` key: items for a `FastArray`, and otherwise bytes. A string or opaque value
    /// without one takes the schema's default, if that is set.
    pub const fn max_len(&self) -> Option<usize> {
        self.spec.max_len
    }

    /// Its `precision` key.
    pub const fn precision(&self) -> Option<f64> {
        self.spec.precision
    }

    /// Its `range` key.
    pub fn range(&self) -> Option<RangeInclusive<f64>> {
        self.spec.range.map(|bounds| bounds.float.0..=bounds.float.1)
    }

    /// Its `quat_bits` key.
    pub const fn quat_bits(&self) -> Option<u32> {
        self.spec.quat_bits
    }

    /// Whether it has the `non_finite` key, which lets clients send a NaN or an infinity in it.
    pub const fn allows_non_finite(&self) -> bool {
        self.spec.non_finite
    }

    /// Whether it has the `interpolate` key, or the `body` key, which implies it.
    pub const fn interpolates(&self) -> bool {
        self.spec.interpolate
    }

    /// Whether it is sent whole, as `bitcode` encodes it.
    pub const fn is_opaque(&self) -> bool {
        matches!(self.shape, Shape::Opaque(_))
    }
}
