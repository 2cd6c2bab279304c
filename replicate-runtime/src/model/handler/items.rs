//! The callbacks of fast arrays.

use std::collections::HashSet;

use super::context::Context;
use super::dispatch::{Absent, Dispatch, Exclusive, Shared, Stage, Survey};
use crate::model::array::{ItemId, Items, Patch};
use crate::model::declare::Replicated;
use crate::model::layout::ArrayLayout;

/// What the callbacks and the handler of one array are yet to be told.
pub(crate) struct ItemChanges {
    pub property: usize,
    added: Vec<ItemId>,
    changed: Vec<ItemId>,
    /// The items that refer to an object which has come or gone. They may be listed above too.
    resolved: Vec<ItemId>,
    /// The flattened old items, if the handler takes them.
    pub(crate) old: Vec<u32>,
}

impl ItemChanges {
    /// The news of a patch to `old`, if any callback or handler wants it.
    #[inline]
    pub fn of(layout: &ArrayLayout, survey: &Survey, patch: &Patch, old: &Items) -> Option<Self> {
        let (property, takes_old) = (layout.property, survey.takes_old(layout.property));
        (survey.watches_items(property) || takes_old).then(|| Self {
            property,
            added: patch.added().map(|(id, _)| id).collect(),
            changed: patch.changed().map(|(id, ..)| id).collect(),
            resolved: Vec::new(),
            old: if takes_old { old.flatten() } else { Vec::new() },
        })
    }

    /// Notes that `item` refers to an object which has come or gone.
    pub fn add_resolved(&mut self, item: ItemId) {
        self.resolved.push(item);
    }

    fn changed(&self) -> impl Iterator<Item = ItemId> {
        let mut told = HashSet::new();
        if !self.resolved.is_empty() {
            told.extend(self.added.iter().chain(&self.changed));
        }
        let resolved = self.resolved.iter().filter(move |&id| told.insert(id));
        self.changed.iter().chain(resolved).copied()
    }
}

#[doc(hidden)]
impl<C> Dispatch<'_, C> {
    #[inline]
    pub fn pre_remove<T: Replicated, Form>(
        &mut self,
        index: usize,
        object: &mut T,
        callback: impl ItemCallback<T, C, Form>,
    ) {
        let items = match self.stage {
            Stage::PreRemove { property, items } if property == index => items,
            _ => &[],
        };
        self.for_items(index, items.iter().copied(), object, callback);
    }

    #[inline]
    pub fn post_add<T: Replicated, Form>(
        &mut self,
        index: usize,
        object: &mut T,
        callback: impl ItemCallback<T, C, Form>,
    ) {
        let items = self.stage.item_news(index).into_iter().flat_map(|news| &news.added);
        self.for_items(index, items.copied(), object, callback);
    }

    #[inline]
    pub fn post_change<T: Replicated, Form>(
        &mut self,
        index: usize,
        object: &mut T,
        callback: impl ItemCallback<T, C, Form>,
    ) {
        let items = self.stage.item_news(index).into_iter().flat_map(ItemChanges::changed);
        self.for_items(index, items, object, callback);
    }

    fn for_items<T: Replicated, Form, F: ItemCallback<T, C, Form>>(
        &mut self,
        index: usize,
        items: impl Iterator<Item = ItemId>,
        object: &mut T,
        callback: F,
    ) {
        if let Stage::Survey(found) = &mut self.stage {
            found.note_item_callback(index);
            found.takes_context |= F::TAKES_CONTEXT;
        }
        for id in items {
            // An earlier callback may have removed it, and each can count on reading its item.
            if object.__array(index).is_some_and(|array| array.0.order().slot(id).is_some()) {
                callback.call(object, id, || self.context());
            }
        }
    }
}

/// A method that can be told of an item of a fast array in a `T`. `Form` tells the signatures apart.
#[diagnostic::on_unimplemented(
    message = "this method cannot be a callback of a `FastArray`",
    label = "its signature does not fit",
    note = "a callback takes `&mut self`, then `id: ItemId`, then optionally `context: &mut Context<{C}>`, and returns nothing"
)]
pub trait ItemCallback<T, C, Form> {
    const TAKES_CONTEXT: bool;

    fn call<'a>(&self, object: &mut T, id: ItemId, context: impl FnOnce() -> Context<'a, C>)
    where
        C: 'a;
}

macro_rules! signature {
    ($form:ident, $takes:literal, $context:ident $(, $parameter:ty, $argument:expr)?) => {
        #[diagnostic::do_not_recommend]
        impl<T, C, F: Fn(&mut T, ItemId $(, $parameter)?)> ItemCallback<T, C, $form> for F {
            const TAKES_CONTEXT: bool = $takes;

            fn call<'a>(&self, object: &mut T, id: ItemId, $context: impl FnOnce() -> Context<'a, C>)
            where
                C: 'a,
            {
                self(object, id $(, $argument)?);
            }
        }
    };
}

signature!(Absent, false, _context);

signature!(Shared, true, context, &Context<'_, C>, &context());

signature!(Exclusive, true, context, &mut Context<'_, C>, &mut context());
