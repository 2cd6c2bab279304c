//! Which properties refer to which objects, so that their handlers can run when one comes or goes.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::ObjectId;
use crate::schema::{Meaning, Node};

/// A slot of the client's, and one of its properties.
type Holder = (usize, usize);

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

    pub fn forget_holder(&mut self, slot: usize) {
        self.forget((slot, 0)..=(slot, usize::MAX));
    }

    fn forget(&mut self, holders: RangeInclusive<Holder>) {
        let all = (*holders.start(), ObjectId::default())
            ..=(*holders.end(), ObjectId::from_bits(u64::MAX));
        for (holder, target) in self.by_holder.extract_if(all, |_| true) {
            self.by_target.remove(&(target, holder));
        }
    }

    pub fn holders(&self, target: ObjectId) -> impl Iterator<Item = Holder> {
        let pairs = self.by_target.range((target, (0, 0))..=(target, (usize::MAX, usize::MAX)));
        pairs.map(|&(_, holder)| holder)
    }
}
