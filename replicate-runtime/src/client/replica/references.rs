//! Which properties refer to which objects, so that their handlers can run when one comes or goes.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::base::id::ObjectId;
use crate::model::array::{ItemId, Patch};
use crate::model::layout::{ArrayLayout, Meaning, Node};

/// Where a reference is stored: a slot's index, a property, and an item if that is a fast array.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Holder {
    pub slot: usize,
    pub property: usize,
    pub item: ItemId,
}

impl Holder {
    const FIRST: Self = Self { slot: 0, property: 0, item: ItemId(0) };
    const LAST: Self = Self { slot: usize::MAX, property: usize::MAX, item: ItemId(u64::MAX) };
}

#[derive(Default)]
pub(super) struct References {
    by_target: BTreeSet<(ObjectId, Holder)>,
    by_holder: BTreeSet<(Holder, ObjectId)>,
}

impl References {
    /// Replaces what a property refers to with the objects in its new value.
    pub fn set(&mut self, holder: Holder, node: &Node, value: &[u32]) {
        self.forget(holder..=holder);
        node.find(Meaning::Object, value, &mut |bits| {
            let target = ObjectId::from_bits(bits);
            if target != ObjectId::default() {
                self.by_target.insert((target, holder));
                self.by_holder.insert((holder, target));
            }
        });
    }

    /// As [`set`](Self::set), for each item that a patch adds, changes or removes.
    pub fn patch(&mut self, slot: usize, layout: &ArrayLayout, patch: &Patch) {
        let holder = |item| Holder { slot, property: layout.property, item };
        patch.removed.iter().for_each(|&id| self.forget(holder(id)..=holder(id)));
        for (id, words) in patch.added().chain(patch.changed().map(|(id, _, words)| (id, words))) {
            self.set(holder(id), &layout.item, words);
        }
    }

    pub fn forget_holder(&mut self, slot: usize) {
        self.forget(Holder { slot, ..Holder::FIRST }..=Holder { slot, ..Holder::LAST });
    }

    fn forget(&mut self, holders: RangeInclusive<Holder>) {
        let all = (*holders.start(), ObjectId::default())
            ..=(*holders.end(), ObjectId::from_bits(u64::MAX));
        for (holder, target) in self.by_holder.extract_if(all, |_| true) {
            self.by_target.remove(&(target, holder));
        }
    }

    pub fn holders(&self, target: ObjectId) -> impl Iterator<Item = Holder> {
        let pairs = self.by_target.range((target, Holder::FIRST)..=(target, Holder::LAST));
        pairs.map(|&(_, holder)| holder)
    }
}
