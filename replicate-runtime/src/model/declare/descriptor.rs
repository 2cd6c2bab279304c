//! The constants that describe a derived type, and the table that a descriptor prints as.

use std::fmt;
use std::ops::RangeInclusive;

use super::Replicated;
use super::field::{Field, Motion, Shape, Spec};
use crate::base::columns::{Align, write_columns};
use crate::base::condition::Condition;
use crate::base::error::{Error, FieldName};
use crate::model::motion::BodyReader;
use crate::model::stepping::{Controlled, InputKey, PredictKey, Saved};
use crate::model::value::Value;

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
    pub(crate) input: Option<InputKey>,
    pub(crate) predict: Option<PredictKey>,
    pub(crate) rewinds: bool,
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
            input: None,
            predict: None,
            rewinds: false,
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

    #[doc(hidden)]
    pub const fn __input<T: Controlled>(self) -> Self {
        Self { input: Some(InputKey::of::<T::Input>()), ..self }
    }

    #[doc(hidden)]
    pub const fn __predict<T: Replicated + Saved>(self, by_everyone: bool) -> Self {
        Self { predict: Some(PredictKey::of::<T>(by_everyone)), ..self }
    }

    #[doc(hidden)]
    pub const fn __rewind(self) -> Self {
        Self { rewinds: true, ..self }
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

    /// Whether the server has at most one of its objects.
    pub const fn is_singleton(&self) -> bool {
        self.placement.singleton
    }

    /// Whether it has the key `input`.
    pub const fn takes_input(&self) -> bool {
        self.input.is_some()
    }

    /// Whether it has the key `predict`.
    pub const fn is_predicted(&self) -> bool {
        self.predict.is_some()
    }

    /// Whether its objects start relevant to every connection.
    pub const fn is_always_relevant(&self) -> bool {
        self.placement.always_relevant
    }

    /// Whether its objects start relevant to their owner alone.
    pub const fn is_owner_only(&self) -> bool {
        self.placement.owner_only
    }

    /// Whether its objects start hidden from all but their team.
    pub const fn is_team_only(&self) -> bool {
        self.placement.team_only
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

    /// The property that has or holds the `position` key, if there is one.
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
    /// The type has the `authority` key, and the field does not have the `server` key.
    shared: bool,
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

    /// Whether it has the `interpolate` key, or the `body` key, which implies it, or holds a type
    /// with `interpolate` fields.
    pub const fn interpolates(&self) -> bool {
        self.spec.interpolate
    }

    /// Whether it is sent whole, as `bitcode` encodes it.
    pub const fn is_opaque(&self) -> bool {
        matches!(self.shape, Shape::Opaque(_))
    }
}

/// How an object changes hands. In every mode but `Server`, the connection that owns the object
/// writes it, and the server does while none does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transfer {
    /// A client can claim it while it has no owner, and keeps it until it releases it.
    Request,
    /// A client can take it from another, once that one has had it for the
    /// [cooldown](crate::Server::set_take_cooldown).
    Take,
    /// It stays with the player that the server gave it to, and is despawned when that one leaves.
    Player,
    /// It belongs to the [master client](crate::Server::master), whichever that is.
    Master,
    /// Only the server writes it. Ownership only decides what a connection is sent and may call.
    Server,
}

impl Transfer {
    pub(crate) const ALL: [Self; 5] =
        [Self::Request, Self::Take, Self::Player, Self::Master, Self::Server];

    /// Whether clients decide who has the object.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Request | Self::Take)
    }
}

/// Whether an object is expected to rest.
///
/// An object *sleeps* on a connection once it is dormant for it and the client has acknowledged
/// all of it. Distance then no longer removes its copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dormancy {
    /// Not dormant now.
    #[default]
    Awake,
    /// Not meant to be dormant. It behaves as `Awake` does, since nothing but the game makes an
    /// object dormant.
    Never,
    /// Dormant for every connection.
    DormantAll,
    /// Dormant for the connections that the game chooses.
    DormantPartial,
}

/// A type's attributes for relevancy, dormancy and priority.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub singleton: bool,
    pub always_relevant: bool,
    pub owner_only: bool,
    pub team_only: bool,
    pub use_owner_relevancy: bool,
    pub keep_when_irrelevant: bool,
    pub cull_distance: f32,
    pub priority: f32,
    pub update_hz: Option<f32>,
    pub dormancy: Dormancy,
    /// The index of the `position` property.
    pub position: Option<usize>,
    /// How many fields, here or in nested types, could be the position. An object may have one.
    pub positions: usize,
}

#[doc(hidden)]
impl Placement {
    pub const DEFAULT: Self = Self {
        singleton: false,
        always_relevant: false,
        owner_only: false,
        team_only: false,
        use_owner_relevancy: false,
        keep_when_irrelevant: false,
        cull_distance: 150.0,
        priority: 1.0,
        update_hz: None,
        dormancy: Dormancy::Awake,
        position: None,
        positions: 0,
    };
    /// The lowest and highest `update_hz`.
    pub const UPDATE_HZ: (f32, f32) = (0.001, 1000.0);

    /// Takes the position from the types of the properties, for a type without a `position` key.
    pub const fn nested(mut self, properties: &[Motion]) -> Self {
        self.positions = Motion::of_parts(properties).positions;
        let mut index = properties.len();
        while index > 0 {
            index -= 1;
            if properties[index].positions > 0 {
                self.position = Some(index);
            }
        }
        self
    }

    pub(crate) fn check_priority(priority: f32) -> Result<(), Error> {
        let (min, max) = (f32::MIN_POSITIVE.into(), f32::MAX.into());
        Error::check_range("the priority", priority.into(), min, max)
    }

    pub(crate) fn check_update_hz(hertz: f32) -> Result<(), Error> {
        let (min, max) = Self::UPDATE_HZ;
        Error::check_range("`update_hz`", hertz.into(), min.into(), max.into())
    }
}

/// A type that can be an object's `position`. One of two coordinates lies at z = 0.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a `position`",
    label = "not a place",
    note = "use an array of two or three floats or integers, a `glam` vector, or a derived type with a `position` field; for any other type, `with = module` can convert to one of these"
)]
pub trait Place {
    fn place(&self) -> [f64; 3];
}

macro_rules! places {
    ($($coordinate:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Place for [$coordinate; 3] {
            #[inline]
            fn place(&self) -> [f64; 3] {
                self.map(|coordinate| coordinate as f64)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Place for [$coordinate; 2] {
            #[inline]
            fn place(&self) -> [f64; 3] {
                [self[0] as f64, self[1] as f64, 0.0]
            }
        }
    )*};
}

places!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64);

#[diagnostic::do_not_recommend]
impl<T: Value<Wire: Place>> Place for T {
    #[inline]
    fn place(&self) -> [f64; 3] {
        self.__with_wire(Place::place)
    }
}

type Row = [String; 6];

const HEADINGS: [&str; 6] = ["#", "name", "type", "condition", "notify", "bounds"];
const EMPTY: &str = "-";

impl fmt::Display for TypeDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        let keys = type_keys(self);
        if !keys.is_empty() {
            write!(f, " ({})", keys.join(", "))?;
        }
        if self.properties().is_empty() {
            return f.write_str("\n  no properties");
        }

        let mut rows = vec![HEADINGS.map(String::from)];
        rows.extend(self.properties().iter().map(|property| property_row(self, property)));
        for variant in self.variants() {
            let mut heading = Row::default();
            heading[1] = format!("  {}", variant.name());
            rows.push(heading);
            rows.extend(variant.fields().iter().map(variant_field_row));
        }
        write_columns(&rows, Align::Text, f)
    }
}

/// What the type sets to other than its default.
fn type_keys(descriptor: &TypeDescriptor) -> Vec<String> {
    fn changed<T: PartialEq + fmt::Debug>(name: &str, value: T, default: T) -> Option<String> {
        (value != default).then(|| format!("{name} = {value:?}"))
    }

    let flag = |name: &str, is_set: bool| is_set.then(|| name.into());
    let default = Placement::DEFAULT;
    let keys = [
        changed("copy", descriptor.copy_mode(), CopyMode::default()),
        key("authority", descriptor.transfer().map(|transfer| format!("{transfer:?}"))),
        key("input", descriptor.input.map(|input| input.descriptor.name())),
        key(
            "predict",
            descriptor.predict.map(|it| if it.by_everyone { "Everyone" } else { "Owner" }),
        ),
        flag("rewind", descriptor.rewinds),
        flag("singleton", descriptor.is_singleton()),
        flag("always_relevant", descriptor.is_always_relevant()),
        flag("owner_only", descriptor.is_owner_only()),
        flag("team_only", descriptor.is_team_only()),
        flag("use_owner_relevancy", descriptor.uses_owner_relevancy()),
        flag("keep_when_irrelevant", descriptor.is_kept_when_irrelevant()),
        changed("cull_distance", descriptor.cull_distance(), default.cull_distance),
        changed("priority", descriptor.priority(), default.priority),
        key("update_hz", descriptor.update_hz()),
        changed("dormancy", descriptor.dormancy(), default.dormancy),
        key("position", descriptor.position().map(PropertyDescriptor::name)),
    ];
    keys.into_iter().flatten().collect()
}

fn key(name: &str, value: Option<impl fmt::Display>) -> Option<String> {
    value.map(|value| format!("{name} = {value}"))
}

fn property_row(owner: &TypeDescriptor, property: &PropertyDescriptor) -> Row {
    let notify = match (property.notifies(), property.notifies_always()) {
        (_, true) => "always",
        (true, false) => "on change",
        (false, false) => EMPTY,
    };
    [
        property.index().to_string(),
        property.name().into(),
        property.type_name().into(),
        property.condition().to_string(),
        notify.into(),
        bounds(property, owner.transfer().is_some() && !property.shared),
    ]
}

/// A variant's field is no property, so it has no index, condition or handler of its own.
fn variant_field_row(field: &PropertyDescriptor) -> Row {
    [
        String::new(),
        format!("    {}", field.name()),
        field.type_name().into(),
        String::new(),
        String::new(),
        bounds(field, false),
    ]
}

/// The keys that bound the property, as they are written.
fn bounds(property: &PropertyDescriptor, has_server_key: bool) -> String {
    let range = property.spec.range.map(|bounds| {
        let min = end(bounds.float.0, bounds.int.0);
        format!("{min}..={}", end(bounds.float.1, bounds.int.1))
    });
    let keys = [
        property.is_opaque().then(|| "opaque".into()),
        key("array_size", property.array_size()),
        key("max_len", property.max_len()),
        key("precision", property.precision()),
        key("range", range),
        key("quat_bits", property.quat_bits()),
        property.allows_non_finite().then(|| "non_finite".into()),
        property.interpolates().then(|| "interpolate".into()),
        has_server_key.then(|| "server".into()),
    ];
    let given: Vec<_> = keys.into_iter().flatten().collect();
    match given.is_empty() {
        true => EMPTY.into(),
        false => given.join(", "),
    }
}

/// A whole end prints from its integer, since a float rounds large ones.
fn end(float: f64, int: i128) -> String {
    match int as f64 == float {
        true => int.to_string(),
        false => format!("{float:?}"),
    }
}
