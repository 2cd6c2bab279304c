//! The RPCs of a schema.

use std::any::{TypeId, type_name};

use super::Schema;
use super::builder::SchemaError;
use super::compile::Compiler;
use crate::base::error::Error;
use crate::base::limits::MAX_MISPREDICTIONS_BYTES;
use crate::model::declare::{PropertyDescriptor, Spec};
use crate::model::layout::{Meaning, Node};
use crate::model::rpc::{Destination, Rpc, RpcSpec, RpcType, RpcVtable};
use crate::model::value::{MAX_VALUE_BYTES, Name};

/// The most that an RPC's bounds may add up to.
const MAX_ARGUMENT_BYTES: usize = 16 << 20;
/// An upper bound on the bytes that a call's message holds besides arguments.
const PREAMBLE_BYTES: usize = 48;

pub(crate) struct RegisteredRpc {
    pub name: &'static str,
    pub spec: RpcSpec,
    /// The index of the type that it is called on.
    pub target: Option<usize>,
    pub arguments: Vec<Node>,
    /// The declaration of each argument.
    pub fields: &'static [PropertyDescriptor],
    /// The bytes that the unbounded parts of the arguments may take together.
    pub limit: usize,
    /// The most that the arguments may weigh in words, with the text of each name.
    pub max_weight: usize,
    pub has_names: bool,
    pub vtable: RpcVtable,
}

#[derive(Default)]
pub(super) struct Rpcs {
    /// In order of name. Each request is followed by its reply.
    all: Vec<RegisteredRpc>,
    by_id: Vec<(TypeId, usize)>,
    /// An upper bound on the bytes of a call to the server.
    max_len: usize,
}

impl RegisteredRpc {
    /// `name` is the RPC's own, or for a reply that of its request.
    fn new(
        name: &'static str,
        rpc: &RpcType,
        compiler: &mut Compiler<'_>,
    ) -> Result<Self, SchemaError> {
        let RpcSpec { to, unreliable, any_caller, immediate, target, is_reply, .. } = rpc.spec;
        let find = |(id, type_name): (fn() -> TypeId, _)| {
            let place = compiler.types.iter().position(|each| each.0.id() == Some(id()));
            place.ok_or(SchemaError::UnregisteredTarget { rpc: name, type_name })
        };
        let target = target.map(find).transpose()?;
        let on = target.map_or("", |place| compiler.types[place].1);
        let limit = match to {
            Destination::Server => compiler.defaults.client_limit,
            _ => MAX_VALUE_BYTES,
        };
        let path = if is_reply { "response" } else { "" };
        if !is_reply {
            compiler.manifest.add_type(name);
        }
        compiler.manifest.add_field(
            if is_reply { path } else { "#[rpc]" },
            &format!("{to:?} {} {any_caller} {immediate} {on} {limit}", !unreliable),
        );
        let fields = rpc.descriptor.properties();
        let arguments = compiler.fields(path, fields, &Spec::new("", ""))?;
        let texts = |node: &Node| node.max_names().saturating_mul(Name::MAX_LEN / 4);
        let bounded = arguments.iter().map(|node| node.max_words.saturating_add(texts(node)));
        let unbounded =
            if arguments.iter().any(|node| node.unbounded) { limit.div_ceil(4) } else { 0 };
        Ok(Self {
            name,
            spec: rpc.spec,
            target,
            fields,
            limit,
            max_weight: bounded.fold(unbounded, usize::saturating_add),
            has_names: arguments.iter().any(|node| node.has(Meaning::Name)),
            arguments,
            vtable: rpc.vtable,
        })
    }

    fn max_words(&self) -> usize {
        self.arguments.iter().map(|node| node.max_words).fold(0, usize::saturating_add)
    }

    /// An upper bound on the bytes of a call: a word takes at most five, or eight if it can be part
    /// of a name.
    fn max_len(&self) -> usize {
        let per_word = if self.has_names { 8 } else { 5 };
        PREAMBLE_BYTES.saturating_add(self.max_weight.saturating_mul(per_word))
    }
}

impl Rpcs {
    /// Adds an RPC, unless it has been added before. RPCs must come in order of name.
    pub fn add(
        &mut self,
        registration: &RpcType,
        opaque_from_clients: bool,
        compiler: &mut Compiler<'_>,
    ) -> Result<(), SchemaError> {
        let Err(place) = self.by_id.binary_search_by_key(&registration.id, |each| each.0) else {
            return Ok(());
        };
        let name = registration.descriptor.name();
        if self.all.last().is_some_and(|last| last.name == name) {
            return Err(SchemaError::DuplicateRpc(name));
        }
        self.by_id.insert(place, (registration.id, self.all.len()));
        let reply = registration.spec.reply.map(|reply| (reply.rpc)());
        for rpc in [registration].into_iter().chain(&reply) {
            self.push(RegisteredRpc::new(name, rpc, compiler)?, opaque_from_clients)?;
        }
        Ok(())
    }

    fn push(&mut self, rpc: RegisteredRpc, opaque_from_clients: bool) -> Result<(), SchemaError> {
        let to_server = rpc.spec.to == Destination::Server;
        if rpc.max_words() > MAX_ARGUMENT_BYTES / 4 {
            return Err(SchemaError::RpcTooLarge(rpc.name));
        } else if to_server && !opaque_from_clients && rpc.arguments.iter().any(Node::has_opaque) {
            return Err(SchemaError::OpaqueFromClient(rpc.name));
        }
        if to_server {
            self.max_len = self.max_len.max(rpc.max_len());
        }
        self.all.push(rpc);
        Ok(())
    }
}

impl Schema {
    pub(crate) fn rpcs(&self) -> &[RegisteredRpc] {
        &self.0.rpcs.all
    }

    /// The index of `R` among the RPCs, or the error for an unregistered one.
    pub(crate) fn rpc_index<R: Rpc>(&self) -> Result<usize, Error> {
        let by_id = &self.0.rpcs.by_id;
        let place = by_id.binary_search_by_key(&TypeId::of::<R>(), |each| each.0);
        Ok(by_id[place.or(Err(Error::Unregistered(type_name::<R>())))?].1)
    }

    /// The index of the reply to the request at `index`.
    pub(crate) fn reply_index(&self, index: usize) -> usize {
        debug_assert!(self.rpcs()[index + 1].spec.is_reply);
        index + 1
    }

    /// The index of the request that the RPC at `index` answers, if that is a reply.
    pub(crate) fn request_index(&self, index: usize) -> Option<usize> {
        self.rpcs()[index].spec.is_reply.then(|| index - 1)
    }

    /// An upper bound on the bytes of any message to the server.
    pub(crate) fn max_message_len(&self) -> usize {
        let own = if self.is_stepped() { MAX_MISPREDICTIONS_BYTES } else { PREAMBLE_BYTES };
        self.0.rpcs.max_len.max(own).max(self.0.max_authority_len)
    }
}
