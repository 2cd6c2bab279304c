//! Up to 64 objects of one type, so that each set of them is a `u64`.

use super::access::Audience;
use super::details::{DetailTable, Details};
use crate::base::id::{BLOCK_SIZE, ConnectionId, ObjectId};
use crate::base::mask::ones;
use crate::base::prefetch::{Address, prefetch};
use crate::event::ChangeTicket;
use crate::model::row::RowId;

/// What has happened to a block's shadows since the last tick.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct BlockChanges {
    pub spawned: u64,
    pub despawned: u64,
    /// The objects that are in a family.
    pub in_family: u64,
    /// For each audience, the objects in which a property that it may see has changed.
    pub changed: [u64; Audience::COUNT],
}

impl BlockChanges {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.spawned | self.despawned | self.changed_for_any() == 0
    }

    /// The objects that have changed for any audience.
    #[inline]
    pub fn changed_for_any(&self) -> u64 {
        self.changed.iter().fold(0, |any, changed| any | changed)
    }
}

/// What every change reads of an object.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(super) generation: u32,
    pub(super) shadow: RowId,
    pub(super) ticket: ChangeTicket,
}

impl Slot {
    const VACANT: Self =
        Self { generation: 0, shadow: RowId::DEFAULTS, ticket: ChangeTicket::NONE };
}

pub(crate) struct Block {
    pub(super) object_type: usize,
    /// Where its objects start among those of their type.
    pub(super) first_place: usize,
    /// Slots that can take a new object. A despawned one keeps its slot until every copy is gone.
    pub(super) free: u64,
    /// Empty slots that have run out of generations, so that no id comes round again.
    pub(super) retired: u64,
    /// Objects that the game can reach.
    pub(super) live: u64,
    /// Live objects that have a shadow.
    pub(super) published: u64,
    /// Objects whose live values may differ from their shadow.
    pub(super) touched: u64,
    pub(super) manual: u64,
    pub(super) copy_requested: u64,
    pub(super) paused: u64,
    /// Objects that are no longer paused, and have a held copy to publish.
    pub(super) resuming: u64,
    /// Objects whose changes go out only in some ticks, and those that skip the wait in the next.
    pub(super) paced: u64,
    pub(super) forced: u64,
    /// Objects that are in a family.
    pub(super) in_family: u64,
    /// Lives of pooled objects, and the subobjects that they began with.
    pub(super) lives: u64,
    /// No less than the objects that a connection owns.
    pub(super) owned: u64,
    /// Objects whose access has been edited since the last tick.
    pub(super) access_edited: u64,

    pub(super) news: BlockChanges,
    pub(super) slots: Box<[Slot; BLOCK_SIZE]>,
    pub(super) details: DetailTable,
}

impl Block {
    pub(super) fn new(object_type: usize, first_place: usize) -> Self {
        Self {
            object_type,
            first_place,
            free: u64::MAX,
            retired: 0,
            live: 0,
            published: 0,
            touched: 0,
            manual: 0,
            copy_requested: 0,
            paused: 0,
            resuming: 0,
            paced: 0,
            forced: 0,
            in_family: 0,
            lives: 0,
            owned: 0,
            access_edited: 0,

            news: BlockChanges::default(),
            slots: Box::new([Slot::VACANT; _]),
            details: DetailTable::default(),
        }
    }

    #[inline]
    pub fn object_type(&self) -> usize {
        self.object_type
    }

    #[inline]
    pub fn live(&self) -> u64 {
        self.live
    }

    #[inline]
    pub fn published(&self) -> u64 {
        self.published
    }

    #[inline]
    pub fn in_family(&self) -> u64 {
        self.in_family
    }

    #[inline]
    pub fn lives(&self) -> u64 {
        self.lives
    }

    #[inline]
    pub fn shadow(&self, slot: usize) -> RowId {
        self.slots[slot].shadow
    }

    #[inline]
    pub fn details(&self, slot: usize) -> &Details {
        &self.details[slot]
    }

    /// Prefetches the fields that lead to the block's type and slots.
    #[inline]
    pub fn prefetch_header(&self) {
        prefetch(&self.object_type);
        prefetch(&self.slots);
    }

    /// The address that `shadow` reads, for a prefetch.
    #[inline]
    pub fn slot_address(&self, slot: usize) -> Address {
        Address::of(&self.slots[slot].shadow)
    }

    /// The object in a slot of this block, whose index is `block`.
    #[inline]
    pub fn id(&self, block: usize, slot: usize) -> ObjectId {
        ObjectId::new(block, slot, self.slots[slot].generation)
    }

    /// Where an object's live value and stamps are, among those of its type.
    #[inline]
    pub fn place(&self, slot: usize) -> usize {
        self.first_place + slot
    }

    /// Those of `objects` that a connection owns.
    #[inline]
    pub fn owned_by(&self, objects: u64, connection: ConnectionId) -> u64 {
        let owns = |&slot: &usize| self.details[slot].access.owner == Some(connection);
        ones(objects & self.owned).filter(owns).fold(0, |owned, slot| owned | 1 << slot)
    }

    /// The objects that the next tick compares with their shadow.
    pub(super) fn due(&self) -> u64 {
        let automatic = self.touched & !self.manual;
        self.live & (!self.published | automatic | self.copy_requested | self.resuming)
    }
}
