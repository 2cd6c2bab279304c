//! What `#[derive(Rpc)]` says about a type, and how its validator and handler are called.
//!
//! The schema keeps an [`RpcSpec`] and an [`RpcVtable`] for each RPC. `protocol` uses the vtable to
//! load, validate and run a call without knowing its type.

use std::any::{Any, TypeId, type_name};
use std::fmt::Display;

use crate::base::id::{ConnectionId, ObjectId};
use crate::model::declare::{Replicated, Spec};
use crate::model::handler::GameValues;
use crate::model::value::{Restore, Wire};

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

    /// Whether this is a message that a client holds until it has the state of the message's tick.
    pub(crate) fn waits_for_state(self) -> bool {
        self.to == Destination::Client && self.reliable && !self.immediate
    }

    pub const fn on<T: Replicated>(self) -> Self {
        Self { target: Some((TypeId::of::<T>, T::DESCRIPTOR.name())), ..self }
    }
}

/// The value of an RPC's type, with the type erased.
pub(crate) type Arguments = Box<dyn Any + Send + Sync>;

/// The optional last argument of an RPC's handler. `C` is the target's `#[rep(context = ...)]`.
#[derive(Debug)]
pub struct CallContext<'a, C = ()> {
    object: ObjectId,
    caller: Option<ConnectionId>,
    game: &'a mut C,
}

impl<C> CallContext<'_, C> {
    /// The object whose handler this is.
    pub fn object(&self) -> ObjectId {
        self.object
    }

    /// The connection that made the call, unless the server did.
    pub fn caller(&self) -> Option<ConnectionId> {
        self.caller
    }

    /// The game's own value, as given to `set_context` on the server or client.
    pub fn game(&self) -> &C {
        self.game
    }

    /// The game's own value, mutably.
    pub fn game_mut(&mut self) -> &mut C {
        self.game
    }
}

/// The object that a call has reached, which is of the call's target type.
#[doc(hidden)]
pub struct Callee<'a> {
    pub(crate) object: ObjectId,
    pub(crate) caller: Option<ConnectionId>,
    pub(crate) value: &'a mut dyn Any,
    pub(crate) game: &'a mut GameValues,
    /// If the handler could not run because the game has set no context, the name of the context's
    /// type.
    pub(crate) missing_context: Option<&'static str>,
}

#[doc(hidden)]
impl Callee<'_> {
    pub fn handle<T: Replicated, R, Form>(
        &mut self,
        call: R,
        handler: impl CallHandler<T, R, Form>,
    ) -> Option<R> {
        let target = self.value.downcast_mut();
        let (object, caller) = (self.object, self.caller);
        let context = self.game.get_mut().map(|game| CallContext { object, caller, game });
        let unhandled = handler.run(target.expect("the object is a `T`"), call, context);
        self.missing_context = unhandled.is_some().then(type_name::<T::Context>);
        unhandled
    }

    pub fn validate<T: Replicated, R, Form>(
        callee: Option<&Self>,
        call: &R,
        validator: impl Validator<T, R, Form>,
    ) -> Result<(), String> {
        let target = callee.and_then(|callee| callee.value.downcast_ref());
        validator.run(call, target.expect("the object is a `T`"))
    }

    pub fn validate_message<R, Form>(
        message: &R,
        validator: impl Validator<(), R, (Form,)>,
    ) -> Result<(), String> {
        validator.run(message, &())
    }
}

/// A method of `T` that can handle the call `R`. `Form` tells the signatures apart.
#[diagnostic::on_unimplemented(
    message = "this method cannot handle `{R}`",
    label = "not a handler",
    note = "it takes `&mut self`, the call by value, then optionally a `&mut CallContext`, and returns nothing"
)]
pub trait CallHandler<T: Replicated, R, Form> {
    fn run(
        self,
        target: &mut T,
        call: R,
        context: Option<CallContext<'_, T::Context>>,
    ) -> Option<R>;
}

impl<T: Replicated, R, F: FnOnce(&mut T, R)> CallHandler<T, R, [(); 0]> for F {
    fn run(self, target: &mut T, call: R, _: Option<CallContext<'_, T::Context>>) -> Option<R> {
        self(target, call);
        None
    }
}

macro_rules! with_context {
    ($form:literal: $($borrow:tt)+) => {
        impl<T: Replicated, R, F> CallHandler<T, R, [(); $form]> for F
        where
            F: FnOnce(&mut T, R, $($borrow)+ CallContext<'_, T::Context>),
        {
            fn run(
                self,
                target: &mut T,
                call: R,
                mut context: Option<CallContext<'_, T::Context>>,
            ) -> Option<R> {
                let Some(context) = &mut context else {
                    return Some(call);
                };
                self(target, call, context);
                None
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

/// An RPC's methods, without its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RpcVtable {
    pub(crate) load: fn(&mut Restore<'_>) -> Arguments,
    pub(crate) validate: fn(&Arguments, Option<&Callee<'_>>) -> Result<(), String>,
    pub(crate) handle: fn(Arguments, &mut Callee<'_>) -> Option<Arguments>,
}

impl RpcVtable {
    pub fn of<R: Rpc>() -> Self {
        const LOADED: &str = "`load` made the arguments";
        Self {
            load: |input| Box::new(R::load(&Spec::new("", ""), input)),
            validate: |call, callee| call.downcast_ref::<R>().expect(LOADED).__validate(callee),
            handle: |call, callee| {
                Some(Box::new(call.downcast::<R>().expect(LOADED).__handle(callee)?))
            },
        }
    }
}
