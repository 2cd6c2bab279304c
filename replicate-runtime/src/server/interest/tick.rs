//! One tick of relevancy: turns what has changed into candidates, and candidates into decisions.

use std::time::Duration;

use super::rules::{Answer, Judge, Nearness};
use super::scene::Scene;
use super::space::Viewpoint;
use super::{Relevancy, Strategy};
use crate::base::id::{NodeId, ObjectId};
use crate::base::prefetch::{BURST, prefetch, warm};
use crate::event::Warning;
use crate::server::world::World;

/// How many objects ahead of their use are prefetched.
const LOOKAHEAD: usize = 24;

/// One connection's answer for some objects of a block. It may repeat an earlier answer.
#[derive(Clone, Copy)]
pub(crate) struct Decision {
    pub connection: usize,
    pub block: usize,
    /// A mask of the block's slots.
    pub objects: u64,
    pub answer: Answer,
    /// What the answer would be if the connection were no spectator.
    pub own_answer: Answer,
}

impl Decision {
    pub fn relevant(connection: usize, block: usize, objects: u64) -> Self {
        Self { connection, block, objects, answer: Answer::Relevant, own_answer: Answer::Relevant }
    }

    /// Appends a decision on one object. It joins the last, if that says the same of a neighbour.
    #[inline]
    pub(super) fn push(
        decisions: &mut Vec<Self>,
        (connection, id): (usize, ObjectId),
        [answer, own_answer]: [Answer; 2],
    ) {
        let (block, objects) = (id.block(), id.bit());
        match decisions.last_mut() {
            Some(last)
                if (last.connection, last.block, last.answer, last.own_answer)
                    == (connection, block, answer, own_answer) =>
            {
                last.objects |= objects;
            }
            _ => decisions.push(Self { connection, block, objects, answer, own_answer }),
        }
    }
}

impl Relevancy {
    /// Appends this tick's decisions. `has_copy` says whether a connection may hold an object.
    pub fn decide(
        &mut self,
        now: Duration,
        world: &mut World,
        has_copy: impl Fn(usize, ObjectId) -> bool,
        decisions: &mut Vec<Decision>,
    ) {
        self.now = now;
        self.levels.has_unloaded = false;
        self.follow_positions(world);
        let world = &*world;
        self.move_following_viewpoints(world);
        self.update_spatial_keys(world);
        self.classify_spawned(world, decisions);
        self.classify_dirty(world);
        while let Some(connection) = self.connections.joining.pop() {
            self.start_judging(world, connection, decisions);
        }
        while let Some(connection) = self.connections.pop_moved() {
            self.follow_viewpoints(connection);
        }
        if !self.grid.is_still() {
            self.grid.sweep(|connection, id| self.connections[connection].reconsider(id));
            self.must_judge = true;
        }
        self.nodes.prepare(Scene::new(world, &self.objects));

        // No event says when the game's nodes or rules would change their minds.
        let is_polled = self.scans() || !self.nodes.is_empty() || !self.game_rules.is_empty();
        if std::mem::take(&mut self.must_judge) || is_polled {
            self.prefetch_candidates(world);
            for connection in 0..self.connections.len() {
                if self.connections[connection].has_joined {
                    self.poll(world, connection);
                    self.judge_candidates(world, connection, &has_copy, decisions);
                }
            }
        }
        self.decide_for_spectators(world, &has_copy, decisions);
    }

    fn scans(&self) -> bool {
        self.settings.strategy == Strategy::Scan
    }

    /// Takes in the `position` fields that this tick's diff has read.
    fn follow_positions(&mut self, world: &mut World) {
        let axes = self.settings.axes;
        for index in 0..world.positions().len() {
            let positions = world.positions();
            if let Some(&(later, _)) = positions.get(index + 2 * LOOKAHEAD) {
                self.grid.prefetch(later, positions[index + LOOKAHEAD].0);
            }
            let (id, position) = positions[index];
            let projected = axes.project(position);
            let is_in_grid = projected.is_some_and(|to| self.grid.move_object(id, to));
            if !is_in_grid && self.objects[id].filter.is_none() {
                let old = self.objects.get_mut(id).position.replace(position);
                // An object is in the grid only while its position is finite.
                if old.is_some_and(|old| axes.project(old).is_some() != projected.is_some()) {
                    self.objects.mark_dirty(id);
                }
                if projected.is_none() {
                    self.warn_of_position(world, id);
                }
            }
            if self.keys.spatial_hash.is_some() && self.objects[id].has_spatial_key {
                self.update_spatial_key(world, id);
            }
        }
    }

    /// Moves the viewpoints that follow objects to where those are.
    fn move_following_viewpoints(&mut self, world: &World) {
        self.connections.move_following(|viewpoint| match viewpoint.followed() {
            Some(id) if world.block_of(id).is_err() => viewpoint.left_behind(),
            Some(id) => {
                let moved = self.objects.whereabouts(world, id).map(|to| viewpoint.moved(to));
                moved.filter(Viewpoint::is_finite).unwrap_or(viewpoint)
            }
            None => viewpoint,
        });
    }

    fn warn_of_position(&mut self, world: &mut World, id: ObjectId) {
        let object_type = world.type_of(id);
        if !self.types_warned_of_position.contains(&object_type) {
            self.types_warned_of_position.push(object_type);
            let type_name = world.table(object_type).descriptor.name();
            world.events.warn(Warning::InvalidPosition { object: id, type_name });
        }
    }

    /// Updates the spatial keys that can change although their objects have not moved.
    fn update_spatial_keys(&mut self, world: &World) {
        for index in 0..self.objects.dirty.len() {
            let id = self.objects.dirty[index];
            if self.objects[id].has_spatial_key && world.block_of(id).is_ok() {
                self.update_spatial_key(world, id);
            }
        }
        let mut last = None;
        while let Some(id) = self.keys.next_without_position(last) {
            self.update_spatial_key(world, id);
            last = Some(id);
        }
    }

    /// Classifies the new objects, and decides at once on those that are relevant to all.
    fn classify_spawned(&mut self, world: &World, decisions: &mut Vec<Decision>) {
        for &(index, ref changes) in world.changes().iter().filter(|(_, it)| it.spawned != 0) {
            let block = world.block(index);
            for id in block.ids(index, changes.spawned & block.live) {
                if !self.objects[id].is_dirty {
                    self.classify(world, id);
                    if !self.objects.is_classified(id) {
                        self.objects.mark_dirty(id);
                    }
                }
            }
            let objects = changes.spawned & self.objects.classes[index].relevant_to_all;
            if objects != 0 {
                let joined = self.connections.iter().enumerate().filter(|(_, it)| it.has_joined);
                let all = joined.map(|(to, it)| (to, self.loaded_among(it, index, objects)));
                let some = all.filter(|&(_, objects)| objects != 0);
                decisions.extend(some.map(|(to, objects)| Decision::relevant(to, index, objects)));
            }
        }
    }

    /// Classifies the dirty objects again, and makes them candidates for every connection.
    fn classify_dirty(&mut self, world: &World) {
        while let Some(id) = self.objects.pop_dirty(world) {
            self.grid.remove(id, |_| {});
            let was_relevant_to_all = self.objects.is_relevant_to_all(id);
            self.classify(world, id);
            // No connection keeps the answer of an object that is relevant to all, so none would
            // notice the change for its followers.
            if self.objects.is_relevant_to_all(id) != was_relevant_to_all {
                for follower in Vec::from_iter(self.followers(world, id)) {
                    self.objects.mark_dirty(follower);
                }
            }
            self.connections.iter_mut().for_each(|connection| connection.reconsider(id));
            self.must_judge = true;
        }
    }

    /// Notes how the graph finds an object, and puts it into the grid if distance decides.
    fn classify(&mut self, world: &World, id: ObjectId) {
        if self.scans() {
            return;
        }
        let object = &self.objects[id];
        let passes_all = |id| self.passes_all(world, id);
        let parent_goes_to_all = self.objects.lineage(id).skip(1).all(passes_all);
        let is_relevant_to_all = parent_goes_to_all && passes_all(id);
        let culled_at = self.culled_position(world, id, self.objects.position(world, id));
        if let Some(at) = culled_at {
            self.grid.insert(id, at, object.cull_distance);
        }
        // A dependent can be relevant far away, through a principal that a joiner never judges.
        let is_linked = object.is_leader || self.principals(id).next().is_some();
        let is_reported = (culled_at.is_some() || !parent_goes_to_all) && !is_linked;
        self.objects.classify(id, is_relevant_to_all, is_reported);
    }

    /// Whether an object's own settings keep it from no connection. A subobject also needs its
    /// parent.
    fn passes_all(&self, world: &World, id: ObjectId) -> bool {
        let object = &self.objects[id];
        let is_gathered_for_all = object.route.contains(NodeId::ALWAYS)
            || object.route.contains(NodeId::SPATIAL) && object.position.is_none();
        let nodes_decide = || {
            !(object.owner_only || object.hidden && !object.colliding)
                && self.objects.leader(world, id).is_none()
        };
        let passes = match object.filter {
            Some(filter) => filter.is_open() && !object.owner_only,
            None => object.always_relevant || is_gathered_for_all && nodes_decide(),
        };
        passes
            && object.key == 0
            && !object.team_only
            && !self.game_rules.contains_key(&world.type_of(id))
    }

    /// Gives a joining connection the objects that are relevant to all. Its candidates are all the
    /// others that nothing will report.
    fn start_judging(&mut self, world: &World, index: usize, decisions: &mut Vec<Decision>) {
        let blocks = || world.blocks().iter().zip(&self.objects.classes).enumerate();
        for (block_index, (block, classes)) in blocks() {
            // A client loads its levels only once it has joined.
            let objects = block.published & classes.relevant_to_all & !classes.in_level;
            if objects != 0 {
                decisions.push(Decision::relevant(index, block_index, objects));
            }
        }
        let others = blocks().flat_map(|(block_index, (block, classes))| {
            block.ids(block_index, block.published & !(classes.relevant_to_all | classes.reported))
        });
        let connection = &mut self.connections[index];
        connection.join(others.chain(world.owned_by(connection.id)));
        self.must_judge = true;
    }

    fn follow_viewpoints(&mut self, index: usize) {
        let scans = self.scans();
        let connection = &mut self.connections[index];
        self.keys.follow_viewpoints(connection);
        self.must_judge |= !connection.candidates.is_empty();
        if connection.has_joined && !scans {
            connection.place_viewers(&mut self.grid, self.settings.axes);
        }
    }

    /// Loads what judging the first few candidates of each connection will read.
    fn prefetch_candidates(&mut self, world: &World) {
        for (index, connection) in self.connections.iter().enumerate() {
            let first = connection.candidates.iter().take(BURST);
            self.first_candidates.extend(first.map(|&id| (index, id)));
        }
        for burst in self.first_candidates.chunks(BURST) {
            burst.iter().for_each(|&(_, id)| prefetch(&self.objects[id]));
            burst.iter().for_each(|&(_, id)| world.prefetch(id));
            burst.iter().for_each(|&(index, id)| warm(self.connections[index].is_near(id)));
        }
        self.first_candidates.clear();
    }

    /// Adds the candidates that the game's nodes find. A scan adds every object.
    fn poll(&mut self, world: &World, index: usize) {
        let scans = self.scans();
        let connection = &mut self.connections[index];
        self.nodes.gather(Scene::new(world, &self.objects), connection);
        if scans {
            world.live_objects().for_each(|id| connection.reconsider(id));
        }
    }

    fn judge_candidates(
        &mut self,
        world: &World,
        connection: usize,
        has_copy: &impl Fn(usize, ObjectId) -> bool,
        decisions: &mut Vec<Decision>,
    ) {
        let mut candidates = self.connections[connection].take_candidates(world, self.now);

        // The leaders' answers settle first, so that no decision rests on an outdated one.
        let mut next = 0;
        while let Some(&id) = candidates.get(next) {
            if self.objects[id].is_followed() && self.judge(world, connection, id, has_copy).1 {
                candidates.extend(self.followers(world, id));
            }
            next += 1;
        }

        // In order of id, so that neighbours with one answer share a decision.
        candidates.sort_unstable();
        candidates.dedup();
        for &id in &candidates {
            let answer = match self.objects[id].is_followed() {
                true => self.connections[connection].answer_of(id),
                false => self.judge(world, connection, id, has_copy).0,
            };
            Decision::push(decisions, (connection, id), [answer; 2]);
        }
        let connection = &mut self.connections[connection];
        connection.recycle_candidates(candidates);
        self.must_judge |= !connection.lingering.is_empty();
    }

    /// Judges one pair, and records the verdict. Returns the answer, and true if the object is a
    /// leader whose answer has changed.
    fn judge(
        &mut self,
        world: &World,
        connection: usize,
        id: ObjectId,
        has_copy: &impl Fn(usize, ObjectId) -> bool,
    ) -> (Answer, bool) {
        let verdict = Judge::new(self, world, connection).verdict(id, || has_copy(connection, id));
        let is_followed = self.objects[id].is_followed();
        if is_followed && verdict.answer != Answer::Far && verdict.nearness == Nearness::Away {
            self.objects.get_mut(id).is_noted = true;
        }
        (verdict.answer, self.connections[connection].record(id, is_followed, &verdict))
    }
}
