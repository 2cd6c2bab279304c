//! Which properties refer to which objects, so that their handlers can run when one comes or goes.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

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

/// Most objects have no entry in either map, and so cost one failed lookup.
#[derive(Default)]
pub(super) struct References {
    by_target: HashMap<ObjectId, BTreeSet<Holder>>,
    by_slot: HashMap<usize, BTreeSet<(Holder, ObjectId)>>,
}

impl References {
    /// Replaces what a property refers to with the objects in its new value.
    pub fn set(&mut self, holder: Holder, node: &Node, value: &[u32]) {
        self.forget(holder);
        node.find(Meaning::Object, value, &mut |bits| {
            let target = ObjectId::from_bits(bits);
            if target != ObjectId::default() {
                self.by_target.entry(target).or_default().insert(holder);
                self.by_slot.entry(holder.slot).or_default().insert((holder, target));
            }
        });
    }

    /// As [`set`](Self::set), for each item that a patch adds, changes or removes.
    pub fn patch(&mut self, slot: usize, layout: &ArrayLayout, patch: &Patch) {
        if !layout.has_references {
            return;
        }
        let holder = |item| Holder { slot, property: layout.property, item };
        patch.removed.iter().for_each(|&id| self.forget(holder(id)));
        for (id, words) in patch.added().chain(patch.changed().map(|(id, _, words)| (id, words))) {
            self.set(holder(id), &layout.item, words);
        }
    }

    pub fn forget_slot(&mut self, slot: usize) {
        for reference in self.by_slot.remove(&slot).into_iter().flatten() {
            unlist(&mut self.by_target, reference);
        }
    }

    fn forget(&mut self, holder: Holder) {
        if let Some(references) = self.by_slot.get_mut(&holder.slot) {
            let all = (holder, ObjectId::default())..=(holder, ObjectId::from_bits(u64::MAX));
            references.extract_if(all, |_| true).for_each(|it| unlist(&mut self.by_target, it));
        }
    }

    pub fn holders(&self, target: ObjectId) -> impl Iterator<Item = Holder> {
        self.by_target.get(&target).into_iter().flatten().copied()
    }
}

fn unlist(
    by_target: &mut HashMap<ObjectId, BTreeSet<Holder>>,
    (holder, target): (Holder, ObjectId),
) {
    if let Entry::Occupied(mut holders) = by_target.entry(target) {
        holders.get_mut().remove(&holder);
        if holders.get().is_empty() {
            holders.remove();
        }
    }
}
