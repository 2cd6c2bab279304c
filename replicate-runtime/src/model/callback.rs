//! The callbacks of collections: which items they are due for, and how they are called.
//!
//! A callback names its item by a *key* in wire form: that of a map or set, or the id of a fast
//! array's item. So all of them are called in one way, through [`Collection`].

use std::borrow::Borrow;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::array::{ItemId, Items, Patch};
use super::declare::{Field, Spec};
use super::handler::{
    Absent, Borrowed, Context, Dispatch, Exclusive, Owned, Shared, Stage, Survey,
};
use super::layout::{ArrayLayout, Node};
use super::value::{Restore, Wire, load_key};

/// A type whose items can have callbacks.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no items that a callback could name",
    label = "not a `FastArray`, a map or a set",
    note = "`pre_remove`, `post_add` and `post_change` need one of those; for any other field, write `notify`"
)]
#[doc(hidden)]
pub trait Collection {
    type Key: Wire;

    fn has(&self, key: &Self::Key) -> bool;

    /// Puts a removed entry back for its callback. A fast array has its own way, which keeps ids.
    fn put_back(&mut self, _key: Self::Key, _spec: &Spec, _value: &mut Restore<'_>) {}

    fn take_out(&mut self, _key: &Self::Key) {}
}

/// A key in wire form, and perhaps its value after it.
pub(crate) type Key = SmallVec<[u32; 4]>;

/// An entry of a map in wire form: its key, and its value.
type Entry<'a> = (&'a [u32], &'a [u32]);

pub(crate) fn key_of_id(ItemId(id): ItemId) -> Key {
    Key::from_slice(&[id as u32, (id >> 32) as u32])
}

/// The changes to one collection that its callbacks and its handler have yet to be called for.
#[derive(Default)]
pub(crate) struct ItemChanges {
    pub property: usize,
    /// The entries that leave a map, each with its old value. A client takes them before it writes
    /// the map. On the writer they are gone already, and are put back for their callbacks.
    pub removed: Vec<Key>,
    added: Vec<Key>,
    changed: Vec<Key>,
    /// The items that refer to an object which has come or gone. They may be listed above too.
    pub resolved: Vec<Key>,
    /// The flattened old items of a fast array, if the handler takes them.
    pub(super) old: Vec<u32>,
}

impl ItemChanges {
    pub fn none(property: usize) -> Self {
        Self { property, ..Self::default() }
    }

    /// The changes that `patch` makes to `old`, or `None` if no callback or handler needs them.
    #[inline]
    pub fn of(layout: &ArrayLayout, survey: &Survey, patch: &Patch, old: &Items) -> Option<Self> {
        let (property, takes_old) = (layout.property, survey.takes_old(layout.property));
        if !survey.watches_items(property) && !takes_old {
            return None;
        }
        let changed = || patch.changed().map(|(id, _, words)| (id, words));
        let mut changes = if layout.is_map() {
            let replaced = patch.removed.iter().copied().chain(changed().map(|(id, _)| id));
            let before = replaced.filter_map(|id| old.get(id)).map(|words| layout.entry(words));
            let after = patch.added().chain(changed()).map(|(_, words)| layout.entry(words));
            Self::between(property, before.collect(), after)
        } else {
            let added = patch.added().map(|(id, _)| key_of_id(id)).collect();
            let changed = changed().map(|(id, _)| key_of_id(id)).collect();
            Self { added, changed, ..Self::none(property) }
        };
        if takes_old {
            changes.old = old.flatten();
        }
        Some(changes)
    }

    /// The changes between two values of a map or set. At first sight there is no `old` one.
    pub fn of_map(property: usize, node: &Node, old: Option<&[u32]>, new: &[u32]) -> Self {
        let before = old.into_iter().flat_map(|old| node.entries(old));
        Self::between(property, before.collect(), node.entries(new))
    }

    fn between<'a>(
        property: usize,
        before: Vec<Entry<'a>>,
        after: impl Iterator<Item = Entry<'a>>,
    ) -> Self {
        let mut changes = Self::none(property);
        let mut unmatched: HashMap<_, _> = before.iter().copied().collect();
        for (key, value) in after {
            match unmatched.remove(key) {
                None => changes.added.push(key.into()),
                Some(old) if old != value => changes.changed.push(key.into()),
                Some(_) => {}
            }
        }
        let removed = before.into_iter().filter(|(key, _)| unmatched.contains_key(key));
        changes.removed.extend(removed.map(|(key, value)| [key, value].concat().into()));
        changes
    }

    /// The items for `post_change`: the changed ones, then each resolved one that is not listed
    /// yet.
    fn changed(&self) -> impl Iterator<Item = &Key> {
        let mut listed = HashSet::default();
        if !self.resolved.is_empty() {
            listed.extend(self.added.iter().chain(&self.changed));
        }
        self.changed.iter().chain(self.resolved.iter().filter(move |&key| listed.insert(key)))
    }
}

/// How generated code reaches one field of its object.
type Member<T, V> = fn(&mut T) -> &mut V;

#[doc(hidden)]
impl<'a, C> Dispatch<'a, C> {
    #[inline]
    pub fn pre_remove<T, V: Collection, Form>(
        &mut self,
        (index, field, member): (usize, &Field<V>, Member<T, V>),
        object: &mut T,
        callback: impl ItemCallback<T, V::Key, C, Form>,
    ) {
        let place = (index, field, member);
        if let Stage::PreRemove { property, keys, .. } = self.stage {
            return self.for_items(
                place,
                keys.iter().filter(|_| property == index),
                object,
                callback,
            );
        }
        let (removed, mut restored) = (self.changes(index).flat_map(|it| &it.removed), Vec::new());
        for entry in removed.clone() {
            let input = &mut self.restore(entry);
            let key = load_key(&field.spec, input);
            if !member(object).has(&key) {
                member(object).put_back(key, &field.spec, input);
                restored.push(entry);
            }
        }
        self.for_items(place, removed, object, callback);
        for entry in restored {
            member(object).take_out(&load_key(&field.spec, &mut self.restore(entry)));
        }
    }

    #[inline]
    pub fn post_add<T, V: Collection, Form>(
        &mut self,
        place: (usize, &Field<V>, Member<T, V>),
        object: &mut T,
        callback: impl ItemCallback<T, V::Key, C, Form>,
    ) {
        self.for_items(place, self.changes(place.0).flat_map(|it| &it.added), object, callback);
    }

    #[inline]
    pub fn post_change<T, V: Collection, Form>(
        &mut self,
        place: (usize, &Field<V>, Member<T, V>),
        object: &mut T,
        callback: impl ItemCallback<T, V::Key, C, Form>,
    ) {
        self.for_items(
            place,
            self.changes(place.0).flat_map(ItemChanges::changed),
            object,
            callback,
        );
    }

    pub(super) fn changes(
        &self,
        property: usize,
    ) -> impl Iterator<Item = &'a ItemChanges> + Clone + use<'a, C> {
        let items = if let Stage::Handlers { items, .. } = self.stage { items } else { &[] };
        items.iter().filter(move |changes| changes.property == property)
    }

    fn restore(&self, key: &'a Key) -> Restore<'a> {
        match self.stage {
            Stage::PreRemove { vocabulary, .. } | Stage::Handlers { vocabulary, .. } => {
                Restore::new(key, vocabulary)
            }
            _ => unreachable!("no other stage has keys"),
        }
    }

    fn for_items<T, V: Collection, Form, F: ItemCallback<T, V::Key, C, Form>>(
        &mut self,
        (index, field, member): (usize, &Field<V>, Member<T, V>),
        keys: impl Iterator<Item = &'a Key>,
        object: &mut T,
        callback: F,
    ) {
        if let Stage::Survey(found) = &mut self.stage {
            found.note_item_callback(index);
            found.takes_context |= F::TAKES_CONTEXT;
        }
        for key in keys {
            let key = load_key(&field.spec, &mut self.restore(key));
            // An earlier callback may have removed the item, and a callback must be able to read
            // its item.
            if member(object).has(&key) {
                callback.call(object, key, || self.context());
            }
        }
    }
}

/// A method of `T` that can be called with an item's key `K`. `Form` tells the signatures apart.
#[diagnostic::on_unimplemented(
    message = "this method cannot be a callback for items whose key is `{K}`",
    label = "its signature does not fit",
    note = "a callback takes `&mut self`, then `key: {K}` or `key: &{K}`, then optionally `context: &mut Context<{C}>`, and returns nothing"
)]
pub trait ItemCallback<T, K, C, Form> {
    const TAKES_CONTEXT: bool;

    fn call<'a>(&self, object: &mut T, key: K, context: impl FnOnce() -> Context<'a, C>)
    where
        C: 'a;
}

/// Implements `ItemCallback` in its two forms, for one way of taking the context.
macro_rules! signatures {
    ($form:ident, $takes:literal, $context:ident $(, $parameter:ty, $argument:expr)?) => {
        signatures!(@impl [] [] (Owned, $form), $takes, key, $context,
            [K $(, $parameter)?], [key $(, $argument)?]);
        signatures!(@impl [B: ?Sized] [K: Borrow<B>] (Borrowed<B>, $form), $takes, key, $context,
            [&B $(, $parameter)?], [key.borrow() $(, $argument)?]);
    };
    (@impl [$($generic:tt)*] [$($bound:tt)*] $form:ty, $takes:literal, $key:ident, $context:ident,
        [$($parameter:ty),*], [$($argument:expr),*]) => {
        #[diagnostic::do_not_recommend]
        impl<T, K, C, F, $($generic)*> ItemCallback<T, K, C, $form> for F
        where
            F: Fn(&mut T $(, $parameter)*),
            $($bound)*
        {
            const TAKES_CONTEXT: bool = $takes;

            fn call<'a>(&self, object: &mut T, $key: K, $context: impl FnOnce() -> Context<'a, C>)
            where
                C: 'a,
            {
                self(object $(, $argument)*);
            }
        }
    };
}

signatures!(Absent, false, _context);

signatures!(Shared, true, context, &Context<'_, C>, &context());

signatures!(Exclusive, true, context, &mut Context<'_, C>, &mut context());
