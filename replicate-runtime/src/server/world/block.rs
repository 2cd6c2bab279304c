//! Up to 64 objects of one type, so that any set of them is a `u64` with a bit for each slot.
//!
//! A slot goes from free to live at a spawn, is published in the next tick, is despawned, and is
//! free again once no connection has a copy of its object.

use std::time::Duration;

use super::access::Access;
use super::audience::{Audience, Relation, Relations};
use super::family::Children;
use super::ownership::Owner;
use super::placed::Placement;
use super::spawn_state::SpawnState;
use crate::base::id::{BLOCK_SIZE, ConnectionId, ObjectId};
use crate::base::mask::{PropertySet, assign, ones, select};
use crate::base::prefetch::prefetch;
use crate::base::update_rate::UpdateRate;
use crate::event::{ChangeTicket, EventObject, EventQueue, ServerEvent};
use crate::model::declare::CopyMode;
use crate::model::row::RowId;
use crate::protocol::wire::{SpawnOrigin, Timing};
use crate::store::Table;

/// What has happened to a block's shadows in one tick.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct BlockChanges {
    pub spawned: u64,
    pub despawned: u64,
    /// The objects that are in a family, changed or not.
    pub in_family: u64,
    /// For each audience, the objects with a change to a property that the audience may see.
    pub changed: [u64; Audience::COUNT],
}

impl BlockChanges {
    #[inline]
    fn is_empty(&self) -> bool {
        self.spawned | self.despawned | self.changed_for_any() == 0
    }

    /// The objects that have changed for a connection with these relations to them.
    #[inline]
    pub fn changed_for(&self, relations: Relations, replay: bool) -> u64 {
        Relation::ALL.into_iter().fold(0, |changed, relation| {
            changed | self.changed[Audience { relation, replay }.index()] & relations.with(relation)
        })
    }

    /// The objects that have changed for any audience.
    #[inline]
    pub fn changed_for_any(&self) -> u64 {
        self.changed.iter().fold(0, |any, changed| any | changed)
    }
}

/// The data of an object that every change reads.
#[derive(Clone, Copy)]
struct Slot {
    generation: u32,
    shadow: RowId,
    /// Finds the object's last `Changed` event, so that later changes can be merged into it.
    ticket: ChangeTicket,
}

impl Slot {
    const VACANT: Self =
        Self { generation: 0, shadow: RowId::DEFAULTS, ticket: ChangeTicket::NONE };
}

/// The data of an object that is seldom read, and for most objects is never set.
pub(crate) struct Details {
    pub access: Access,
    /// A root's direct owner. `access` has the connection at the top of the chain.
    pub(super) owner: Owner,
    /// Whether the object has ever been a root's direct owner.
    pub(super) has_owned: bool,
    /// The team that the game has given this object itself. `access` has the team in force.
    pub(super) team: Option<u64>,
    pub tag: Option<u64>,
    pub spawn_state: Option<Box<SpawnState>>,
    /// The last tick in which the subobject stopped being initial-only for some connection.
    pub initial_only_ended_at: u64,
    /// A copy that is not published yet, because the object is paused or waits for its turn.
    pub(super) held_copy: Option<RowId>,
    pub(super) update_rate: Option<UpdateRate>,
    /// The last tick that published a client's write, and the timing of that write.
    pub(super) client_write: Option<(u64, Timing)>,
}

impl Details {
    const NONE: Self = Self {
        access: Access::NONE,
        owner: Owner::None,
        has_owned: false,
        team: None,
        tag: None,
        spawn_state: None,
        initial_only_ended_at: 0,
        held_copy: None,
        update_rate: None,
        client_write: None,
    };
}

/// An object's place among its relatives. It is apart from the much larger [`Details`], so that an
/// object with components needs none of those.
pub(crate) struct Relatives {
    pub origin: SpawnOrigin,
    /// The number of its family, unless it travels alone.
    pub family: Option<u32>,
    pub(super) children: Children,
    /// For a root, the number of live subobjects at any depth.
    pub(super) descendants: u32,
}

impl Relatives {
    const NONE: Self =
        Self { origin: SpawnOrigin::None, family: None, children: Children::NONE, descendants: 0 };
}

/// The settings that a new subobject takes from its root.
pub(super) struct Inheritance {
    manual: bool,
    paused: bool,
    /// Whether the root is a life that has not had its first tick.
    begins_life: bool,
    update_rate: Option<UpdateRate>,
    autonomous: bool,
    physics: bool,
}

/// What the copy of one object starts from.
pub(super) struct CopyPlan {
    /// Whether the object has no shadow yet.
    pub first_sight: bool,
    pub paused: bool,
    /// False if there is only a held copy to publish.
    pub reads_live: bool,
    /// The held copy, which the caller must now hold again, publish or discard.
    pub held: Option<RowId>,
}

/// Each `u64` is a set of its objects. Only the world borrows a block mutably.
///
/// All that sending an update reads is in the first cache line.
#[repr(C, align(64))]
pub(crate) struct Block {
    object_type: usize,
    /// The place of slot 0.
    first_place: usize,
    slots: Box<[Slot; BLOCK_SIZE]>,
    /// These two take no memory until they are written for some object.
    details: Option<Box<[Details; BLOCK_SIZE]>>,
    relatives: Option<Box<[Relatives; BLOCK_SIZE]>>,
    pub in_family: u64,
    pub subobjects: u64,
    /// The lives of pooled objects, and the subobjects that those lives began with.
    pub lives: u64,

    /// Slots that can take a new object.
    free: u64,
    /// Empty slots that have run out of generations. Using one would repeat an id.
    retired: u64,
    /// The objects that the game can reach.
    pub live: u64,
    /// The live objects that have a shadow.
    pub published: u64,

    /// The objects whose live values may differ from their last copy.
    pub(super) touched: u64,
    /// Objects in [`CopyMode::Manual`], which are copied only on request.
    pub(super) manual: u64,
    pub(super) copy_requested: u64,
    pub(super) paused: u64,
    /// Objects that are not paused, and have a held copy to publish.
    resuming: u64,
    /// Objects with an update rate, whose changes go out only in some ticks.
    pub(super) rate_limited: u64,
    /// Objects that ignore their update rate in the next tick.
    pub(super) skips_wait: u64,

    /// The subobjects whose parent is a subobject too.
    pub nested: u64,
    /// The subobjects that are initial-only for anyone, or have been.
    pub ever_initial_only: u64,
    /// By slot, the index of each subobject's root. It is empty in a block that never had one.
    roots: Vec<u32>,
    /// Every object that a connection owns, or that is on a team. It may hold other objects too.
    maybe_owned: u64,
    /// The objects whose access has been edited since the last tick.
    pub(super) access_edited: u64,

    /// The despawned objects whose copies their clients are to keep.
    pub torn_off: u64,
    /// The objects, live or despawned, that are placed in a level that is open.
    pub placed: u64,
    placement: Option<Box<Placement>>,
    /// What has been published or despawned since the end of the last tick's diff.
    changes: BlockChanges,
}

/// Queries.
impl Block {
    #[inline]
    pub fn object_type(&self) -> usize {
        self.object_type
    }

    /// The object in a slot. `block` is this block's index.
    #[inline]
    pub fn id(&self, block: usize, slot: usize) -> ObjectId {
        ObjectId::new(block, slot, self.slots[slot].generation)
    }

    pub fn ids(&self, block: usize, objects: u64) -> impl Iterator<Item = ObjectId> {
        ones(objects).map(move |slot| self.id(block, slot))
    }

    /// The index of an object's live value, mirrors and stamps, among those of its type.
    #[inline]
    pub fn place(&self, slot: usize) -> usize {
        self.first_place + slot
    }

    #[inline]
    pub fn shadow(&self, slot: usize) -> RowId {
        self.slots[slot].shadow
    }

    #[inline]
    pub fn details(&self, slot: usize) -> &Details {
        static NONE: Details = Details::NONE;
        self.details.as_ref().map_or(&NONE, |details| &details[slot])
    }

    #[inline]
    pub fn relatives(&self, slot: usize) -> &Relatives {
        static NONE: Relatives = Relatives::NONE;
        self.relatives.as_ref().map_or(&NONE, |relatives| &relatives[slot])
    }

    /// The level's values of the [`placed`](Self::placed) objects.
    pub fn placement(&self) -> &Placement {
        self.placement.as_ref().expect("the block is a level's")
    }

    /// Whether a level can take the block.
    pub(super) fn is_vacant(&self) -> bool {
        self.free == u64::MAX && self.placement.is_none()
    }

    #[inline]
    pub(super) fn unpublished(&self) -> u64 {
        self.live & !self.published
    }

    /// The slots that hold an object, live or despawned.
    #[inline]
    pub(super) fn occupied(&self) -> u64 {
        !(self.free | self.retired)
    }

    /// The block and slot of a subobject's root.
    #[inline]
    pub fn root(&self, slot: usize) -> (usize, usize) {
        (self.roots[slot] as usize / BLOCK_SIZE, self.roots[slot] as usize % BLOCK_SIZE)
    }

    /// Those of `objects` that a connection owns.
    #[inline]
    pub fn owned_by(&self, objects: u64, connection: ConnectionId) -> u64 {
        select(objects & self.maybe_owned, |slot| {
            self.details(slot).access.owner == Some(connection)
        })
    }

    /// A connection's relations to `objects`. `relate` is asked only about those that may have an
    /// owner or a team.
    #[inline]
    pub fn relations(&self, objects: u64, relate: impl Fn(&Access) -> Relation) -> Relations {
        let mut relations = Relations::default();
        for slot in ones(objects & self.maybe_owned) {
            relations.set(1 << slot, relate(&self.details(slot).access));
        }
        relations
    }

    #[inline]
    pub fn prefetch_slot(&self, slot: usize) {
        prefetch(&self.slots[slot]);
    }
}

/// The life cycle of a slot.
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
            rate_limited: 0,
            skips_wait: 0,
            in_family: 0,
            subobjects: 0,
            nested: 0,
            ever_initial_only: 0,
            roots: Vec::new(),
            lives: 0,
            maybe_owned: 0,
            access_edited: 0,
            torn_off: 0,
            placed: 0,
            placement: None,
            changes: BlockChanges::default(),
            slots: Box::new([Slot::VACANT; _]),
            details: None,
            relatives: None,
        }
    }

    /// Gives the new object in a slot a generation above `other`, and returns it.
    pub(super) fn raise_generation(&mut self, slot: usize, other: u32) -> u32 {
        let generation = &mut self.slots[slot].generation;
        *generation = other.saturating_add(1).max(*generation);
        *generation
    }

    pub(super) fn skip_to_generation(&mut self, generation: u32) {
        self.slots.iter_mut().for_each(|slot| slot.generation = generation);
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.free == 0
    }

    /// Makes the lowest free slot live, and returns it.
    #[inline]
    pub(super) fn allocate(&mut self, mode: CopyMode) -> usize {
        debug_assert!(!self.is_full());
        let slot = self.free.trailing_zeros() as usize;
        self.slots[slot].generation += 1;
        self.free &= !(1 << slot);
        self.live |= 1 << slot;
        self.set_copy_mode(slot, mode);
        slot
    }

    /// Makes the first slots of a vacant block live, for the objects of a level. Returns their
    /// generation, which is the same for all.
    pub(super) fn settle(&mut self, placement: Placement, mode: CopyMode) -> u32 {
        debug_assert!(self.is_vacant());
        let last = self.slots.iter().fold(0, |last, slot| slot.generation.max(last));
        self.skip_to_generation(last);
        placement.states.iter().for_each(|_| self.placed |= 1 << self.allocate(mode));
        self.placement = Some(placement.into());
        last + 1
    }

    pub(super) fn take_placement(&mut self) -> Option<Box<Placement>> {
        self.placed = 0;
        self.placement.take()
    }

    pub(super) fn begin_life(&mut self, slot: usize, pool_slot: u32) {
        debug_assert!(self.unpublished() & 1 << slot != 0, "only a new object becomes a life");
        self.relatives_mut(slot).origin = SpawnOrigin::PoolSlot(pool_slot);
        self.lives |= 1 << slot;
    }

    pub(super) fn inheritance(&self, root: usize) -> Inheritance {
        let (details, has) = (self.details(root), |set: u64| set & 1 << root != 0);
        Inheritance {
            manual: has(self.manual),
            paused: has(self.paused),
            begins_life: has(self.lives & !self.published),
            update_rate: details.update_rate,
            autonomous: details.access.autonomous,
            physics: details.access.physics,
        }
    }

    pub(super) fn inherit(&mut self, slot: usize, from: Inheritance) {
        debug_assert!(self.unpublished() & 1 << slot != 0, "only a new object becomes a subobject");
        assign(&mut self.manual, 1 << slot, from.manual);
        assign(&mut self.paused, 1 << slot, from.paused);
        assign(&mut self.lives, 1 << slot, from.begins_life);
        if self.details(slot).update_rate != from.update_rate {
            self.set_update_rate(slot, from.update_rate);
        }
        if from.autonomous || from.physics {
            let access = &mut self.details_mut(slot).access;
            (access.autonomous, access.physics) = (from.autonomous, from.physics);
        }
    }

    pub(super) fn set_parent(&mut self, slot: usize, parent: ObjectId, root: ObjectId) {
        self.relatives_mut(slot).origin = SpawnOrigin::Parent(parent);
        self.roots.resize(BLOCK_SIZE, 0);
        self.roots[slot] = root.index;
        self.subobjects |= 1 << slot;
        assign(&mut self.nested, 1 << slot, parent != root);
    }

    /// Ends a live object. Its shadow and details stay, for the connections that have a copy.
    pub(super) fn despawn(&mut self, slot: usize) {
        debug_assert!(self.live & 1 << slot != 0);
        let Self { live, published, touched, paused, copy_requested, rate_limited, .. } = self;
        for set in [live, published, touched, paused, copy_requested, rate_limited] {
            *set &= !(1 << slot);
        }
        self.changes.despawned |= 1 << slot;
    }

    /// Empties the slot of a despawned object, and returns its spawn state.
    pub(super) fn free(&mut self, slot: usize) -> Option<Box<SpawnState>> {
        let bit = 1 << slot;
        debug_assert!(self.occupied() & !self.live & bit != 0, "only a despawned object is freed");
        debug_assert!(self.in_family & bit == 0, "an object leaves its family first");
        let Self { maybe_owned, lives, subobjects, nested, ever_initial_only, .. } = self;
        for set in [maybe_owned, lives, subobjects, nested, ever_initial_only] {
            *set &= !bit;
        }
        self.placed &= !bit;
        self.torn_off &= !bit;
        let generation = self.slots[slot].generation;
        self.slots[slot] = Slot { generation, ticket: ChangeTicket::default(), ..Slot::VACANT };
        match generation {
            u32::MAX => self.retired |= bit,
            _ => self.free |= bit,
        }
        if let Some(relatives) = &mut self.relatives {
            relatives[slot] = Relatives::NONE;
        }
        std::mem::replace(&mut self.details.as_mut()?[slot], Details::NONE).spawn_state
    }

    #[inline]
    pub(super) fn details_mut(&mut self, slot: usize) -> &mut Details {
        // Inlined, it would give every caller a stack frame of several pages.
        #[inline(never)]
        fn blank() -> Box<[Details; BLOCK_SIZE]> {
            Box::new([const { Details::NONE }; _])
        }
        &mut self.details.get_or_insert_with(blank)[slot]
    }

    pub(super) fn relatives_mut(&mut self, slot: usize) -> &mut Relatives {
        &mut self.relatives.get_or_insert_with(|| Box::new([const { Relatives::NONE }; _]))[slot]
    }

    pub(super) fn set_family(&mut self, slot: usize, family: Option<u32>) {
        self.relatives_mut(slot).family = family;
        assign(&mut self.in_family, 1 << slot, family.is_some());
    }

    /// Returns true if this is the object's first edit since the last tick.
    pub(super) fn begin_access_edit(&mut self, slot: usize) -> bool {
        let is_first = self.access_edited & 1 << slot == 0;
        if is_first {
            self.access_edited |= 1 << slot;
            self.maybe_owned |= 1 << slot;
        }
        is_first
    }
}

/// Which objects are copied, and when.
impl Block {
    #[inline]
    pub(super) fn touch(&mut self, objects: u64) {
        self.touched |= objects;
    }

    #[inline]
    pub(super) fn set_copy_mode(&mut self, slot: usize, mode: CopyMode) {
        assign(&mut self.manual, 1 << slot, mode == CopyMode::Manual);
    }

    pub(super) fn set_paused(&mut self, slot: usize, paused: bool) {
        let holds_copy = self.details(slot).held_copy.is_some();
        assign(&mut self.paused, 1 << slot, paused);
        assign(&mut self.resuming, 1 << slot, holds_copy && !paused);
    }

    pub(super) fn set_update_rate(&mut self, slot: usize, rate: Option<UpdateRate>) {
        self.details_mut(slot).update_rate = rate;
        assign(&mut self.rate_limited, 1 << slot, rate.is_some());
    }

    /// The objects whose next copy reads the live value.
    #[inline]
    pub(super) fn needs_live_read(&self) -> u64 {
        self.live & (!self.published | self.touched & !self.manual | self.copy_requested)
    }

    /// The objects that the next tick copies, unless they are [waiting](Self::waiting).
    #[inline]
    pub(super) fn due(&self) -> u64 {
        self.needs_live_read() | self.live & self.resuming
    }

    /// Those of `objects` that have no turn in `tick`. `times` are those of the tick before and of
    /// `tick`.
    #[inline]
    pub(super) fn waiting(&self, objects: u64, tick: u64, times: [Duration; 2]) -> u64 {
        select(objects & self.rate_limited & self.published & !self.skips_wait, |slot| {
            self.details(slot).update_rate.as_ref().is_some_and(|rate| !rate.is_due(tick, times))
        })
    }

    /// The objects that are due, and whose update rate decides when they are published.
    pub fn awaiting_turn(&self) -> u64 {
        self.due() & self.rate_limited & self.published
    }

    /// The manual objects that have been touched, and for which no copy has been requested.
    pub fn awaiting_request(&self) -> u64 {
        self.manual & self.touched & !self.copy_requested
    }

    /// The objects for which the next tick may have something to send.
    pub fn pending(&self) -> u64 {
        self.due() | self.access_edited | self.changes.despawned | self.changes.changed_for_any()
    }

    pub(super) fn has_work(&self) -> bool {
        self.due() != 0 || !self.changes.is_empty()
    }
}

/// The steps of a copy.
impl Block {
    /// Starts copying a due object, which is then no longer due.
    #[inline]
    pub(super) fn begin_copy(&mut self, slot: usize) -> CopyPlan {
        let bit = 1 << slot;
        debug_assert!(self.due() & bit != 0);
        let reads_live = self.needs_live_read() & bit != 0;
        let may_hold = (self.resuming | self.paused) & bit != 0;
        let held = may_hold.then(|| self.details_mut(slot).held_copy.take()).flatten();
        self.copy_requested &= !bit;
        self.resuming &= !bit;
        if reads_live {
            self.touched &= !bit;
        }
        let (first_sight, paused) = (self.published & bit == 0, self.paused & bit != 0);
        CopyPlan { first_sight, paused, reads_live, held }
    }

    /// Keeps a copy unpublished until the object's pause ends or its turn comes.
    pub(super) fn hold_copy(&mut self, slot: usize, copy: RowId) {
        debug_assert!(self.details(slot).held_copy.is_none(), "a held row would leak");
        self.details_mut(slot).held_copy = Some(copy);
        assign(&mut self.resuming, 1 << slot, self.paused & 1 << slot == 0);
    }

    #[inline]
    pub(super) fn set_shadow(&mut self, slot: usize, shadow: RowId) {
        self.slots[slot].shadow = shadow;
    }

    /// Records that a new object has been given its first shadow.
    pub(super) fn mark_published(&mut self, slot: usize) {
        debug_assert!(self.unpublished() & 1 << slot != 0 && self.shadow(slot) != RowId::DEFAULTS);
        self.published |= 1 << slot;
        self.changes.spawned |= 1 << slot;
    }

    /// Records that an object's shadow has changed for the audiences that `sees` accepts.
    #[inline(always)]
    pub(super) fn mark_changed(&mut self, slot: usize, sees: impl Fn(&Access, Audience) -> bool) {
        for audience in Audience::all() {
            let access = &self.details(slot).access;
            if access.can_have(audience.relation) && sees(access, audience) {
                self.changes.changed[audience.index()] |= 1 << slot;
            }
        }
    }

    #[inline(always)]
    pub(super) fn mark_changed_for_all(&mut self, slot: usize) {
        self.changes.changed.iter_mut().for_each(|objects| *objects |= 1 << slot);
    }

    /// Queues a `Changed` event, or adds the properties to the object's event that still waits.
    #[inline(always)]
    pub(super) fn report_change(
        &mut self,
        id: ObjectId,
        changed: &PropertySet,
        table: &Table,
        events: &mut EventQueue<ServerEvent>,
    ) {
        let tag = || self.details.as_ref().and_then(|details| details[id.slot()].tag);
        let object = || EventObject { id, object_type: table.object_type, tag: tag() };
        events.changed(&mut self.slots[id.slot()].ticket, changed, || (object(), table.descriptor));
    }

    /// Ends a tick's diff, and returns the tick's changes if there are any.
    #[inline]
    pub(super) fn finish_tick(&mut self) -> Option<BlockChanges> {
        debug_assert_eq!(self.published & !self.live, 0);
        debug_assert_eq!(self.live & !self.occupied(), 0);
        self.skips_wait = 0;
        (!self.changes.is_empty()).then(|| BlockChanges {
            in_family: self.in_family,
            ..std::mem::take(&mut self.changes)
        })
    }
}
