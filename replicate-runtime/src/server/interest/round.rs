//! One tick of relevancy: from what has changed to the candidates, and from them to decisions.

use std::collections::BTreeMap;
use std::time::Duration;

use super::connection::Outlook;
use super::judge::{Answer, Judge};
use super::scene::Scene;
use super::{Relevancy, Strategy};
use crate::base::id::{NodeId, ObjectId};
use crate::base::mask::{assign, ones};
use crate::base::prefetch::{BURST, prefetch, warm};
use crate::event::Warning;
use crate::server::world::World;

/// How many objects ahead of their use are prefetched.
const LOOKAHEAD: usize = 24;

/// The answer for some objects of a block. It may be the same as before.
#[derive(Clone, Copy)]
pub(crate) struct Decision {
    pub connection: usize,
    pub block: usize,
    pub objects: u64,
    pub answer: Answer,
}

impl Relevancy {
    /// Starts judging for a connection, in the tick that is about to be decided.
    pub fn join(&mut self, connection: usize) {
        self.moved_outlooks.push(connection);
        self.joining.push(connection);
    }

    /// Lists this tick's decisions. `has_copy` says whether a connection may hold an object.
    pub fn decide(
        &mut self,
        now: Duration,
        world: &mut World,
        has_copy: impl Fn(usize, ObjectId) -> bool,
        decisions: &mut Vec<Decision>,
    ) {
        self.now = now;
        self.follow_objects(world);
        let world = &*world;
        self.classify_changed(world, decisions);
        while let Some(connection) = self.joining.pop() {
            self.welcome(world, connection, decisions);
        }
        self.keyed_outlooks = 0;
        while let Some(connection) = self.moved_outlooks.pop() {
            self.follow_viewpoints(connection);
        }
        if !self.grid.is_still() {
            self.grid.sweep(|connection, id| self.outlooks[connection].reconsider(id));
            self.stirred = true;
        }
        let scene = Scene { world, sites: &self.sites };
        self.nodes.added.iter_mut().for_each(|node| node.prepare(scene));

        let is_polled = self.settings.strategy == Strategy::Scan
            || !self.nodes.added.is_empty()
            || self.rules.iter().any(Option::is_some);
        if std::mem::take(&mut self.stirred) || is_polled {
            self.warm_for_judging(world);
            for connection in 0..self.outlooks.len() {
                if self.outlooks[connection].joined {
                    self.add_polled_candidates(world, connection);
                    self.judge_candidates(world, connection, &has_copy, decisions);
                }
            }
        }
    }

    fn follow_objects(&mut self, world: &mut World) {
        let axes = self.settings.axes;
        for place in 0..world.positions().len() {
            if let Some(&(later, _)) = world.positions().get(place + 2 * LOOKAHEAD) {
                self.grid.prefetch(later, world.positions()[place + LOOKAHEAD].0);
            }
            let (id, position) = world.positions()[place];
            let projected = axes.project(position);
            let is_in_grid = projected.is_some_and(|to| self.grid.move_object(id, to));
            if !is_in_grid && self.sites[id].part.is_none() {
                let was_valid = self.sites[id]
                    .position
                    .replace(position)
                    .map(|old| axes.project(old).is_some());
                if was_valid == Some(projected.is_none()) {
                    self.edit(id);
                }
                if projected.is_none() {
                    self.warn_of_position(world, id);
                }
            }
            if self.keys.spatial_hash.is_some() && self.sites[id].spatial_key {
                self.follow_place(world, id);
            }
        }
        for place in 0..self.dirty.len() {
            let id = self.dirty[place];
            if self.sites[id].spatial_key && world.block_of(id).is_ok() {
                self.follow_place(world, id);
            }
        }
        let mut next = self.keys.carried.first().copied();
        while let Some(id) = next {
            self.follow_place(world, id);
            next = self.keys.carried.range(id..).copied().find(|&later| later != id);
        }
    }

    fn warn_of_position(&mut self, world: &mut World, id: ObjectId) {
        let object_type = world.type_of(id);
        if !self.warned_of_position.contains(&object_type) {
            self.warned_of_position.push(object_type);
            let type_name = world.table(object_type).descriptor.name();
            world.warn(Warning::InvalidPosition { object: id, type_name });
        }
    }

    /// Sorts the new and the edited objects by how they are found, and lists those that are not.
    fn classify_changed(&mut self, world: &World, decisions: &mut Vec<Decision>) {
        for &(index, ref news) in world.changes().iter().filter(|(_, news)| news.spawned != 0) {
            let block = world.block(index);
            for id in ones(news.spawned & block.live()).map(|slot| block.id(index, slot)) {
                if !self.sites[id].dirty {
                    self.classify(world, id);
                    if !(self.sites.is_universal(id) || self.sites.is_spatial(id)) {
                        self.edit(id);
                    }
                }
            }
            let objects = news.spawned & self.sites.kinds[index].universal;
            if objects != 0 {
                let joined = self.outlooks.iter().enumerate().filter(|(_, outlook)| outlook.joined);
                let answer = Answer::Relevant;
                decisions.extend(joined.map(|(connection, _)| Decision {
                    connection,
                    block: index,
                    objects,
                    answer,
                }));
            }
        }
        while let Some(id) = self.dirty.pop() {
            if world.block_of(id).is_ok() {
                self.sites[id].dirty = false;
                self.grid.remove(id, |_| {});
                self.classify(world, id);
                self.outlooks.iter_mut().for_each(|outlook| outlook.reconsider(id));
                self.stirred = true;
            }
        }
    }

    #[inline]
    fn classify(&mut self, world: &World, id: ObjectId) {
        if self.settings.strategy == Strategy::Scan {
            return;
        }
        let site = &self.sites[id];
        let has_rule = self.rules.get(world.type_of(id)).is_some_and(Option::is_some);
        let everywhere = site.route.contains(NodeId::ALWAYS)
            || site.route.contains(NodeId::SPATIAL) && site.position.is_none();
        let is_open = || {
            !(site.owner_only || site.hidden && !site.colliding) && self.leader(world, id).is_none()
        };
        let universal = site.part.is_none()
            && (site.always_relevant || everywhere && is_open())
            && site.key == 0
            && !has_rule
            && !site.leads;
        let position = self.sites.position(world, id);
        let (spatial, leads) = (self.is_spatial(world, id, position), site.leads);
        if let Some(at) = position.and_then(|at| self.settings.axes.project(at)).filter(|_| spatial)
        {
            self.grid.insert(id, at, site.cull_distance);
        }
        let kinds = &mut self.sites.kinds[id.block()];
        assign(&mut kinds.universal, id.bit(), universal);
        assign(&mut kinds.spatial, id.bit(), spatial);
        assign(&mut kinds.leading, id.bit(), leads);
    }

    /// Lists all that a new connection may have, apart from what its nodes will find.
    fn welcome(&mut self, world: &World, connection: usize, decisions: &mut Vec<Decision>) {
        let outlook = &mut self.outlooks[connection];
        (outlook.joined, self.stirred) = (true, true);
        for (index, (block, kinds)) in world.blocks().iter().zip(&self.sites.kinds).enumerate() {
            let (objects, answer) = (block.published() & kinds.universal, Answer::Relevant);
            decisions.extend((objects != 0).then_some(Decision {
                connection,
                block: index,
                objects,
                answer,
            }));
            let others = block.published() & !objects & (!kinds.spatial | kinds.leading);
            outlook.candidates.extend(ones(others).map(|slot| block.id(index, slot)));
        }
        outlook.candidates.extend(world.owned_by(outlook.connection));
        outlook.candidates.extend(outlook.forced.iter().chain(&outlook.view_target));
    }

    fn follow_viewpoints(&mut self, connection: usize) {
        let outlook = &mut self.outlooks[connection];
        self.keys.follow_viewpoints(outlook);
        self.stirred |= !outlook.candidates.is_empty();
        if !outlook.joined || self.settings.strategy == Strategy::Scan {
            return;
        }
        let count = outlook.viewpoints.len();
        for eye in outlook.eyes.drain(count.min(outlook.eyes.len())..) {
            self.grid.move_eye(eye, None);
        }
        outlook.eyes.resize_with(count, || self.grid.add_eye(connection));
        for (&eye, viewpoint) in outlook.eyes.iter().zip(&outlook.viewpoints) {
            self.grid.move_eye(eye, self.settings.axes.project(viewpoint.position));
        }
    }

    /// Loads what judging the first few candidates of each connection will read.
    fn warm_for_judging(&mut self, world: &World) {
        for (connection, outlook) in self.outlooks.iter().enumerate() {
            self.first_candidates
                .extend(outlook.candidates.iter().take(BURST).map(|&id| (connection, id)));
        }
        for burst in self.first_candidates.chunks(BURST) {
            burst.iter().for_each(|&(_, id)| prefetch(&self.sites[id]));
            burst.iter().for_each(|&(_, id)| world.prefetch(id));
            burst
                .iter()
                .for_each(|(connection, id)| warm(self.outlooks[*connection].near.contains(id)));
        }
        self.first_candidates.clear();
    }

    /// Adds the candidates that no event announces.
    fn add_polled_candidates(&mut self, world: &World, connection: usize) {
        let outlook = &mut self.outlooks[connection];
        self.nodes.gather(Scene { world, sites: &self.sites }, outlook);
        let Outlook { candidates, lingering, ruled, .. } = outlook;
        candidates
            .extend(lingering.iter().filter(|(_, until)| **until <= self.now).map(|(id, _)| id));
        candidates.extend(&*ruled);
        if self.settings.strategy == Strategy::Scan {
            candidates.extend(world.live_objects());
        }
    }

    fn judge_candidates(
        &mut self,
        world: &World,
        connection: usize,
        has_copy: &impl Fn(usize, ObjectId) -> bool,
        decisions: &mut Vec<Decision>,
    ) {
        let outlook = &mut self.outlooks[connection];
        let mut candidates = std::mem::take(&mut outlook.candidates);
        candidates.retain(|&id| {
            let is_live = world.block_of(id).is_ok();
            if !is_live {
                outlook.forget(id);
            }
            is_live
        });
        let judge = |relevancy: &mut Self, id: ObjectId| {
            let (site, outlook) = (&relevancy.sites[id], &relevancy.outlooks[connection]);
            let judge = Judge { relevancy, world, outlook, previews: &BTreeMap::new() };
            let (verdict, leads) = (
                judge.verdict(id, relevancy.sites.position(world, id), || has_copy(connection, id)),
                site.leads,
            );
            (verdict.answer, relevancy.outlooks[connection].keep(id, leads, &verdict))
        };

        // The leaders' answers come to rest first, so that no follower acts on a passing one.
        let mut worklist = std::mem::take(&mut self.worklist);
        worklist.extend(candidates.iter().filter(|&&id| self.sites[id].leads));
        while let Some(id) = worklist.pop() {
            if judge(self, id).1 {
                for follower in self.followers(world, id) {
                    candidates.push(follower);
                    worklist.extend(self.sites[follower].leads.then_some(follower));
                }
            }
        }
        self.worklist = worklist;

        candidates.sort_unstable();
        candidates.dedup();
        for id in candidates.drain(..) {
            let answer = match self.sites[id].leads {
                true => self.outlooks[connection].answer_of(id),
                false => judge(self, id).0,
            };
            let (block, objects) = (id.block(), id.bit());
            match decisions.last_mut() {
                Some(last)
                    if (last.connection, last.block, last.answer)
                        == (connection, block, answer) =>
                {
                    last.objects |= objects;
                }
                _ => decisions.push(Decision { connection, block, objects, answer }),
            }
        }
        let outlook = &mut self.outlooks[connection];
        candidates.shrink_to(256.max(2 * outlook.ruled.len()));
        outlook.candidates = candidates;
        self.stirred |= !outlook.lingering.is_empty();
    }
}
