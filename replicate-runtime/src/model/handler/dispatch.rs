//! Calls a type's handlers and hooks, whichever arguments they take.

use std::borrow::Borrow;
use std::marker::PhantomData;

use super::context::{Context, Trigger};
use super::items::ItemChanges;
use crate::base::mask::PropertySet;
use crate::model::array::ItemId;
use crate::model::declare::Field;
use crate::model::row::Row;
use crate::model::value::{Restore, Vocabulary};

/// Which of an object's handlers and hooks are to run.
pub(crate) enum Stage<'a> {
    PreReceive,
    PostReceive,
    Acquired,
    Released,
    /// These items are about to leave a fast array.
    PreRemove {
        property: usize,
        items: &'a [ItemId],
    },
    Handlers {
        items: &'a [ItemChanges],
        due: &'a PropertySet,
        old: Row<'a>,
        vocabulary: &'a Vocabulary,
    },
    /// Runs none, and finds out what there is.
    Survey(&'a mut Survey),
}

impl<'a> Stage<'a> {
    pub(crate) fn item_news(&self, property: usize) -> Option<&'a ItemChanges> {
        match *self {
            Self::Handlers { items, .. } => items.iter().find(|news| news.property == property),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Survey {
    pub has_hooks: bool,
    pub has_life_hooks: bool,
    pub takes_context: bool,
    // Sets of properties. Those that are 64 apart share a bit, which costs only needless work.
    watching_items: u64,
    taking_old: u64,
}

impl Survey {
    pub(crate) fn note_item_callback(&mut self, property: usize) {
        self.watching_items |= 1 << (property % 64);
    }

    /// Whether a fast array may have callbacks.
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
    pub(crate) stage: Stage<'a>,
    pub(crate) trigger: Trigger,
    /// Present if any handler or hook takes a context: spawning and connecting check that.
    pub(crate) game: Option<&'a mut C>,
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
                let array = self.stage.item_news(index);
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
        self.hook(matches!(self.stage, Stage::PreReceive), object, hook);
    }

    #[inline]
    pub fn post_receive<T, Form>(&mut self, object: &mut T, hook: impl Hook<T, C, Form>) {
        self.hook(matches!(self.stage, Stage::PostReceive), object, hook);
    }

    #[inline]
    pub fn acquired<T, Form>(&mut self, object: &mut T, hook: impl Hook<T, C, Form>) {
        self.life_hook(matches!(self.stage, Stage::Acquired), object, hook);
    }

    #[inline]
    pub fn released<T, Form>(&mut self, object: &mut T, hook: impl Hook<T, C, Form>) {
        self.life_hook(matches!(self.stage, Stage::Released), object, hook);
    }

    fn life_hook<T, Form, H: Hook<T, C, Form>>(&mut self, due: bool, object: &mut T, hook: H) {
        if due {
            hook.call(object, || self.context());
        } else if let Stage::Survey(found) = &mut self.stage {
            found.has_life_hooks = true;
            found.takes_context |= H::TAKES_CONTEXT;
        }
    }

    fn hook<T, Form, H: Hook<T, C, Form>>(&mut self, due: bool, object: &mut T, hook: H) {
        if due {
            hook.call(object, || self.context());
        } else if let Stage::Survey(found) = &mut self.stage {
            found.has_hooks = true;
            found.takes_context |= H::TAKES_CONTEXT;
        }
    }

    pub(crate) fn context(&mut self) -> Context<'_, C> {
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

pub struct Absent;

pub struct Owned;

pub struct Shared;

pub struct Exclusive;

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
