//! What `#[derive(Rpc)]` says about a type, and which methods can validate and handle it.
//!
//! The schema keeps an [`RpcSpec`] and an [`RpcVtable`] for each RPC. `protocol` uses the vtable to
//! load, validate and run a call without knowing its type.

use std::any::{Any, TypeId};
use std::fmt::Display;

use crate::model::callee::{CallContext, Callee};
use crate::model::declare::{Replicated, Spec, TypeDescriptor};
use crate::model::request::ReplyType;
use crate::model::value::{Capture, Restore, Wire};

/// The arguments of a remote call, or a message. Derive it, and add it to the schema with
/// [`register_rpc`](crate::SchemaBuilder::register_rpc).
///
/// Only the derive implements it, and the trait that gives its direction.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an RPC",
    note = "if the type is yours, write `#[derive(Rpc)]` and `#[rpc(to = ...)]` above it; otherwise make it a field of one that is"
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
    note = "that takes `#[rpc(on = Type, to = \"Server\")]`; one without `on` goes by `send_message`, and one with `response` by `request`"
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
    note = "that takes `#[rpc(on = Type, to = \"Owner\")]` or `to = \"Multicast\"`; one without `on` goes by `send_message`, and one with `response` by `request`"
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
    note = "that takes `#[rpc(to = \"Server\")]`; one with `on` goes by `call`, and one with `response` by `send_request`"
)]
pub trait MessageToServer: Rpc {
    #[doc(hidden)]
    const __DERIVED: ();
}

/// A message that the server sends: `#[rpc(to = "Client")]`.
#[diagnostic::on_unimplemented(
    message = "the server cannot send `{Self}` as a message",
    note = "that takes `#[rpc(to = \"Client\")]`; one with `on` goes by `call`, and one with `response` by `request`"
)]
pub trait MessageToClients: Rpc {
    #[doc(hidden)]
    const __DERIVED: ();
}

/// The values of the `to` key.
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
    pub unreliable: bool,
    pub any_caller: bool,
    /// For a request to the server, this is about its response.
    pub immediate: bool,
    pub skip_owner: bool,
    pub run_on_server: bool,
    pub handler: bool,
    /// The type that it is called on.
    pub target: Option<TargetType>,
    /// What answers it, if it is a request.
    pub reply: Option<ReplyType>,
    /// The seconds for which a request waits.
    pub timeout: f32,
    pub is_reply: bool,
}

#[doc(hidden)]
impl RpcSpec {
    pub const DEFAULT: Self = Self {
        to: Destination::Server,
        unreliable: false,
        any_caller: false,
        immediate: false,
        skip_owner: false,
        run_on_server: false,
        handler: false,
        target: None,
        reply: None,
        timeout: 10.0,
        is_reply: false,
    };

    /// The keys of the message that answers this request.
    pub(crate) const fn of_reply(self) -> Self {
        let reply = Self { is_reply: true, ..Self::DEFAULT };
        match self.to {
            Destination::Server => {
                Self { to: Destination::Client, immediate: self.immediate, ..reply }
            }
            _ => reply,
        }
    }

    /// Whether it carries the number that pairs a request with its reply.
    pub(crate) fn is_numbered(self) -> bool {
        self.reply.is_some() || self.is_reply
    }

    /// Whether this is a message that a client holds until it has the state of the message's tick.
    pub(crate) fn waits_for_state(self) -> bool {
        self.to == Destination::Client && !self.unreliable && !self.immediate
    }

    pub const fn on<T: Replicated>(self) -> Self {
        Self { target: Some((TypeId::of::<T>, T::DESCRIPTOR.name())), ..self }
    }
}

/// The value of an RPC's type, with the type erased.
pub(crate) type Arguments = Box<dyn Any + Send + Sync>;

/// A method of `T` that can handle the call `R`. `Form` tells the signatures apart.
#[diagnostic::on_unimplemented(
    message = "this method cannot handle `{R}`",
    label = "not a handler",
    note = "it takes `&mut self`, the call by value, then optionally a `&mut CallContext`, and returns `{Output}`",
    note = "to return a value to the caller, give the RPC the key `response = Type`"
)]
pub trait CallHandler<T: Replicated, R, Output, Form> {
    /// Gives the call back if the handler takes a context that the game has not set.
    fn run(self, callee: &mut Callee<'_>, call: R) -> Result<Output, R>;
}

#[diagnostic::do_not_recommend]
impl<T: Replicated, R, O, F: FnOnce(&mut T, R) -> O> CallHandler<T, R, O, [(); 0]> for F {
    fn run(self, callee: &mut Callee<'_>, call: R) -> Result<O, R> {
        Ok(self(callee.value(), call))
    }
}

macro_rules! with_context {
    ($form:literal: $($borrow:tt)+) => {
        #[diagnostic::do_not_recommend]
        impl<T: Replicated, R, O, F> CallHandler<T, R, O, [(); $form]> for F
        where
            F: FnOnce(&mut T, R, $($borrow)+ CallContext<'_, T::Context>) -> O,
        {
            fn run(self, callee: &mut Callee<'_>, call: R) -> Result<O, R> {
                callee.with_context(call, |target, call, context| self(target, call, context))
            }
        }
    };
}

with_context!(1: &);

with_context!(2: &mut);

/// A method that can validate the call `R` on a `T`. `Form` tells the signatures apart.
#[diagnostic::on_unimplemented(
    message = "this method cannot validate `{R}`",
    label = "not a validator",
    note = "it takes `&self`, then optionally the object by reference, and returns a `bool` or a `Result<(), E>` whose `E` is `Display`"
)]
pub trait Validator<T, R, Form> {
    fn run(self, call: &R, target: &T) -> Result<(), String>;
}

impl<T, R, V: Verdict, F: FnOnce(&R) -> V> Validator<T, R, (V,)> for F {
    fn run(self, call: &R, _: &T) -> Result<(), String> {
        self(call).into_result()
    }
}

impl<T, R, V: Verdict, F: FnOnce(&R, &T) -> V> Validator<T, R, [V; 1]> for F {
    fn run(self, call: &R, target: &T) -> Result<(), String> {
        self(call, target).into_result()
    }
}

/// What a validator can return.
#[diagnostic::on_unimplemented(
    message = "a validator cannot return `{Self}`",
    note = "return a `bool`, or a `Result<(), E>` whose `E` is `Display`"
)]
pub trait Verdict {
    fn into_result(self) -> Result<(), String>;
}

impl Verdict for bool {
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(String::new)
    }
}

impl<E: Display> Verdict for Result<(), E> {
    fn into_result(self) -> Result<(), String> {
        self.map_err(|reason| reason.to_string())
    }
}

/// An RPC's declaration and methods, without its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RpcType {
    pub id: TypeId,
    pub descriptor: &'static TypeDescriptor,
    pub spec: RpcSpec,
    pub vtable: RpcVtable,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RpcVtable {
    pub capture: fn(&Arguments, &mut Capture),
    pub load: fn(&mut Restore<'_>) -> Arguments,
    pub validate: fn(&Arguments, Option<&Callee<'_>>) -> Result<(), String>,
    pub handle: fn(Arguments, &mut Callee<'_>) -> Option<Arguments>,
}

impl RpcType {
    pub fn of<R: Rpc>() -> Self {
        const TYPED: &str = "the arguments are this RPC's";
        let vtable = RpcVtable {
            capture: |call, out| out.object(call.downcast_ref::<R>().expect(TYPED), None),
            load: |input| Box::new(R::load(&Spec::new("", ""), input)),
            validate: |call, callee| call.downcast_ref::<R>().expect(TYPED).__validate(callee),
            handle: |call, callee| {
                Some(Box::new(call.downcast::<R>().expect(TYPED).__handle(callee)?))
            },
        };
        Self { id: TypeId::of::<R>(), descriptor: R::descriptor(), spec: R::__SPEC, vtable }
    }
}
