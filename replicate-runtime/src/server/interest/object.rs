//! What relevancy, dormancy and priority know of each object.

use std::ops::{Index, IndexMut};

use super::parts::SubobjectFilter;
use super::route::Route;
use crate::base::id::{BLOCK_SIZE, ObjectId};
use crate::model::declare::{Dormancy, Placement};
use crate::server::world::{Point, World};

#[derive(Clone)]
pub(crate) struct Site {
    /// Where the game has put it. For a type with a `position` field it may be out of date, and
    /// only says whether that is finite: see [`Sites::position`].
    pub(super) position: Option<Point>,
    pub cull_distance: f32,
    pub priority: f32,
    pub key: u64,
    pub route: Route,
    /// Set for a subobject.
    pub part: Option<SubobjectFilter>,
    /// The object that it is attached to, or is a subobject of.
    pub parent: Option<ObjectId>,
    pub dormancy: Dormancy,
    /// The first tick in which it was dormant for all, if it is.
    pub dormant_since: u64,
    /// The last tick in which an update was forced.
    pub forced_at: u64,
    pub always_relevant: bool,
    pub owner_only: bool,
    pub use_owner_relevancy: bool,
    pub hidden: bool,
    pub colliding: bool,
    /// Whether its key follows its place.
    pub spatial_key: bool,
    /// Whether any object's answer has depended on its answer.
    pub leads: bool,
    /// Whether any connection's outlook has been told of it by the game.
    pub pinned: bool,
    /// Whether it is listed to be judged afresh for every connection.
    pub dirty: bool,
}

impl Site {
    pub fn new(placement: &Placement, tick: u64) -> Self {
        Self {
            position: None,
            cull_distance: placement.cull_distance.min(f32::MAX),
            priority: placement.priority,
            key: 0,
            route: Route::NONE,
            part: None,
            parent: None,
            dormancy: placement.dormancy,
            dormant_since: tick,
            forced_at: 0,
            always_relevant: placement.always_relevant,
            owner_only: placement.owner_only,
            use_owner_relevancy: placement.use_owner_relevancy,
            hidden: false,
            colliding: true,
            spatial_key: false,
            leads: false,
            pinned: false,
            dirty: false,
        }
    }

    pub fn is_dormant(&self) -> bool {
        matches!(self.dormancy, Dormancy::DormantAll | Dormancy::DormantPartial)
    }
}

/// How a block's objects are found, as sets of them.
#[derive(Clone, Copy, Default)]
pub(super) struct Kinds {
    /// Relevant to every connection, so that none needs judging.
    pub universal: u64,
    /// Placed in the spatial node.
    pub spatial: u64,
    pub leading: u64,
}

/// By object. A despawned object keeps its site until its slot is reused.
#[derive(Default)]
pub(crate) struct Sites {
    sites: Vec<Site>,
    /// By block.
    pub(super) kinds: Vec<Kinds>,
}

impl Sites {
    pub(super) fn insert(&mut self, id: ObjectId, site: Site) {
        if self.kinds.len() <= id.block() {
            self.kinds.resize(id.block() + 1, Kinds::default());
            self.sites.resize(self.kinds.len() * BLOCK_SIZE, site.clone());
        }
        self[id] = site;
    }

    /// Where an object is now.
    #[inline]
    pub(super) fn position(&self, world: &World, id: ObjectId) -> Option<Point> {
        world.live_position(id).or(self[id].position)
    }

    pub(super) fn is_spatial(&self, id: ObjectId) -> bool {
        self.kinds[id.block()].spatial & id.bit() != 0
    }

    pub(super) fn is_universal(&self, id: ObjectId) -> bool {
        self.kinds[id.block()].universal & id.bit() != 0
    }
}

impl Index<ObjectId> for Sites {
    type Output = Site;

    #[inline]
    fn index(&self, id: ObjectId) -> &Site {
        &self.sites[id.index as usize]
    }
}

impl IndexMut<ObjectId> for Sites {
    #[inline]
    fn index_mut(&mut self, id: ObjectId) -> &mut Site {
        &mut self.sites[id.index as usize]
    }
}
