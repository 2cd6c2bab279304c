//! The wire form of each fast array, which is kept beside the live array.

use super::log::Log;
use super::scan::Scanner;
use crate::base::id::ObjectId;
use crate::model::array::{Items, LiveArray, MirrorLink, Patch};
use crate::model::layout::{ArrayLayout, Layout};
use crate::model::value::{Capture, Comparer};
use crate::store::values::Factory;

pub(crate) struct Mirror {
    /// The writer's shadow, or the newest state that a reader has received.
    pub items: Items,
    pub log: Log,
    /// Tells whether the live array is still the one that was last copied.
    link: MirrorLink,
    /// Whether the last copy left items out, so that the next copy must look at every item.
    partial: bool,
    held: Option<Box<Held>>,
}

/// The last copy that was made while the object was paused, or before its turn.
struct Held {
    items: Items,
    /// Whether the game replaced the whole array in any of the held copies.
    replaced: bool,
}

impl Mirror {
    fn new(layout: &ArrayLayout) -> Self {
        let (log, link, partial, held) = Default::default();
        Self { items: Items::new(layout), log, link, partial, held }
    }

    /// The items as they were last copied, whether or not that copy has become the shadow.
    #[inline]
    pub fn last_copy(&self) -> &Items {
        self.held_items().unwrap_or(&self.items)
    }

    /// The items of a copy that has not become the shadow yet.
    #[inline]
    pub fn held_items(&self) -> Option<&Items> {
        self.held.as_ref().map(|held| &held.items)
    }

    /// Makes `patch` the change to the live array since its last copy.
    #[inline]
    pub fn copy(&mut self, live: &mut dyn LiveArray, scanner: &mut Scanner<'_>, patch: &mut Patch) {
        let old = self.last_copy();
        let replaced = !live.edits().is_linked_to(&self.link);
        if replaced || self.partial || scanner.edits(live, old, patch).is_none() {
            let Some(new) = scanner.sendable(live, old) else {
                // The array is too large. Its edits stay on record until it fits again.
                return patch.clear();
            };
            patch.between(scanner.layout, [old, &new], replaced);
            self.partial = new.len() < live.order().len();
        }
        self.link_to(live);
    }

    /// Prefetches for `copy`. An item usually has the same slot here as in the live array.
    #[inline]
    pub fn prefetch(&self, live: &dyn LiveArray) {
        self.log.prefetch();
        for (slot, _) in live.edits().marked().take(4) {
            live.order().prefetch(slot);
            self.items.prefetch(slot);
        }
    }

    /// Applies a patch to the held copy instead of the shadow. Returns true if a copy is held.
    pub fn hold(&mut self, patch: &Patch) -> bool {
        if !patch.is_empty() {
            let start = || Box::new(Held { items: self.items.clone(), replaced: false });
            let held = self.held.get_or_insert_with(start);
            held.items.apply(patch);
            held.replaced |= patch.reset;
        }
        self.held.is_some()
    }

    /// Releases the held copy, if any. `patch` then leads from the shadow, not from that copy.
    #[inline]
    pub fn resume(&mut self, layout: &ArrayLayout, patch: &mut Patch) {
        if let Some(mut held) = self.held.take() {
            held.items.apply(patch);
            patch.between(layout, [&self.items, &held.items], held.replaced || patch.reset);
        }
    }

    /// Whether a reader's live array is known to be as it was received. It overwrites `scratch`.
    pub fn matches(
        &self,
        live: &dyn LiveArray,
        scanner: &mut Scanner<'_>,
        scratch: &mut Patch,
    ) -> bool {
        scanner.capture.clear_overflows();
        live.edits().is_linked_to(&self.link)
            && scanner.edits(live, &self.items, scratch).is_some()
            && scratch.is_empty()
            && scanner.capture.overflows().is_empty()
    }

    /// Whether the live array's record has all that it does not share with the last copy. If another
    /// array has taken the linked one's place, the link is cut, in case that one comes back.
    pub fn check_link(&mut self, live: &dyn LiveArray) -> bool {
        if !live.edits().is_linked_to(&self.link) {
            self.link = MirrorLink::default();
            return false;
        }
        !self.partial
    }

    /// Has the live array record its edits from now on.
    #[inline]
    pub fn link_to(&mut self, live: &mut dyn LiveArray) {
        live.edits_mut().restart(&mut self.link);
    }
}

/// The mirrors of one type's objects, by place and then by the array's number in the layout.
pub(crate) struct Mirrors {
    mirrors: Vec<Mirror>,
    /// Each array in the type's `Default`.
    pub defaults: Box<[Items]>,
}

impl Mirrors {
    pub fn new(layout: &Layout, factory: &Factory, capture: &mut Capture) -> Self {
        let default = |layout: &ArrayLayout| {
            let mut store = (factory.new_store)();
            store.insert_default(0, ObjectId::default());
            let mut scanner = Scanner { layout, capture, comparer: &mut Comparer::default() };
            let empty = Items::new(layout);
            scanner.sendable(store.array(0, layout.property), &empty).unwrap_or(empty)
        };
        Self { mirrors: Vec::new(), defaults: layout.arrays.iter().map(default).collect() }
    }

    /// Shows the words of every item.
    pub fn visit_words(&self, show: &mut dyn FnMut(&[u32])) {
        let held = self.mirrors.iter().filter_map(Mirror::held_items);
        let all = self.mirrors.iter().map(|mirror| &mirror.items).chain(held).chain(&self.defaults);
        all.flat_map(Items::iter).for_each(|(_, words)| show(words));
    }

    /// Gives a place empty mirrors, for a new object or to free those of an ended one.
    #[inline]
    pub fn reset(&mut self, layout: &Layout, place: usize) {
        let count = layout.arrays.len();
        while self.mirrors.len() < place * count {
            self.mirrors.extend(layout.arrays.iter().map(Mirror::new));
        }
        for (index, array) in (place * count..).zip(&layout.arrays) {
            match self.mirrors.get_mut(index) {
                Some(mirror) => *mirror = Mirror::new(array),
                None => self.mirrors.push(Mirror::new(array)),
            }
        }
    }

    #[inline]
    pub fn get(&self, place: usize, number: usize) -> &Mirror {
        &self.mirrors[place * self.defaults.len() + number]
    }

    #[inline]
    pub fn get_mut(&mut self, place: usize, number: usize) -> &mut Mirror {
        &mut self.mirrors[place * self.defaults.len() + number]
    }
}
