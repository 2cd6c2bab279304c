//! What relevancy knows of each connection.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut, Range};
use std::time::Duration;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::grid::Grid;
use super::rules::{Answer, Nearness, Verdict};
use super::set_member;
use super::space::{Axes, Viewpoint};
use crate::base::id::{ConnectionId, LevelId, ObjectId};
use crate::base::pairs::paired_with;
use crate::server::world::{Access, Relation, World};

/// Every connection's interest, as a slice by the connection's index. A vacant index has an empty
/// interest, which has not joined.
#[derive(Default)]
pub(super) struct Connections {
    connections: Vec<ConnectionInterest>,
    /// Each group with each of its members.
    members: BTreeSet<(u64, ConnectionId)>,
    /// The connections whose viewpoints have changed since the last tick. It may list one twice.
    moved: Vec<usize>,
    /// How many at the start of `moved` have had their cell keys brought up to date.
    rekeyed: usize,
    /// The connections with a viewpoint that follows an object.
    following: BTreeSet<usize>,
    /// The connections that join in this tick.
    pub joining: Vec<usize>,
}

impl Connections {
    pub fn add(&mut self, id: ConnectionId) {
        let len = self.connections.len().max(id.index() + 1);
        self.connections.resize_with(len, ConnectionInterest::default);
        debug_assert!(!self[id.index()].has_joined, "the index's last connection was removed");
        self[id.index()].id = id;
    }

    pub fn remove(&mut self, id: ConnectionId, grid: &mut Grid) {
        let connection = std::mem::take(&mut self[id.index()]);
        self.following.remove(&id.index());
        connection.grid_viewers.into_iter().for_each(|viewer| grid.remove_viewer(viewer));
        connection.groups.into_iter().for_each(|group| _ = self.members.remove(&(group, id)));
    }

    /// Stops judging for a connection until it joins again. What the game has set stays.
    pub fn suspend(&mut self, id: ConnectionId, grid: &mut Grid) {
        let connection = &mut self[id.index()];
        connection.has_joined = false;
        connection.levels.clear();
        connection.grid_viewers.drain(..).for_each(|viewer| grid.remove_viewer(viewer));
        (connection.gathered, connection.candidates) = Default::default();
        (connection.memos, connection.lingering, connection.under_game_rule) = Default::default();
    }

    /// `None` for a connection that has closed.
    pub fn find(&self, id: ConnectionId) -> Option<&ConnectionInterest> {
        self.connections.get(id.index()).filter(|connection| connection.id == id)
    }

    /// The connections in a range of indices that have joined.
    pub fn joined(&mut self, among: Range<usize>) -> impl Iterator<Item = &mut ConnectionInterest> {
        self.connections[among].iter_mut().filter(|connection| connection.has_joined)
    }

    /// Returns true if the membership has changed.
    pub fn set_group(&mut self, id: ConnectionId, group: u64, is_member: bool) -> bool {
        let has_changed = set_member(&mut self[id.index()].groups, group, is_member);
        let has_changed_too = set_member(&mut self.members, (group, id), is_member);
        debug_assert_eq!(has_changed, has_changed_too);
        has_changed
    }

    pub fn members(&self, group: u64) -> impl Iterator<Item = ConnectionId> {
        paired_with(&self.members, group)
    }

    pub fn start_joining(&mut self, index: usize) {
        self.moved.push(index);
        self.joining.push(index);
    }

    pub fn set_viewpoints(&mut self, index: usize, viewpoints: &[Viewpoint]) {
        let current = &mut self.connections[index].viewpoints;
        if current[..] != *viewpoints {
            current.clear();
            current.extend_from_slice(viewpoints);
            let follows = viewpoints.iter().any(|viewpoint| viewpoint.followed().is_some());
            set_member(&mut self.following, index, follows);
            if self.moved[self.rekeyed..].last() != Some(&index) {
                self.moved.push(index);
            }
        }
    }

    /// Passes each viewpoint through `update`, for the connections that have one that follows an object.
    pub fn move_following(&mut self, update: impl Fn(Viewpoint) -> Viewpoint) {
        self.following.retain(|&index| {
            let (mut has_moved, mut follows) = (false, false);
            for viewpoint in &mut self.connections[index].viewpoints {
                let old = std::mem::replace(viewpoint, update(*viewpoint));
                has_moved |= old.position() != viewpoint.position();
                follows |= viewpoint.followed().is_some();
            }
            self.moved.extend(has_moved.then_some(index));
            follows
        });
    }

    pub fn have_moved(&self) -> bool {
        !self.moved.is_empty()
    }

    pub fn mark_all_moved(&mut self) {
        self.moved.extend(0..self.len());
    }

    pub fn pop_moved(&mut self) -> Option<usize> {
        self.rekeyed = 0;
        self.moved.pop()
    }

    /// Calls `rekey` for each connection that has moved since the last tick or the last such call.
    /// The connections stay listed as moved, because the grid follows them only in a tick.
    pub fn rekey_moved(&mut self, mut rekey: impl FnMut(&mut ConnectionInterest)) {
        self.moved[self.rekeyed..].iter().for_each(|&index| rekey(&mut self.connections[index]));
        self.rekeyed = self.moved.len();
    }
}

impl Deref for Connections {
    type Target = [ConnectionInterest];

    fn deref(&self) -> &Self::Target {
        &self.connections
    }
}

impl DerefMut for Connections {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.connections
    }
}

/// What later verdicts need of the last verdict on an object.
#[derive(Clone, Copy, PartialEq)]
struct Memo {
    /// Whether the object has come within its cull distance, and has not yet left.
    is_near: bool,
    /// `Far` if the object has no followers.
    answer: Answer,
}

impl Memo {
    /// What holds for most objects, and so is not stored.
    const FAR: Self = Self { is_near: false, answer: Answer::Far };
}

/// What the game has set for one connection, and what earlier verdicts have left for later ones.
#[derive(Default)]
pub(super) struct ConnectionInterest {
    pub id: ConnectionId,
    /// Nothing is judged for a connection until it has joined.
    pub has_joined: bool,

    // Set by the game.
    /// Change them through [`Connections::set_viewpoints`].
    pub viewpoints: SmallVec<[Viewpoint; 1]>,
    pub view_target: Option<ObjectId>,
    pub forced: BTreeSet<ObjectId>,
    /// Without the spatial hash's.
    pub keys: BTreeSet<u64>,
    /// The levels that the client has loaded.
    pub levels: BTreeSet<LevelId>,
    pub is_replay: bool,
    /// Change them through [`Connections::set_group`].
    pub groups: BTreeSet<u64>,
    /// The open connection that it spectates.
    pub watched: Option<ConnectionId>,
    /// The partly dormant objects that are dormant here, each with its first dormant tick.
    pub dormant: HashMap<ObjectId, u64>,

    // Derived from the viewpoints and the nodes.
    /// The grid's viewer for each viewpoint.
    grid_viewers: SmallVec<[u32; 4]>,
    /// The keys of the spatial hash's cells around the viewpoints, sorted.
    cell_keys: Vec<u64>,
    /// For each added node, the sorted objects that it last gathered. `None` before it is asked.
    gathered: Vec<Option<Vec<ObjectId>>>,

    // Left by earlier verdicts.
    memos: HashMap<ObjectId, Memo>,
    /// The near objects that are past their margin, each with the time at which it leaves.
    pub lingering: BTreeMap<ObjectId, Duration>,
    /// The objects about which the game's rule is asked in each tick.
    under_game_rule: BTreeSet<ObjectId>,

    /// The objects to judge in the next tick. It may list duplicates and despawned objects.
    pub candidates: Vec<ObjectId>,
}

impl ConnectionInterest {
    /// Starts judging, with `candidates` and the objects that the game has singled out.
    pub fn join(&mut self, candidates: impl Iterator<Item = ObjectId>) {
        self.has_joined = true;
        self.candidates.extend(candidates);
        self.candidates.extend(self.forced.iter().chain(&self.view_target));
    }

    /// Gives the grid one viewer at each viewpoint.
    pub fn place_viewers(&mut self, grid: &mut Grid, axes: Axes) {
        let kept = self.viewpoints.len().min(self.grid_viewers.len());
        self.grid_viewers.drain(kept..).for_each(|viewer| grid.remove_viewer(viewer));
        for (number, viewpoint) in self.viewpoints.iter().enumerate() {
            let at = axes.project(viewpoint.position()).expect("a viewpoint is finite");
            match self.grid_viewers.get(number) {
                Some(&viewer) => grid.move_viewer(viewer, at),
                None => self.grid_viewers.push(grid.add_viewer(self.id.index(), at)),
            }
        }
    }

    /// What the connection is to an object in its own right, and not as a spectator.
    #[inline]
    pub fn relation(&self, access: &Access) -> Relation {
        match access.team {
            _ if access.owner == Some(self.id) => Relation::Owner,
            Some(team) if self.groups.contains(&team) => Relation::Teammate,
            _ => Relation::Stranger,
        }
    }

    /// Whether the connection may get objects with this key.
    pub fn has_key(&self, key: u64) -> bool {
        key == 0 || self.keys.contains(&key) || self.cell_keys.binary_search(&key).is_ok()
    }

    /// Whether the connection may get the objects in this level, or those in none.
    #[inline]
    pub fn has_loaded(&self, level: Option<LevelId>) -> bool {
        level.is_none_or(|level| self.levels.contains(&level))
    }

    /// Swaps in new cell keys. The objects of each key that has come or gone become candidates.
    pub fn swap_cell_keys<I: Iterator<Item = ObjectId>>(
        &mut self,
        keys: &mut Vec<u64>,
        objects_with: impl Fn(u64) -> I,
    ) {
        if self.has_joined && *keys != self.cell_keys {
            self.candidates.extend(in_only_one(keys, &self.cell_keys).flat_map(objects_with));
        }
        std::mem::swap(keys, &mut self.cell_keys);
    }

    /// Whether an added node gathered an object. `None` if the node has never been asked.
    pub fn has_gathered(&self, node: usize, id: ObjectId) -> Option<bool> {
        Some(self.gathered.get(node)?.as_ref()?.binary_search(&id).is_ok())
    }

    pub fn has_asked(&self, node: usize) -> bool {
        self.gathered.get(node).is_some_and(Option::is_some)
    }

    /// Takes over what an added node has gathered, and leaves a spare buffer in `found`. The
    /// objects that have come or gone become candidates.
    pub fn swap_gathered(&mut self, node: usize, found: &mut Vec<ObjectId>) {
        self.gathered.resize_with(self.gathered.len().max(node + 1), || None);
        let before = self.gathered[node].get_or_insert_default();
        if found != before {
            self.candidates.extend(in_only_one(found, before));
            std::mem::swap(found, before);
        }
    }

    /// Corrects what an added node has gathered, for one object. The node must have been asked.
    pub fn set_gathered(&mut self, node: usize, id: ObjectId, is_gathered: bool) {
        let found = self.gathered[node].as_mut().expect("the node has been asked");
        // A node may list an object twice.
        let listed = found.partition_point(|&it| it < id)..found.partition_point(|&it| it <= id);
        if is_gathered == listed.is_empty() {
            found.splice(listed, is_gathered.then_some(id));
            self.candidates.push(id);
        }
    }

    pub fn is_near(&self, id: ObjectId) -> bool {
        self.memos.get(&id).is_some_and(|memo| memo.is_near)
    }

    pub fn answer_of(&self, leader: ObjectId) -> Answer {
        self.memos.get(&leader).unwrap_or(&Memo::FAR).answer
    }

    /// Stores what later verdicts on the object and on its followers need. Returns true if the
    /// followers must be judged again.
    pub fn record(&mut self, id: ObjectId, is_followed: bool, verdict: &Verdict) -> bool {
        match verdict.nearness {
            Nearness::Lingering(until) => _ = self.lingering.insert(id, until),
            _ => _ = self.lingering.remove(&id),
        }
        set_member(&mut self.under_game_rule, id, verdict.asked_game_rule);
        let answer = if is_followed { verdict.answer } else { Answer::Far };
        let before = match (Memo { is_near: verdict.nearness != Nearness::Away, answer }) {
            Memo::FAR => self.memos.remove(&id),
            memo => self.memos.insert(id, memo),
        };
        debug_assert!(self.lingering.len() <= self.memos.len(), "a lingering object is near");
        before.unwrap_or(Memo::FAR).answer != answer
    }

    /// Drops all that the connection knows of a despawned object.
    pub fn forget(&mut self, id: ObjectId) {
        self.view_target.take_if(|target| *target == id);
        self.forced.remove(&id);
        self.dormant.remove(&id);
        self.memos.remove(&id);
        self.lingering.remove(&id);
        self.under_game_rule.remove(&id);
    }

    /// Has the next tick judge an object for this connection.
    pub fn reconsider(&mut self, id: ObjectId) {
        if self.has_joined {
            self.candidates.push(id);
        }
    }

    /// Takes this tick's live candidates. They include those that no event announces: the objects
    /// whose linger time is over, and the objects under a game's rule.
    pub fn take_candidates(&mut self, world: &World, now: Duration) -> Vec<ObjectId> {
        debug_assert!(self.has_joined);
        let mut candidates = std::mem::take(&mut self.candidates);
        let expired = self.lingering.iter().filter(|(_, until)| **until <= now);
        candidates.extend(expired.map(|(id, _)| id));
        candidates.extend(&self.under_game_rule);
        candidates.retain(|&id| {
            let is_live = world.block_of(id).is_ok();
            if !is_live {
                self.forget(id);
            }
            is_live
        });
        candidates
    }

    /// Gives back the buffer of [`take_candidates`](Self::take_candidates), for the next tick.
    pub fn recycle_candidates(&mut self, mut buffer: Vec<ObjectId>) {
        debug_assert!(self.candidates.is_empty(), "judging adds no candidates");
        buffer.clear();
        buffer.shrink_to(256.max(2 * self.under_game_rule.len()));
        self.candidates = buffer;
    }
}

/// The items that are in only one of two sorted slices.
fn in_only_one<T: Copy + Ord>(a: &[T], b: &[T]) -> impl Iterator<Item = T> {
    fn missing<T: Copy + Ord>(items: &[T], from: &[T]) -> impl Iterator<Item = T> {
        debug_assert!(from.is_sorted());
        items.iter().copied().filter(|item| from.binary_search(item).is_err())
    }
    missing(a, b).chain(missing(b, a))
}

#[cfg(test)]
mod tests {
    use super::super::space::Edges;
    use super::*;

    fn ids<const N: usize>(indices: [u32; N]) -> Vec<ObjectId> {
        indices.map(|index| ObjectId { index, generation: 1 }).into()
    }

    #[test]
    fn only_what_a_node_adds_or_drops_becomes_a_candidate() {
        let mut connection = ConnectionInterest::default();
        connection.swap_gathered(0, &mut ids([1, 2, 2]));
        connection.candidates.clear();
        connection.swap_gathered(0, &mut ids([2, 2, 3]));
        assert_eq!(connection.candidates, ids([3, 1]));

        let listed_twice = ids([2])[0];
        connection.set_gathered(0, listed_twice, false);
        assert_eq!(connection.has_gathered(0, listed_twice), Some(false));
        assert_eq!(connection.has_gathered(1, listed_twice), None);
    }

    #[test]
    fn a_connection_inherits_no_group_from_the_last_with_its_index() {
        let mut grid = Grid::new(Axes::Xyz, Edges { stretch: 1.0, lingers: false });
        let mut connections = Connections::default();
        let (old, new) = (ConnectionId::new(1, 0), ConnectionId::new(2, 0));
        connections.add(old);
        assert!(connections.set_group(old, 7, true));
        connections.remove(old, &mut grid);
        connections.add(new);
        assert!(connections.find(old).is_none() && connections[0].groups.is_empty());
        assert_eq!(connections.members(7).count(), 0);
    }
}
