//! What relevancy, dormancy and priority know of each object.

use std::ops::Index;

use super::nodes::Route;
use super::subobjects::SubobjectFilter;
use crate::base::id::{BLOCK_SIZE, LevelId, ObjectId};
use crate::base::mask::assign;
use crate::model::declare::{Dormancy, Placement};
use crate::server::world::{Owner, Point, World};

/// One object's settings.
#[derive(Clone)]
pub(crate) struct ObjectInterest {
    /// The position that the game has set. For a type with a `position` field this is a stale
    /// copy, which only tells whether the field is finite. [`Objects::position`] is up to date.
    pub(super) position: Option<Point>,
    pub cull_distance: f32,
    pub(super) priority: f32,
    pub key: u64,
    /// A subobject has its root's.
    pub level: Option<LevelId>,
    pub route: Route,
    /// Set for a subobject.
    pub(super) filter: Option<SubobjectFilter>,
    /// The object that this one is attached to, or is a subobject of.
    pub(super) parent: Option<ObjectId>,
    pub dormancy: Dormancy,
    /// The first tick with the present `dormancy`.
    pub(super) dormancy_since: u64,
    /// The last tick in which an update was forced.
    pub(super) forced_at: u64,
    pub always_relevant: bool,
    pub owner_only: bool,
    pub(super) team_only: bool,
    pub use_owner_relevancy: bool,
    pub hidden: bool,
    pub colliding: bool,
    /// Whether the key follows the object's position.
    pub(super) has_spatial_key: bool,
    /// Whether another root's answer has ever depended on this object's.
    pub(super) is_leader: bool,
    /// Whether it has ever had a subobject.
    pub(super) is_parent: bool,
    /// Whether a connection that is not near may have noted something about it: that it is forced,
    /// a view target or dormant, or what its answer is. If not, none needs to be searched for that.
    pub(super) is_noted: bool,
    /// Whether it is in the dirty list.
    pub(super) is_dirty: bool,
}

impl ObjectInterest {
    /// The settings of an object whose first tick is `tick`.
    pub(super) fn new(placement: &Placement, tick: u64) -> Self {
        Self {
            position: None,
            cull_distance: placement.cull_distance.min(f32::MAX),
            priority: placement.priority,
            key: 0,
            level: None,
            route: Route::NONE,
            filter: None,
            parent: None,
            dormancy: placement.dormancy,
            dormancy_since: tick,
            forced_at: 0,
            always_relevant: placement.always_relevant,
            owner_only: placement.owner_only,
            team_only: placement.team_only,
            use_owner_relevancy: placement.use_owner_relevancy,
            hidden: false,
            colliding: true,
            has_spatial_key: false,
            is_leader: false,
            is_parent: false,
            is_noted: false,
            is_dirty: false,
        }
    }

    /// Whether the object is dormant for all connections, or can be for some.
    pub fn is_dormant(&self) -> bool {
        matches!(self.dormancy, Dormancy::DormantAll | Dormancy::DormantPartial)
    }

    /// Whether other objects' verdicts may read its answer.
    pub(super) fn is_followed(&self) -> bool {
        self.is_leader || self.is_parent
    }

    /// The parent of a subobject. A root has none, even if it is attached.
    pub(super) fn family_parent(&self) -> Option<ObjectId> {
        self.filter.and(self.parent)
    }
}

/// How the graph finds the objects of one block. Each field is a mask of slots.
#[derive(Clone, Copy, Default)]
pub(super) struct Classes {
    /// The objects that are relevant to every connection that has loaded their level, if they are in
    /// one, and so need no judging.
    pub relevant_to_all: u64,
    /// The objects that need no judging for a connection until the grid reports them, or their
    /// parent's answer changes.
    pub reported: u64,
    /// The objects that are in a level.
    pub in_level: u64,
}

/// Every object's settings. A despawned object's stay readable until its slot is reused.
#[derive(Default)]
pub(crate) struct Objects {
    /// By object index.
    objects: Vec<ObjectInterest>,
    /// By block.
    pub(super) classes: Vec<Classes>,
    /// By block, the objects that have been given a priority or forced. The others have their type's.
    pub(super) prioritized: Vec<u64>,
    /// The objects that the next tick classifies again, and judges for every connection. It may
    /// list despawned objects.
    pub(super) dirty: Vec<ObjectId>,
}

impl Objects {
    pub fn insert(&mut self, id: ObjectId, object: ObjectInterest) {
        if self.classes.len() <= id.block() {
            self.classes.resize(id.block() + 1, Classes::default());
            self.prioritized.resize(id.block() + 1, 0);
            self.objects.resize(self.classes.len() * BLOCK_SIZE, object.clone());
        }
        self.prioritized[id.block()] &= !id.bit();
        debug_assert!(!self.is_classified(id), "the slot's last object was removed");
        *self.get_mut(id) = object;
    }

    /// Unlike [`set`](Self::set), this marks nothing dirty. The caller tells whoever must know.
    pub(super) fn get_mut(&mut self, id: ObjectId) -> &mut ObjectInterest {
        &mut self.objects[id.index as usize]
    }

    /// Changes a setting that the rules read, and marks the object dirty if the value is new.
    pub fn set<V: PartialEq>(
        &mut self,
        id: ObjectId,
        setting: impl FnOnce(&mut ObjectInterest) -> &mut V,
        value: V,
    ) {
        let setting = setting(self.get_mut(id));
        if *setting != value {
            *setting = value;
            self.mark_dirty(id);
        }
    }

    pub fn set_priority(&mut self, id: ObjectId, priority: f32) {
        self.get_mut(id).priority = priority;
        self.prioritized[id.block()] |= id.bit();
    }

    /// Puts an object's waiting update before all that are not forced.
    pub fn force_update(&mut self, id: ObjectId, tick: u64) {
        self.get_mut(id).forced_at = tick;
        self.prioritized[id.block()] |= id.bit();
    }

    pub fn mark_dirty(&mut self, id: ObjectId) {
        if !std::mem::replace(&mut self.get_mut(id).is_dirty, true) {
            self.dirty.push(id);
        }
    }

    /// Takes the last live object off the dirty list.
    pub fn pop_dirty(&mut self, world: &World) -> Option<ObjectId> {
        let id = std::iter::from_fn(|| self.dirty.pop()).find(|&id| world.block_of(id).is_ok())?;
        self.get_mut(id).is_dirty = false;
        Some(id)
    }

    pub fn classify(&mut self, id: ObjectId, is_relevant_to_all: bool, is_reported: bool) {
        let classes = &mut self.classes[id.block()];
        assign(&mut classes.relevant_to_all, id.bit(), is_relevant_to_all);
        assign(&mut classes.reported, id.bit(), is_reported);
    }

    pub fn is_relevant_to_all(&self, id: ObjectId) -> bool {
        self.classes[id.block()].relevant_to_all & id.bit() != 0
    }

    /// Whether the object is in either class. Any other must be judged for every connection.
    pub fn is_classified(&self, id: ObjectId) -> bool {
        let classes = &self.classes[id.block()];
        (classes.relevant_to_all | classes.reported) & id.bit() != 0
    }

    /// An object and then its parents, up to its root.
    pub fn lineage(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        std::iter::successors(Some(id), |&id| self[id].family_parent())
    }

    /// Where an object is now.
    pub fn position(&self, world: &World, id: ObjectId) -> Option<Point> {
        world.live_position(id).or(self[id].position)
    }

    /// Where a live object's root is, or else the nearest object that this is attached to.
    pub fn whereabouts(&self, world: &World, id: ObjectId) -> Option<Point> {
        let above = |&root: &ObjectId| Some(world.root_of(self[root].parent?));
        std::iter::successors(Some(world.root_of(id)), above)
            .find_map(|id| self.position(world, id))
    }

    /// The owning object, if the object uses its owner's relevancy.
    pub fn followed_owner(&self, world: &World, id: ObjectId) -> Option<ObjectId> {
        let owner = || world.direct_owner(id);
        match self[id].use_owner_relevancy.then(owner) {
            Some(Owner::Object(owner)) => Some(owner),
            _ => None,
        }
    }

    /// The object whose answer this object takes in place of its own.
    pub fn leader(&self, world: &World, id: ObjectId) -> Option<ObjectId> {
        self.followed_owner(world, id).or(self[id].parent)
    }
}

impl Index<ObjectId> for Objects {
    type Output = ObjectInterest;

    fn index(&self, id: ObjectId) -> &ObjectInterest {
        &self.objects[id.index as usize]
    }
}
