//! Runs the methods that an `#[rpc]` names.

use std::any::{Any, type_name};
use std::fmt::Display;

use super::declare::Rpc;
use crate::base::id::{ConnectionId, ObjectId};
use crate::model::declare::{Replicated, Spec};
use crate::model::handler::GameValues;
use crate::model::value::Restore;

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
    /// Set if the handler could not run for want of a context of this type.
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
