//! Calls a type's handlers and hooks, whichever arguments they take.
//!
//! The derive writes one method, `__notify`, which offers every handler to a [`Dispatch`] in field
//! order. The caller chooses a [`Stage`], and the dispatch calls the handlers that belong to it.
//! `store` makes these calls, for the server's diff and for a client's replica.

use std::any::Any;
use std::borrow::Borrow;
use std::marker::PhantomData;

use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::model::callback::{ItemChanges, Key};
use crate::model::declare::{Field, Shape};
use crate::model::row::Row;
use crate::model::value::{Restore, Vocabulary};

/// What a peer is to an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// It is the server, or the client that writes the object.
    Authority,
    /// It holds a copy and owns the object, directly or through owning objects.
    Owner,
    /// It holds a copy and does not own the object.
    #[default]
    Remote,
}

/// The object and the update for which handlers are running.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trigger {
    pub object: ObjectId,
    pub role: Role,
    pub tick: u64,
    pub first_sight: bool,
}

/// The optional last argument of a handler or hook. `C` is the type's `#[rep(context = ...)]`.
#[derive(Debug)]
pub struct Context<'a, C = ()> {
    trigger: Trigger,
    game: &'a mut C,
}

impl<'a, C> Context<'a, C> {
    fn new(trigger: Trigger, game: &'a mut C) -> Self {
        Self { trigger, game }
    }

    /// The object whose handler this is.
    pub fn object(&self) -> ObjectId {
        self.trigger.object
    }

    /// What this peer is to the object.
    pub fn role(&self) -> Role {
        self.trigger.role
    }

    /// The server tick from which the object's values come.
    pub fn tick(&self) -> u64 {
        self.trigger.tick
    }

    /// Whether the object has only now appeared on this peer.
    pub fn is_first_sight(&self) -> bool {
        self.trigger.first_sight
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

/// The game's own values on one peer, at most one of each type.
pub(crate) struct GameValues(Vec<Box<dyn Any + Send + Sync>>);

impl Default for GameValues {
    fn default() -> Self {
        Self(vec![Box::new(())])
    }
}

impl GameValues {
    pub fn set<C: Any + Send + Sync>(&mut self, value: C) {
        match self.get_mut() {
            Some(held) => *held = value,
            None => self.0.push(Box::new(value)),
        }
    }

    pub fn get<C: Any>(&self) -> Option<&C> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }

    pub fn get_mut<C: Any>(&mut self) -> Option<&mut C> {
        self.0.iter_mut().find_map(|value| value.downcast_mut())
    }
}

/// Which of an object's handlers and hooks are to run.
pub(crate) enum Stage<'a> {
    PreReceive,
    PostReceive,
    Acquired,
    Released,
    /// These items are about to leave a collection.
    PreRemove {
        property: usize,
        keys: &'a [Key],
        vocabulary: &'a Vocabulary,
    },
    /// The properties in `due` have changed from their values in `old`.
    Handlers {
        items: &'a [ItemChanges],
        due: &'a PropertySet,
        old: Row<'a>,
        vocabulary: &'a Vocabulary,
    },
    /// Runs nothing, and records which handlers and hooks the type has.
    Survey(&'a mut Survey),
}

/// Which kinds of handler and hook a type has, so that the runtime can skip the work for the
/// others.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Survey {
    /// It has `pre_receive` or `post_receive`.
    pub has_hooks: bool,
    /// It has `acquired` or `released`.
    pub has_life_hooks: bool,
    pub takes_context: bool,
    // Masks of properties. Properties that are 64 apart share a bit, which at worst causes needless
    // work.
    watching_items: u64,
    taking_old: u64,
}

impl Survey {
    pub(super) fn note_item_callback(&mut self, property: usize) {
        self.watching_items |= 1 << (property % 64);
    }

    /// Whether a collection may have callbacks.
    #[inline]
    pub fn watches_items(&self, property: usize) -> bool {
        self.watching_items >> (property % 64) & 1 == 1
    }

    /// Whether a property's handler may take the old value.
    #[inline]
    pub fn takes_old(&self, property: usize) -> bool {
        self.taking_old >> (property % 64) & 1 == 1
    }
}

/// Generated code offers each handler and hook to this, and it calls those that are due.
#[doc(hidden)]
pub struct Dispatch<'a, C> {
    pub(super) stage: Stage<'a>,
    trigger: Trigger,
    /// The game's context. Spawning and connecting check that it is present if any handler or hook
    /// takes it.
    game: Option<&'a mut C>,
}

#[doc(hidden)]
impl<'a, C> Dispatch<'a, C> {
    #[inline]
    pub(crate) fn new(stage: Stage<'a>, trigger: Trigger, game: Option<&'a mut C>) -> Self {
        Self { stage, trigger, game }
    }

    #[inline]
    pub fn property<T, V, Form, H: Handler<T, V, C, Form>>(
        &mut self,
        index: usize,
        field: &Field<V>,
        object: &mut T,
        handler: H,
    ) {
        match self.stage {
            Stage::Handlers { due, old, vocabulary, .. } if due.contains(index) => {
                let is_array = matches!(field.shape, Shape::FastArray(_));
                let array = self.changes(index).next().filter(|_| is_array);
                let words = || array.map_or_else(|| old.property(index), |array| &array.old);
                let old = || field.load(&mut Restore::new(words(), vocabulary));
                handler.call(object, old, || self.context());
            }
            Stage::Survey(ref mut found) => {
                found.takes_context |= H::TAKES_CONTEXT;
                found.taking_old |= u64::from(H::TAKES_OLD) << (index % 64);
            }
            _ => {}
        }
    }

    #[inline]
    pub fn pre_receive<T, Form>(&mut self, object: &mut T, hook: impl Hook<T, C, Form>) {
        self.hook(matches!(self.stage, Stage::PreReceive), object, hook, |found| {
            found.has_hooks = true
        });
    }

    #[inline]
    pub fn post_receive<T, Form>(&mut self, object: &mut T, hook: impl Hook<T, C, Form>) {
        self.hook(matches!(self.stage, Stage::PostReceive), object, hook, |found| {
            found.has_hooks = true
        });
    }

    #[inline]
    pub fn acquired<T, Form>(&mut self, object: &mut T, hook: impl Hook<T, C, Form>) {
        self.hook(matches!(self.stage, Stage::Acquired), object, hook, |found| {
            found.has_life_hooks = true
        });
    }

    #[inline]
    pub fn released<T, Form>(&mut self, object: &mut T, hook: impl Hook<T, C, Form>) {
        self.hook(matches!(self.stage, Stage::Released), object, hook, |found| {
            found.has_life_hooks = true
        });
    }

    /// Calls the hook if it is `due`. In a survey, `record` notes its kind instead.
    fn hook<T, Form, H: Hook<T, C, Form>>(
        &mut self,
        due: bool,
        object: &mut T,
        hook: H,
        record: impl FnOnce(&mut Survey),
    ) {
        if due {
            hook.call(object, || self.context());
        } else if let Stage::Survey(found) = &mut self.stage {
            record(found);
            found.takes_context |= H::TAKES_CONTEXT;
        }
    }

    pub(super) fn context(&mut self) -> Context<'_, C> {
        let game = self.game.as_deref_mut();
        Context::new(self.trigger, game.expect("the context was checked for"))
    }
}

/// A method that can be a hook of `T`. `Form` tells the signatures apart.
#[diagnostic::on_unimplemented(
    message = "this method cannot be a hook",
    label = "its signature does not fit",
    note = "write `fn(&mut self)` or `fn(&mut self, context: &mut Context<{C}>)`"
)]
pub trait Hook<T, C, Form> {
    const TAKES_CONTEXT: bool;

    fn call<'a>(self, object: &mut T, context: impl FnOnce() -> Context<'a, C>)
    where
        C: 'a;
}

/// A method that can be the handler of a `V` in a `T`. `Form` tells the signatures apart.
#[diagnostic::on_unimplemented(
    message = "this method cannot be the handler of a `{V}`",
    label = "its signature does not fit",
    note = "a handler takes `&mut self`, then optionally `old: {V}` or `old: &{V}`, then optionally `context: &mut Context<{C}>`, and returns nothing"
)]
pub trait Handler<T, V, C, Form> {
    const TAKES_OLD: bool;
    const TAKES_CONTEXT: bool;

    fn call<'a>(
        self,
        object: &mut T,
        old: impl FnOnce() -> V,
        context: impl FnOnce() -> Context<'a, C>,
    ) where
        C: 'a;
}

/// A `Form`: the method does not take the argument.
pub struct Absent;

/// A `Form`: the method takes the old value by value.
pub struct Owned;

/// A `Form`: the method takes `&Context`.
pub struct Shared;

/// A `Form`: the method takes `&mut Context`.
pub struct Exclusive;

/// A `Form`: the method takes the old value as a `&B`.
pub struct Borrowed<B: ?Sized>(PhantomData<B>);

/// Implements `Hook`, and `Handler` in its three forms, for one way of taking the context.
macro_rules! signatures {
    ($form:ident, $takes:literal, $context:ident, [$($parameter:ty)?], [$($argument:expr)?]) => {
        #[diagnostic::do_not_recommend]
        impl<T, C, F: Fn(&mut T $(, $parameter)?)> Hook<T, C, $form> for F {
            const TAKES_CONTEXT: bool = $takes;

            fn call<'a>(self, object: &mut T, $context: impl FnOnce() -> Context<'a, C>)
            where
                C: 'a,
            {
                self(object $(, $argument)?);
            }
        }

        signatures!(@handler [] [] (Absent, $form), $takes, false, _old, $context,
            [$($parameter)?], [$($argument)?]);
        signatures!(@handler [] [] (Owned, $form), $takes, true, old, $context,
            [V $(, $parameter)?], [old() $(, $argument)?]);
        signatures!(@handler [B: ?Sized] [V: Borrow<B>] (Borrowed<B>, $form), $takes, true, old,
            $context, [&B $(, $parameter)?], [old().borrow() $(, $argument)?]);
    };
    (@handler [$($generic:tt)*] [$($bound:tt)*] $form:ty, $takes:literal, $takes_old:literal,
        $old:ident, $context:ident, [$($parameter:ty),*], [$($argument:expr),*]) => {
        #[diagnostic::do_not_recommend]
        impl<T, V, C, F, $($generic)*> Handler<T, V, C, $form> for F
        where
            F: Fn(&mut T $(, $parameter)*),
            $($bound)*
        {
            const TAKES_OLD: bool = $takes_old;
            const TAKES_CONTEXT: bool = $takes;

            fn call<'a>(
                self,
                object: &mut T,
                $old: impl FnOnce() -> V,
                $context: impl FnOnce() -> Context<'a, C>,
            ) where
                C: 'a,
            {
                self(object $(, $argument)*);
            }
        }
    };
}

signatures!(Absent, false, _context, [], []);

signatures!(Shared, true, context, [&Context<'_, C>], [&context()]);

signatures!(Exclusive, true, context, [&mut Context<'_, C>], [&mut context()]);
