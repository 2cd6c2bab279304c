//! What relevancy knows of one connection.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::judge::Answer;
use super::space::Viewpoint;
use crate::base::id::{ConnectionId, ObjectId};

#[derive(Default)]
pub(crate) struct Outlook {
    pub connection: ConnectionId,
    /// Nothing is judged for it until it has joined.
    pub(super) joined: bool,
    pub viewpoints: SmallVec<[Viewpoint; 1]>,
    /// Its viewpoints in the grid.
    pub(super) eyes: SmallVec<[u32; 4]>,
    pub view_target: Option<ObjectId>,
    pub forced: BTreeSet<ObjectId>,
    pub keys: BTreeSet<u64>,
    /// What the conditions of subobjects ask of it.
    pub(super) replay: bool,
    pub(super) groups: BTreeSet<u64>,
    /// The keys of the spatial hash's cells around its viewpoints, in order.
    pub(super) cell_keys: Vec<u64>,
    /// The partly dormant objects that are dormant for it, each with the tick since which.
    pub dormant: HashMap<ObjectId, u64>,
    /// The objects that have come within their cull distance, and have not yet left.
    pub(super) near: HashSet<ObjectId>,
    /// Those of them that are past their margin, each with the time at which it leaves.
    pub(super) lingering: BTreeMap<ObjectId, Duration>,
    /// The answers that other objects' depend on. Any that is missing is `Far`.
    pub(super) leaders: HashMap<ObjectId, Answer>,
    /// The objects about which the game's rule is asked in each tick.
    pub(super) ruled: BTreeSet<ObjectId>,
    /// What each of the game's nodes last gathered for it, in order, if that has been asked.
    pub(super) gathered: Vec<Option<Vec<ObjectId>>>,
    /// The objects to judge in the next tick.
    pub(super) candidates: Vec<ObjectId>,
}

impl Outlook {
    /// Has the next tick judge an object for this connection.
    #[inline]
    pub fn reconsider(&mut self, id: ObjectId) {
        if self.joined {
            self.candidates.push(id);
        }
    }

    pub(super) fn has_gathered(&self, place: usize, id: ObjectId) -> bool {
        let found = self.gathered.get(place).and_then(Option::as_ref);
        found.is_some_and(|found| found.binary_search(&id).is_ok())
    }

    pub(super) fn has_key(&self, key: u64) -> bool {
        key == 0 || self.keys.contains(&key) || self.cell_keys.binary_search(&key).is_ok()
    }

    pub(super) fn answer_of(&self, leader: ObjectId) -> Answer {
        self.leaders.get(&leader).copied().unwrap_or(Answer::Far)
    }

    /// Drops all that it has of a despawned object.
    pub(super) fn forget(&mut self, id: ObjectId) {
        self.view_target.take_if(|target| *target == id);
        self.forced.remove(&id);
        self.dormant.remove(&id);
        self.near.remove(&id);
        self.lingering.remove(&id);
        self.leaders.remove(&id);
        self.ruled.remove(&id);
    }
}
