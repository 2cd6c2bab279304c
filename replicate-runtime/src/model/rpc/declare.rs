//! What `#[derive(Rpc)]` says about a type.

use std::any::TypeId;

use super::handler::Callee;
use crate::model::declare::Replicated;
use crate::model::value::Wire;

/// The arguments of a remote call, or a message. Derive it, and add it to the schema with
/// [`register_rpc`](crate::SchemaBuilder::register_rpc).
///
/// Only the derive implements it, and the trait that gives its direction.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an RPC",
    note = "write `#[derive(Rpc)]` and `#[rpc(to = ...)]` above it"
)]
pub trait Rpc: Replicated + Wire {
    #[doc(hidden)]
    const __SPEC: RpcSpec;

    #[doc(hidden)]
    fn __validate(&self, _callee: Option<&Callee<'_>>) -> Result<(), String> {
        Ok(())
    }

    /// Gives the call back if no handler takes it.
    #[doc(hidden)]
    fn __handle(self, _callee: &mut Callee<'_>) -> Option<Self> {
        Some(self)
    }
}

/// An RPC that a client calls on an object: `#[rpc(on = T, to = "Server")]`.
#[diagnostic::on_unimplemented(
    message = "a client cannot call `{Self}` on an object",
    note = "that takes `#[rpc(on = Type, to = \"Server\")]`; one without `on` goes by `send_message`"
)]
pub trait CallToServer: Rpc {
    /// The type of the objects that it is called on.
    type Target: Replicated;

    #[doc(hidden)]
    const __DERIVED: ();
}

/// An RPC that the server calls on an object: `#[rpc(on = T, to = "Owner")]`, or `"Multicast"`.
#[diagnostic::on_unimplemented(
    message = "the server cannot call `{Self}` on an object",
    note = "that takes `#[rpc(on = Type, to = \"Owner\")]` or `to = \"Multicast\"`; one without `on` goes by `send_message`"
)]
pub trait CallToClients: Rpc {
    /// The type of the objects that it is called on.
    type Target: Replicated;

    #[doc(hidden)]
    const __DERIVED: ();
}

/// A message that a client sends: `#[rpc(to = "Server")]`.
#[diagnostic::on_unimplemented(
    message = "a client cannot send `{Self}` as a message",
    note = "that takes `#[rpc(to = \"Server\")]`; one with `on` goes by `call`"
)]
pub trait MessageToServer: Rpc {
    #[doc(hidden)]
    const __DERIVED: ();
}

/// A message that the server sends: `#[rpc(to = "Client")]`.
#[diagnostic::on_unimplemented(
    message = "the server cannot send `{Self}` as a message",
    note = "that takes `#[rpc(to = \"Client\")]`; one with `on` goes by `call`"
)]
pub trait MessageToClients: Rpc {
    #[doc(hidden)]
    const __DERIVED: ();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Destination {
    Server,
    Owner,
    Multicast,
    Client,
}

/// A type's id and name.
type TargetType = (fn() -> TypeId, &'static str);

/// The keys of an `#[rpc]`.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct RpcSpec {
    pub to: Destination,
    pub reliable: bool,
    pub any_caller: bool,
    pub immediate: bool,
    /// The type that it is called on.
    pub target: Option<TargetType>,
}

#[doc(hidden)]
impl RpcSpec {
    pub const fn message(
        to: Destination,
        reliable: bool,
        any_caller: bool,
        immediate: bool,
    ) -> Self {
        Self { to, reliable, any_caller, immediate, target: None }
    }

    /// Whether it is a message that waits for the state of its tick.
    pub(crate) fn waits_for_state(self) -> bool {
        self.to == Destination::Client && self.reliable && !self.immediate
    }

    pub const fn on<T: Replicated>(self) -> Self {
        Self { target: Some((TypeId::of::<T>, T::DESCRIPTOR.name())), ..self }
    }
}
