//! Tells `authority` when something happens to a copy of a family that it has put to sleep.

use foldhash::HashMap;

use super::slots::Slot;
use crate::base::id::ObjectId;

#[derive(Default)]
pub(crate) struct Watchers {
    /// The root to list for each watched copy.
    roots: HashMap<ObjectId, ObjectId>,
    /// The roots of the watched copies that have since been lent, updated, frozen or ended.
    pub disturbed: Vec<ObjectId>,
}

impl Watchers {
    /// Has `root` listed when the copy is next disturbed. That ends the watch.
    pub(super) fn watch(&mut self, slot: &mut Slot, root: ObjectId) {
        slot.is_watched = true;
        self.roots.insert(slot.id(), root);
    }

    #[inline]
    pub(super) fn disturb(&mut self, slot: &mut Slot) {
        if slot.is_watched {
            self.end_watch(slot);
        }
    }

    #[cold]
    fn end_watch(&mut self, slot: &mut Slot) {
        slot.is_watched = false;
        self.disturbed.extend(self.roots.remove(&slot.id()));
    }
}
