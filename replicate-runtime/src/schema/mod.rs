//! The types and RPCs that two peers agree on, laid out for the wire.
//!
//! [`SchemaBuilder`] checks the registered types, and compiles each descriptor to a layout. The
//! [`Schema`] never changes afterwards. Peers with equal fingerprints have equal layouts, and
//! number their types and RPCs alike. The server, the client and the codecs all read it.

mod builder;
mod compile;
mod manifest;
mod rpcs;
mod stepping;

use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

pub use builder::{SchemaBuilder, SchemaError};
pub(crate) use manifest::{Line, Manifest};
pub(crate) use rpcs::RegisteredRpc;
pub(crate) use stepping::InputLayout;

use crate::base::error::Error;
use crate::model::declare::{Replicated, TypeDescriptor};
use crate::model::layout::Layout;
use crate::model::value::{Capture, Defaults, Names, TypeRef, Vocabulary};
use crate::store::{Factory, Table};

/// The types that a server and its clients replicate. Clones share it.
///
/// Both sides must build the same schema, or the handshake refuses the client.
#[derive(Clone)]
pub struct Schema(Arc<Definition>);

struct Definition {
    /// In order of name, so that the order of registration does not matter.
    types: Vec<RegisteredType>,
    /// The index in `types` of each type, sorted by id.
    by_id: Vec<(TypeId, usize)>,
    rpcs: rpcs::Rpcs,
    manifest: Manifest,
    defaults: Defaults,
    notify_on_authority: bool,
    /// An upper bound on the bytes of a client's message about authority. It is 0 if no type has
    /// the `authority` key.
    max_authority_len: usize,
    tick_rate: Option<u32>,
    is_stepped: bool,
    rewinds: bool,
}

pub(crate) struct RegisteredType {
    pub name: String,
    pub reference: TypeRef,
    pub descriptor: &'static TypeDescriptor,
    pub layout: Arc<Layout>,
    pub factory: Factory,
    stepping: stepping::StepLayout,
}

impl Schema {
    /// Starts an empty schema.
    pub fn builder() -> SchemaBuilder {
        SchemaBuilder::new()
    }

    /// A hash of everything that affects the wire. It does not depend on the compiler, the
    /// platform or the order of registration.
    pub fn fingerprint(&self) -> u64 {
        self.0.manifest.fingerprint()
    }

    /// Each registered type's name in this schema and its descriptor, in order of name.
    pub fn descriptors(&self) -> impl Iterator<Item = (&str, &'static TypeDescriptor)> {
        self.types().iter().map(|registered| (registered.name.as_str(), registered.descriptor))
    }

    /// The name under which the type that `reference` names is registered.
    pub fn name_of(&self, reference: TypeRef) -> Option<&str> {
        Some(&self.types()[self.index_of(reference.id()?)?].name)
    }

    /// The names of the RPCs that run a `handler` on their object, in place of becoming an event.
    pub fn handled_rpcs(&self) -> impl Iterator<Item = &str> {
        self.rpcs().iter().filter(|rpc| rpc.spec.handler).map(|rpc| rpc.name)
    }

    /// An empty table for each type, in the schema's order.
    pub(crate) fn new_tables(&self, capture: &mut Capture) -> impl Iterator<Item = Table> {
        self.types().iter().map(
            |RegisteredType { descriptor, reference, layout, factory, .. }| {
                Table::new(descriptor, *reference, layout, factory, capture)
            },
        )
    }

    pub(crate) fn types(&self) -> &[RegisteredType] {
        &self.0.types
    }

    pub(crate) fn index_of(&self, id: TypeId) -> Option<usize> {
        let place = self.0.by_id.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(self.0.by_id[place].1)
    }

    /// The index of `T` among the types, or the error for an unregistered type.
    pub(crate) fn type_index<T: Replicated>(&self) -> Result<usize, Error> {
        self.index_of(TypeId::of::<T>()).ok_or(Error::Unregistered(type_name::<T>()))
    }

    /// Whether any type has the `authority` key.
    pub(crate) fn has_authority(&self) -> bool {
        self.0.max_authority_len != 0
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    pub(crate) fn client_value_limit(&self) -> usize {
        self.0.defaults.client_limit
    }

    pub(crate) fn notifies_on_authority(&self) -> bool {
        self.0.notify_on_authority
    }

    /// The vocabulary with which a peer starts.
    pub(crate) fn vocabulary(&self) -> Vocabulary {
        Vocabulary {
            defaults: self.0.defaults,
            types: self.types().iter().map(|registered| registered.reference).collect(),
            names: Names::default(),
        }
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.descriptors().map(|(name, _)| name).collect();
        f.debug_tuple("Schema").field(&names).finish()
    }
}
