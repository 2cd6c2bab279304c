//! Which objects have a copy, where each copy's value is, and how copies form families.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use slab::Slab;

use super::shortcuts::{Lane, Shortcuts};
use super::watchers::Watchers;
use crate::base::error::Error;
use crate::base::id::{BLOCK_SIZE, ObjectId};
use crate::base::limits::MAX_DEPTH;
use crate::event::ChangeTicket;
use crate::model::row::RowId;
use crate::protocol::wire::{Rate, SpawnOrigin};

/// The client's record of one of the server's slots. The record outlives the copies in it, so that
/// a late packet cannot bring an ended copy back.
#[repr(align(64))]
pub(crate) struct Slot {
    /// The newest version in the type's history.
    pub head: RowId,
    /// The position of the copy's value in its type's store, while there is a copy.
    place: Option<u32>,
    /// Whether the latest object in the slot is known to be gone for good.
    pub(super) is_destroyed: bool,
    /// Whether the game has borrowed the copy mutably since its writer last looked.
    pub edited: bool,
    /// Whether this client writes the copy.
    pub(super) is_written: bool,
    /// See [`Watchers`].
    pub(super) is_watched: bool,
    /// Those of the first 64 properties in which the copy may differ from `head`. Lending the copy
    /// to the game sets every bit, and writing a received value clears one.
    pub(super) dirty: u64,
    lane: Option<Lane>,
    /// Indexed by [`ReceiveHook`](super::ReceiveHook).
    pub hooks_off: [bool; 2],
    pub ticket: ChangeTicket,
    /// The tick at which the copy was frozen, or 0 if it is not frozen.
    frozen_at: u64,
    family: FamilyPosition,
    /// In a root: the newest tick of any of its subobjects.
    pub subobjects_tick: u64,
    /// The latest object in the slot.
    id: ObjectId,
    object_type: u32,
    pub tag: Option<u64>,
    /// The update rate of a smoothed copy, if that differs from its type's.
    pub rate: Option<Rate>,
    /// The position of the copy's notification, while a packet is applied.
    pub notification: Option<u32>,
    /// This record's own index in [`Slots`].
    index: u32,
}

const _: () = assert!(size_of::<Slot>() <= 128, "a slot fits two cache lines");

#[derive(Clone, Copy, Default)]
struct FamilyPosition {
    origin: SpawnOrigin,
    /// The number of parents above the copy.
    depth: u8,
    /// The slot of the topmost parent, or the copy's own if it has none.
    root: u32,
}

impl Slot {
    #[inline]
    pub fn id(&self) -> ObjectId {
        self.id
    }

    #[inline]
    pub fn index(&self) -> usize {
        self.index as usize
    }

    #[inline]
    pub fn object_type(&self) -> usize {
        self.object_type as usize
    }

    /// The position of the copy's value in its type's store, if the slot has a copy.
    #[inline]
    pub fn place(&self) -> Option<usize> {
        self.place.map(|place| place as usize)
    }

    /// As [`place`](Self::place), for a slot that is known to have a copy.
    #[inline]
    pub fn copy_place(&self) -> usize {
        self.place().expect("the slot has a copy")
    }

    /// Notes that the game is getting mutable access to the copy.
    #[inline]
    pub(super) fn lend(&mut self, watchers: &mut Watchers) {
        (self.edited, self.dirty) = (true, u64::MAX);
        watchers.disturb(self);
    }

    #[inline]
    pub fn origin(&self) -> SpawnOrigin {
        self.family.origin
    }

    #[inline]
    pub fn depth(&self) -> u8 {
        self.family.depth
    }

    #[inline]
    pub fn is_frozen(&self) -> bool {
        self.frozen_at != 0
    }

    /// The tick at which the copy was frozen, or 0 if it is not frozen.
    pub fn frozen_at(&self) -> u64 {
        self.frozen_at
    }

    /// Returns true if the copy was not frozen before.
    pub(super) fn freeze(&mut self, tick: u64) -> bool {
        let was_frozen = self.is_frozen();
        self.frozen_at = self.frozen_at.max(tick);
        !was_frozen
    }

    /// Returns true if the copy was frozen before `tick`, and so is live again.
    #[inline]
    pub(super) fn thaw(&mut self, tick: u64) -> bool {
        let thaws = self.is_frozen() && tick > self.frozen_at;
        if thaws {
            self.frozen_at = 0;
        }
        thaws
    }
}

/// Maps the slots of one of the server's blocks to indices in [`Slots`].
pub(super) struct Page {
    pub object_type: usize,
    indices: [u32; BLOCK_SIZE],
}

impl Page {
    const VACANT: u32 = u32::MAX;

    #[inline]
    pub fn index_of(&self, slot: usize) -> Option<usize> {
        (self.indices[slot] != Self::VACANT).then_some(self.indices[slot] as usize)
    }
}

/// Every slot that the client has heard of. An index stays valid until the connection ends.
pub(crate) struct Slots {
    /// By block. This is a map, so that no number from the wire decides how much is allocated.
    pages: HashMap<usize, Box<Page>>,
    slots: Vec<Slot>,
    /// By type, the places in its store that copies occupy.
    places: Vec<Slab<()>>,
    /// By slot, the subobjects directly under its copy. It ends with the last slot that had any.
    children: Vec<BTreeSet<ObjectId>>,
    shortcuts: Shortcuts,
}

impl Slots {
    pub(super) fn new(type_count: usize) -> Self {
        let (pages, slots, children, shortcuts) = Default::default();
        Self { pages, slots, places: vec![Slab::new(); type_count], children, shortcuts }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn has_copies(&self, object_type: usize) -> bool {
        !self.places[object_type].is_empty()
    }

    #[inline]
    pub(super) fn page(&self, block: usize) -> Option<&Page> {
        self.pages.get(&block).map(Box::as_ref)
    }

    /// See [`Shortcuts::get`].
    #[inline]
    pub(super) fn shortcuts(&self, slot: &Slot, [a, b]: [u64; 2]) -> [Option<RowId>; 2] {
        slot.lane
            .map_or([None; 2], |lane| [self.shortcuts.get(lane, a), self.shortcuts.get(lane, b)])
    }

    /// Notes that a slot has a new head, of `tick`. `lags` is true if its baseline was not the head
    /// before it.
    #[inline]
    pub(super) fn note_head(&mut self, index: usize, tick: u64, lags: bool) {
        let slot = &mut self.slots[index];
        if lags && slot.lane.is_none() {
            slot.lane = Some(self.shortcuts.add_lane());
        }
        if let Some(lane) = slot.lane {
            self.shortcuts.note(lane, tick, slot.head);
        }
    }

    /// The record of one of the server's slots, whether or not it has a copy.
    #[inline]
    pub(super) fn at(&self, block: usize, slot: usize) -> Option<&Slot> {
        Some(&self.slots[self.pages.get(&block)?.index_of(slot)?])
    }

    /// The slot of an object that has a copy.
    #[inline]
    pub fn get(&self, id: ObjectId) -> Result<&Slot, Error> {
        let slot = self.at(id.block(), id.slot());
        slot.filter(|slot| slot.id == id && slot.place.is_some()).ok_or(Error::NoSuchObject(id))
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: ObjectId) -> Result<&mut Slot, Error> {
        let index = self.get(id)?.index();
        Ok(&mut self.slots[index])
    }

    /// The index of one of the server's slots. A record is added if there is none.
    pub(super) fn find_or_add(&mut self, block: usize, slot: usize, object_type: usize) -> usize {
        let new_page = || Box::new(Page { object_type, indices: [Page::VACANT; _] });
        let page = self.pages.entry(block).or_insert_with(new_page);
        debug_assert_eq!(page.object_type, object_type, "a block never changes its type");
        page.index_of(slot).unwrap_or_else(|| {
            let index = self.slots.len() as u32;
            page.indices[slot] = index;
            self.slots.push(Slot {
                id: ObjectId::new(block, slot, 0),
                index,
                object_type: object_type as u32,
                head: RowId::DEFAULTS,
                place: None,
                is_destroyed: false,
                edited: false,
                is_written: false,
                is_watched: false,
                dirty: 0,
                lane: None,
                frozen_at: 0,
                family: FamilyPosition::default(),
                subobjects_tick: 0,
                hooks_off: [false; 2],
                tag: None,
                rate: None,
                ticket: ChangeTicket::default(),
                notification: None,
            });
            index as usize
        })
    }

    /// Starts a copy in an empty slot, and returns true. A subobject is refused if it would be too
    /// deep, or if its parent has no copy: its last state can come with the removal of a parent
    /// that never arrived.
    pub(super) fn begin_copy(
        &mut self,
        index: usize,
        generation: u32,
        origin: SpawnOrigin,
    ) -> bool {
        debug_assert!(self.slots[index].place.is_none(), "a slot holds one copy at a time");
        let id = ObjectId { generation, ..self.slots[index].id };
        let mut family = FamilyPosition { origin, root: index as u32, ..FamilyPosition::default() };
        if let Some(parent_id) = origin.parent() {
            let parent = self.get(parent_id).ok();
            let Some(parent) = parent.filter(|parent| usize::from(parent.depth()) < MAX_DEPTH)
            else {
                return false;
            };
            (family.depth, family.root) = (parent.depth() + 1, parent.family.root);
            let parent = parent.index();
            self.children.resize_with(self.children.len().max(parent + 1), BTreeSet::new);
            self.children[parent].insert(id);
        }
        let slot = &mut self.slots[index];
        let place = self.places[slot.object_type()].insert(()) as u32;
        (slot.id, slot.place, slot.is_destroyed, slot.family) = (id, Some(place), false, family);
        true
    }

    /// Empties a slot that has a copy. The slot keeps its id and its versions.
    pub(super) fn end_copy(&mut self, index: usize) {
        let Slot { id, family, .. } = self.slots[index];
        if let Some(parent) = family.origin.parent().and_then(|id| self.get(id).ok()) {
            let parent = parent.index();
            self.children[parent].remove(&id);
        }
        let slot = &mut self.slots[index];
        self.places[slot.object_type()].remove(slot.copy_place());
        if let Some(lane) = slot.lane.take() {
            self.shortcuts.remove_lane(lane);
        }
        (slot.place, slot.edited, slot.is_written, slot.frozen_at, slot.hooks_off) =
            Default::default();
        (slot.tag, slot.ticket, slot.family, slot.subobjects_tick) = Default::default();
    }

    /// Tells the root of a subobject that the subobject has been updated to `tick`.
    #[inline]
    pub(super) fn advance_family(&mut self, index: usize, tick: u64) {
        let FamilyPosition { depth, root, .. } = self.slots[index].family;
        if depth > 0 {
            let newest = &mut self.slots[root as usize].subobjects_tick;
            *newest = tick.max(*newest);
        }
    }

    /// The topmost parent of a copy, or the copy itself if it has no parent.
    pub fn root<'a>(&'a self, slot: &'a Slot) -> &'a Slot {
        if slot.depth() == 0 { slot } else { &self.slots[slot.family.root as usize] }
    }

    pub fn root_of(&self, id: ObjectId) -> Option<ObjectId> {
        Some(self.root(self.get(id).ok()?).id)
    }

    /// The subobjects directly under a copy, in order of id.
    pub fn children(&self, parent: ObjectId) -> impl Iterator<Item = ObjectId> {
        let children = self.get(parent).ok().and_then(|parent| self.children.get(parent.index()));
        children.into_iter().flatten().copied()
    }

    pub(super) fn first_child(&self, index: usize) -> Option<usize> {
        self.get(*self.children.get(index)?.first()?).ok().map(Slot::index)
    }
}

impl Index<usize> for Slots {
    type Output = Slot;

    #[inline]
    fn index(&self, index: usize) -> &Slot {
        &self.slots[index]
    }
}

impl IndexMut<usize> for Slots {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Slot {
        &mut self.slots[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begin(
        slots: &mut Slots,
        slot: usize,
        generation: u32,
        origin: SpawnOrigin,
    ) -> Option<ObjectId> {
        let index = slots.find_or_add(0, slot, 0);
        slots.begin_copy(index, generation, origin).then(|| slots[index].id())
    }

    #[test]
    fn a_new_object_in_a_slot_inherits_nothing_and_hides_the_old_id() {
        let mut slots = Slots::new(1);
        let old = begin(&mut slots, 3, 1, SpawnOrigin::default()).unwrap();
        slots[0].tag = Some(7);
        slots[0].freeze(9);
        slots.end_copy(0);
        assert!(slots.get(old).is_err());

        let new = begin(&mut slots, 3, 2, SpawnOrigin::default()).unwrap();
        let slot = slots.get(new).unwrap();
        assert_eq!((slot.tag, slot.is_frozen(), slot.place()), (None, false, Some(0)));
        assert!(slots.get(old).is_err());
    }

    #[test]
    fn a_subobject_needs_its_parent_and_a_bounded_depth() {
        let mut slots = Slots::new(1);
        assert_eq!(begin(&mut slots, 1, 1, SpawnOrigin::Parent(ObjectId::new(0, 0, 1))), None);
        let root = begin(&mut slots, 0, 1, SpawnOrigin::default()).unwrap();
        let deepest = (1..=MAX_DEPTH).fold(root, |parent, slot| {
            begin(&mut slots, slot, 1, SpawnOrigin::Parent(parent)).unwrap()
        });
        assert_eq!(slots.root_of(deepest), Some(root));
        assert_eq!(begin(&mut slots, MAX_DEPTH + 1, 1, SpawnOrigin::Parent(deepest)), None);
    }

    #[test]
    fn only_an_update_after_the_last_freeze_thaws_a_copy() {
        let mut slots = Slots::new(1);
        begin(&mut slots, 0, 1, SpawnOrigin::default());
        assert!(slots[0].freeze(20));
        assert!(!slots[0].freeze(10));
        assert!(!slots[0].thaw(20));
        assert!(slots[0].thaw(21));
    }
}
