//! Collects types and settings, checks them, and builds a [`Schema`].

use std::any::TypeId;
use std::sync::Arc;

use super::compile::Compiler;
use super::rpcs::Rpcs;
use super::stepping::{MAX_INPUT_WORDS, MAX_TICK_RATE, StepLayout, is_stepped};
use super::{Definition, RegisteredType, Schema};
use crate::base::limits::MAX_BATCH_BYTES;
use crate::base::sort::{sort_by, sort_by_key};
use crate::model::declare::{Replicated, TypeDescriptor};
use crate::model::layout::Meaning;
use crate::model::rpc::{Rpc, RpcType};
use crate::model::value::{Bound, Capture, Defaults, MAX_VALUE_BYTES, TypeRef};
use crate::store::Factory;

const MAX_ARRAY_SIZE: usize = 64;
const MAX_LEN: usize = 64 << 20;
const MIN_CLIENT_LIMIT: usize = 64;
/// The most that a type's bounds may add up to.
const MAX_OBJECT_BYTES: usize = 256 << 20;

#[derive(Clone, Debug)]
struct Registration {
    name: String,
    id: TypeId,
    reference: TypeRef,
    descriptor: &'static TypeDescriptor,
    factory: Factory,
}

/// Collects the types and settings of a [`Schema`]. The order of calls does not matter.
#[derive(Clone, Debug)]
#[must_use]
pub struct SchemaBuilder {
    registrations: Vec<Registration>,
    rpcs: Vec<RpcType>,
    opaque_from_clients: bool,
    defaults: Defaults,
    notify_on_authority: bool,
    tick_rate: Option<u32>,
}

impl SchemaBuilder {
    pub(super) fn new() -> Self {
        Self {
            registrations: Vec::new(),
            rpcs: Vec::new(),
            opaque_from_clients: false,
            defaults: Defaults { array_size: None, max_len: None, client_limit: 16 << 10 },
            notify_on_authority: true,
            tick_rate: None,
        }
    }

    /// Lets `T` be spawned. A type that only appears inside others needs no registration.
    pub fn register<T: Replicated + Default>(self) -> Self {
        self.register_as::<T>(T::descriptor().name())
    }

    /// Registers `T` under another name, as two uses of one generic type need.
    pub fn register_as<T: Replicated + Default>(mut self, name: impl Into<String>) -> Self {
        self.registrations.push(Registration {
            name: name.into(),
            id: TypeId::of::<T>(),
            reference: TypeRef::of::<T>(),
            descriptor: T::descriptor(),
            factory: Factory::of::<T>(),
        });
        self
    }

    /// Lets `R` be called or sent. The type that it is called on must be registered too.
    pub fn register_rpc<R: Rpc>(mut self) -> Self {
        self.rpcs.push(RpcType::of::<R>());
        self
    }

    /// Allows opaque values in calls to the server, and in properties that clients write.
    ///
    /// They are refused by default, for two reasons. `max_len` bounds their bytes, but not what
    /// `bitcode` allocates to decode them. And a NaN or an infinity inside one is found only through
    /// the type's `PartialEq`.
    pub fn opaque_from_clients(mut self, allow: bool) -> Self {
        self.opaque_from_clients = allow;
        self
    }

    /// Cuts each `Vec` and `VecDeque` without `array_size` to this many items, from 1 to 64. Unless
    /// it is set, they arrive whole.
    pub fn default_array_size(mut self, items: usize) -> Self {
        self.defaults.array_size = Some(items);
        self
    }

    /// Gives each string and opaque value without `max_len` this one. Unless it is set, they
    /// arrive whole.
    pub fn default_max_len(mut self, bytes: usize) -> Self {
        self.defaults.max_len = Some(bytes);
        self
    }

    /// The bytes that a client may send in the unbounded lists, strings and opaque values of one
    /// call or property: from 64 to 16 MiB, and 16 KiB unless set. A number counts as at least four
    /// bytes. The items of a `FastArray` may take 64 times as much together.
    pub fn client_value_limit(mut self, bytes: usize) -> Self {
        self.defaults.client_limit = bytes;
        self
    }

    /// Whether handlers also run on the authority, when a change is copied to the shadow.
    /// They do unless this turns it off.
    pub fn notify_on_authority(mut self, notify: bool) -> Self {
        self.notify_on_authority = notify;
        self
    }

    /// How many ticks the server runs in a second: from 1 to 500. A schema needs it if any type has
    /// `input`, `predict` or `rewind`, since both sides must then step by the same time.
    pub fn tick_rate(mut self, hertz: u32) -> Self {
        self.tick_rate = Some(hertz);
        self
    }

    /// Checks the types against each other, and lays them out.
    pub fn build(mut self) -> Result<Schema, SchemaError> {
        self.check_defaults()?;
        let by_id = self.order_types()?;
        let names: Vec<_> =
            self.registrations.iter().map(|r| (r.reference, r.name.as_str())).collect();
        let mut compiler = Compiler::new(self.defaults, &names);
        let stepped = self.registrations.iter().find(|r| is_stepped(r.descriptor));
        match (self.tick_rate, stepped) {
            (Some(hertz @ 1..=MAX_TICK_RATE), _) => {
                compiler.manifest.add_type("#[schema]");
                compiler.manifest.add_field("tick_rate", &hertz.to_string());
            }
            (Some(hertz), _) => return Err(SchemaError::TickRate(hertz)),
            (None, Some(stepped)) => return Err(SchemaError::NoTickRate(stepped.name.clone())),
            (None, None) => {}
        }
        // The manifest has types and RPCs together, in order of name.
        sort_by_key(&mut self.rpcs, |rpc| rpc.descriptor.name());
        let (mut types, mut rpcs) = (Vec::new(), Rpcs::default());
        let mut unlisted = self.rpcs.iter().peekable();
        for next in self.registrations.iter().map(Some).chain([None]) {
            while let Some(rpc) =
                unlisted.next_if(|rpc| next.is_none_or(|r| rpc.descriptor.name() < &*r.name))
            {
                rpcs.add(rpc, self.opaque_from_clients, &mut compiler)?;
            }
            types.extend(next.map(|r| r.lay_out(&mut compiler)).transpose()?);
        }
        let max_authority_len =
            check_client_writes(&types, self.opaque_from_clients, self.defaults.client_limit)?;
        let schema = Schema(Arc::new(Definition {
            max_authority_len,
            tick_rate: self.tick_rate,
            is_stepped: stepped.is_some(),
            rewinds: types.iter().any(|each| each.descriptor.rewinds),
            types,
            rpcs,
            by_id,
            manifest: compiler.manifest,
            defaults: self.defaults,
            notify_on_authority: self.notify_on_authority,
        }));
        check_default_values(&schema)?;
        Ok(schema)
    }

    fn check_defaults(&self) -> Result<(), SchemaError> {
        let Defaults { array_size, max_len, client_limit } = self.defaults;
        if let Some(size) = array_size.filter(|size| !(1..=MAX_ARRAY_SIZE).contains(size)) {
            return Err(SchemaError::DefaultArraySize(size));
        }
        if let Some(len) = max_len.filter(|len| !(1..=MAX_LEN).contains(len)) {
            return Err(SchemaError::DefaultMaxLen(len));
        }
        if !(MIN_CLIENT_LIMIT..=MAX_VALUE_BYTES).contains(&client_limit) {
            return Err(SchemaError::ClientValueLimit(client_limit));
        }
        Ok(())
    }

    /// Sorts the types by name, and returns their indices in order of `TypeId`.
    fn order_types(&mut self) -> Result<Vec<(TypeId, usize)>, SchemaError> {
        let types = &mut self.registrations;
        sort_by(types, |a, b| a.name.cmp(&b.name));
        types.dedup_by(|a, b| a.name == b.name && a.id == b.id);
        if types.first().is_some_and(|first| first.name.is_empty()) {
            return Err(SchemaError::EmptyName);
        }
        if let Some(pair) = types.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(SchemaError::DuplicateName(pair[0].name.clone()));
        }
        let mut by_id: Vec<_> = types.iter().map(|r| r.id).zip(0..).collect();
        sort_by(&mut by_id, Ord::cmp);
        let name = |place: usize| types[place].name.clone();
        match by_id.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(SchemaError::TwoNames(name(pair[0].1), name(pair[1].1))),
            None => Ok(by_id),
        }
    }
}

impl Registration {
    fn lay_out(&self, compiler: &mut Compiler<'_>) -> Result<RegisteredType, SchemaError> {
        let properties = self.descriptor.properties();
        compiler.manifest.add_type(&self.name);
        let layout = compiler.object(properties)?;
        if layout.max_value_words() > MAX_OBJECT_BYTES / 4 {
            return Err(SchemaError::TooLarge(self.name.clone()));
        }
        if self.descriptor.placement.positions > 1 {
            return Err(SchemaError::TwoPositions(self.name.clone()));
        }
        Ok(RegisteredType {
            name: self.name.clone(),
            reference: self.reference,
            descriptor: self.descriptor,
            layout: Arc::new(layout),
            factory: self.factory,
            stepping: StepLayout::new(self.descriptor, compiler)?,
        })
    }
}

/// Checks that each type's `Default` can be sent, since it is the first baseline of every object.
fn check_default_values(schema: &Schema) -> Result<(), SchemaError> {
    let mut capture = Capture::new(schema.vocabulary());
    for registered in schema.types() {
        (registered.factory.capture_default)(&mut capture);
        capture.note_oversized(&registered.layout);
        let mut overflows = capture.overflows().iter();
        if let Some(overflow) =
            overflows.find(|o| matches!(o.bound, Bound::OpaqueLen(_) | Bound::Size(_)))
        {
            let (type_name, field) = (overflow.owner, overflow.field);
            return Err(SchemaError::OversizedDefault { type_name, field });
        }
    }
    Ok(())
}

/// An upper bound on the bytes that a message about authority holds besides values.
const AUTHORITY_PREAMBLE_BYTES: usize = 128;

/// Checks the properties that clients write. Returns an upper bound on the bytes of a client's
/// message about authority, or 0 if no type has the `authority` key.
fn check_client_writes(
    types: &[RegisteredType],
    allow_opaque: bool,
    client_limit: usize,
) -> Result<usize, SchemaError> {
    let mut max_len = 0;
    for registered in types.iter().filter(|each| each.descriptor.transfer().is_some()) {
        let (layout, mut words) = (&registered.layout, 0_usize);
        for index in layout.client_written.iter() {
            let (type_name, property) = (registered.descriptor.name(), &layout.properties[index]);
            let field = registered.descriptor.properties()[index].name();
            let (node, max_words) = match layout.array(index) {
                Some((_, array)) => (&array.item, array.max_client_words(client_limit)),
                None => (&property.node, property.node.max_words_within(client_limit)),
            };
            if node.has(Meaning::Name) {
                return Err(SchemaError::NameWrittenByClient { type_name, field });
            } else if node.has_opaque() && !allow_opaque {
                return Err(SchemaError::OpaqueWrittenByClient { type_name, field });
            }
            words = words.saturating_add(max_words).saturating_add(1);
        }
        // A word takes at most five bytes.
        let len =
            words.saturating_mul(5).saturating_add(MAX_BATCH_BYTES + AUTHORITY_PREAMBLE_BYTES);
        max_len = max_len.max(len);
    }
    Ok(max_len)
}

/// Why a schema could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// Two types have one name.
    #[error("two types are named `{0}`; register one with `register_as`")]
    DuplicateName(String),
    /// One type was registered under two names.
    #[error("one type is registered as both `{0}` and `{1}`")]
    TwoNames(String, String),
    /// `register_as` was given an empty name.
    #[error("a type cannot be registered under an empty name")]
    EmptyName,
    /// A type contains itself, so its size has no bound.
    #[error(
        "`{type_name}.{field}` makes a type contain itself; refer to an object with a `Handle`"
    )]
    #[non_exhaustive]
    Recursive {
        /// The type that declares the field.
        type_name: &'static str,
        /// The field that closes the cycle.
        field: &'static str,
    },
    /// A `FastArray` or a `FastMap` is inside another value.
    #[error(
        "`{type_name}.{field}` puts a `FastArray` or `FastMap` inside another value; move it to the object"
    )]
    #[non_exhaustive]
    NestedFastArray {
        /// The type that declares the field.
        type_name: &'static str,
        /// The field that holds the array.
        field: &'static str,
    },
    /// A type's declared bounds allow an object of more than 256 MiB. A `FastArray`, or a `Vec`
    /// without a bound, counts as one item.
    #[error(
        "the bounds of `{0}` allow more than 256 MiB; lower its `array_size` or `max_len` keys"
    )]
    TooLarge(String),
    /// A type's `Default` holds an opaque value past its bound, or any value past the limit, so it
    /// has no valid value to start from.
    #[error("the default of `{type_name}.{field}` is over its `max_len`, or the limit of 16 MiB")]
    #[non_exhaustive]
    OversizedDefault {
        /// The type that declares the field.
        type_name: &'static str,
        /// The field.
        field: &'static str,
    },
    /// Two RPCs have one name.
    #[error("two RPCs are named `{0}`; give one a `#[rep(name = \"...\")]`")]
    DuplicateRpc(&'static str),
    /// An RPC is called on a type that is not in the schema.
    #[error("`{rpc}` is called on `{type_name}`, which is not in the schema; register it")]
    #[non_exhaustive]
    UnregisteredTarget {
        /// The RPC.
        rpc: &'static str,
        /// The type that its `on` names.
        type_name: &'static str,
    },
    /// An RPC's bounds allow arguments of more than 16 MiB.
    #[error("the bounds of `{0}` allow more than 16 MiB; lower its `array_size` or `max_len` keys")]
    RpcTooLarge(&'static str),
    /// An RPC to the server has an opaque value, and the schema does not allow that.
    #[error("`{0}` takes an opaque value from clients; remove it, or call `opaque_from_clients`")]
    OpaqueFromClient(&'static str),
    /// Clients write an opaque value, and the schema does not allow that.
    #[error(
        "`{type_name}.{field}` takes an opaque value from clients; mark it `server`, or call `opaque_from_clients`"
    )]
    #[non_exhaustive]
    OpaqueWrittenByClient {
        /// The object's type.
        type_name: &'static str,
        /// The property that is or holds the value.
        field: &'static str,
    },
    /// Clients write a `Name`, with which one of them could fill the server's table of names.
    #[error(
        "`{type_name}.{field}` takes a `Name` from clients; mark it `server`, or use a `String`"
    )]
    #[non_exhaustive]
    NameWrittenByClient {
        /// The object's type.
        type_name: &'static str,
        /// The property that is or holds the name.
        field: &'static str,
    },
    /// The default array size is not from 1 to 64.
    #[error("the default array size is {0}, and must be from 1 to {MAX_ARRAY_SIZE}")]
    DefaultArraySize(usize),
    /// The default length is not from 1 byte to 64 MiB.
    #[error("the default `max_len` is {0}, and must be from 1 to {MAX_LEN}")]
    DefaultMaxLen(usize),
    /// The limit on a client's values is not from 64 bytes to 16 MiB.
    #[error(
        "`client_value_limit` is {0}, and must be from {MIN_CLIENT_LIMIT} to {MAX_VALUE_BYTES}"
    )]
    ClientValueLimit(usize),
    /// An object's type holds several values that each have a `position`, and does not choose one.
    #[error(
        "`{0}` holds more than one position; put `#[rep(position)]` on the field that is its place"
    )]
    TwoPositions(String),
    /// A type has `input`, `predict` or `rewind`, and the schema has no tick rate.
    #[error("`{0}` needs a fixed tick rate; give one to `SchemaBuilder::tick_rate`")]
    NoTickRate(String),
    /// The tick rate is not from 1 to 500.
    #[error("the tick rate is {0}, and must be from 1 to {MAX_TICK_RATE}")]
    TickRate(u32),
    /// An input can hold more than 64 numbers, a `Name` or an opaque value.
    #[error(
        "the input `{0}` may hold {MAX_INPUT_WORDS} numbers, and no `Name` or opaque value; bound it with `array_size` and `max_len`, or send the value in a call"
    )]
    UnfitInput(&'static str),
}
