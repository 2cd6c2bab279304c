//! The grid's viewers, and how they find the resting objects whose zone their moves change.
//!
//! A short move can only change the zone of an object that lies close to a zone's edge. So each
//! viewer keeps those objects in a [`BoundaryCache`], which is good until the viewer is more than
//! the level's slack from where the cache was built. Each cached object has a recheck timer, which
//! expires when the viewer has travelled far enough to have reached the edge.

use std::ops::Range;

use slab::Slab;
use smallvec::SmallVec;

use super::cells::{CellKey, Cells, Level, Resting};
use super::timers::RecheckTimers;
use crate::base::id::ObjectId;
use crate::base::prefetch::{Address, BURST, in_stages, prefetch};
use crate::server::interest::space::{Axes, Band, Edges, distance_squared};
use crate::server::world::Point;

/// The timers count a viewer's travel in steps, of which this many make the slack.
const STEPS_PER_SLACK: f64 = 96.0;

/// Where something was at the last sweep, and where it is now. `None` is outside the grid.
#[derive(Clone, Copy, Default)]
pub(super) struct Movement {
    pub from: Option<Point>,
    pub to: Option<Point>,
}

impl Movement {
    /// Infinite for a movement into or out of the grid.
    fn length(&self) -> f64 {
        self.from.zip(self.to).map_or(f64::INFINITY, |(from, to)| distance_squared(from, to).sqrt())
    }

    /// The squared distances between two things, before and after both have moved.
    #[inline(always)]
    pub fn distances(&self, other: &Self) -> [f64; 2] {
        let between =
            |a: Option<Point>, b| a.zip(b).map_or(f64::INFINITY, |(a, b)| distance_squared(a, b));
        [between(self.from, other.from), between(self.to, other.to)]
    }
}

/// One viewpoint of a connection.
pub(super) struct GridViewer {
    pub connection: usize,
    pub movement: Movement,
    /// By level.
    caches: SmallVec<[BoundaryCache; 1]>,
}

/// The grid's viewers. A sweep calls [`follow`](Self::follow) first and
/// [`end_sweep`](Self::end_sweep) last.
pub(super) struct GridViewers {
    axes: Axes,
    edges: Edges,
    viewers: Slab<GridViewer>,
    /// The viewers that have moved since the last sweep. It may list a viewer twice.
    moved: Vec<u32>,
    /// Pairs of a cell and a viewer that has left the cell behind. The cell lists the viewer until
    /// the sweep ends, because the moving objects in the cell must still be compared with it.
    left_behind: Vec<(u32, u32)>,
    rechecks: Rechecks,
}

impl GridViewers {
    pub fn new(axes: Axes, edges: Edges) -> Self {
        let (viewers, rechecks) = Default::default();
        Self { axes, edges, viewers, moved: Vec::new(), left_behind: Vec::new(), rechecks }
    }

    pub fn get(&self, viewer: u32) -> &GridViewer {
        &self.viewers[viewer as usize]
    }

    pub fn have_moved(&self) -> bool {
        !self.moved.is_empty()
    }

    pub fn add(&mut self, connection: usize, at: Point) -> u32 {
        let (movement, caches) = (Movement { from: None, to: Some(at) }, SmallVec::new());
        let viewer = self.viewers.insert(GridViewer { connection, movement, caches }) as u32;
        self.moved.push(viewer);
        viewer
    }

    /// The next sweep drops a viewer that has moved to `None`.
    pub fn move_to(&mut self, viewer: u32, to: Option<Point>) {
        let old = std::mem::replace(&mut self.viewers[viewer as usize].movement.to, to);
        debug_assert!(old.is_some(), "a removed viewer stays removed");
        if old != to {
            self.moved.push(viewer);
        }
    }

    /// Has the next sweep give every viewer a cache for a new level.
    pub fn add_level(&mut self) {
        self.moved.extend(self.viewers.iter().map(|(viewer, _)| viewer as u32));
    }

    /// Reports each connection and resting object whose zone a viewer's movement has changed.
    /// Returns the length of the longest movement.
    pub fn follow(
        &mut self,
        cells: &mut Cells,
        levels: &[Level],
        report: &mut impl FnMut(usize, ObjectId),
    ) -> f64 {
        self.moved.sort_unstable();
        self.moved.dedup();
        let (axes, edges) = (self.axes, self.edges);
        let mut sweep = Sweep { cells, left_behind: &mut self.left_behind, axes, edges };
        let mut longest: f64 = 0.0;
        in_stages(&self.moved, 3, |stage, &index| {
            let viewer = &mut self.viewers[index as usize];
            match stage {
                0 => return prefetch(viewer),
                1 => return viewer.caches.iter().for_each(|it| prefetch(it.timers.as_bytes())),
                _ => longest = longest.max(viewer.movement.length()),
            }
            let GridViewer { connection, movement, caches } = viewer;
            caches.resize_with(levels.len(), BoundaryCache::default);
            for (level_index, (cache, &level)) in caches.iter_mut().zip(levels).enumerate() {
                match cache.length_within_slack(movement, level) {
                    Some(length) => self.rechecks.queue(index, (level_index, level), cache, length),
                    None => {
                        let report = |id| report(*connection, id);
                        cache.rebuild(index, movement, (level_index, level), &mut sweep, report);
                    }
                }
            }
        });
        self.rechecks.run(&mut self.viewers, levels, edges, report);
        longest
    }

    /// Tells a viewer of an object that has come to rest in the viewer's neighbourhood.
    pub fn add_resting(&mut self, viewer: u32, object: &Resting, (index, level): (usize, Level)) {
        let GridViewer { movement, caches, .. } = &mut self.viewers[viewer as usize];
        let cache = &mut caches[index];
        if let Some(at) = movement.to
            && cache.add_if_close(object, level, self.edges, at)
            && cache.objects.len() > cache.max_len
        {
            cache.built_at = None;
        }
    }

    pub fn end_sweep(&mut self, cells: &mut Cells) {
        for (cell, viewer) in self.left_behind.drain(..) {
            cells.remove_viewer(cell, viewer);
            cells.drop_if_empty(cell);
        }
        for index in self.moved.drain(..).map(|index| index as usize) {
            let viewer = &mut self.viewers[index];
            viewer.movement.from = viewer.movement.to;
            if viewer.movement.to.is_none() {
                debug_assert!(viewer.caches.iter().all(|cache| cache.centre.is_none()));
                self.viewers.remove(index);
            }
        }
    }
}

/// What rebuilding a cache needs of the grid.
struct Sweep<'a> {
    cells: &'a mut Cells,
    left_behind: &'a mut Vec<(u32, u32)>,
    axes: Axes,
    edges: Edges,
}

/// The resting objects of one level that are close to a zone's edge, as one viewer sees them.
#[derive(Default)]
struct BoundaryCache {
    /// The cells in this cell's neighbourhood list the viewer.
    centre: Option<CellKey>,
    /// Where the viewer was when the cache was built. `None` if the cache must be rebuilt.
    built_at: Option<Point>,
    /// It may hold objects that have since moved or gone, which only cause needless reports.
    objects: Vec<Resting>,
    /// One for each object.
    timers: RecheckTimers,
    /// The fraction of a step that the viewer has travelled and the timers have yet to count.
    partial_step: f64,
    /// A cache that grows past this length is given up. Otherwise the cache of a viewer that
    /// stands still would grow with each object that comes to rest.
    max_len: usize,
}

impl BoundaryCache {
    /// The length of the viewer's movement, if the cache is still good at its end.
    fn length_within_slack(&self, movement: &Movement, level: Level) -> Option<f64> {
        let (built_at, from, to) = (self.built_at?, movement.from?, movement.to?);
        (distance_squared(built_at, to) <= level.slack() * level.slack())
            .then(|| distance_squared(from, to).sqrt())
    }

    /// Moves the viewer to its new neighbourhood, fills the cache from those cells, and reports the
    /// resting objects whose zone `movement` changes.
    fn rebuild(
        &mut self,
        viewer: u32,
        movement: &Movement,
        (level_index, level): (usize, Level),
        sweep: &mut Sweep<'_>,
        mut report: impl FnMut(ObjectId),
    ) {
        let edges = sweep.edges;
        let mut compare = |object: &Resting| {
            let at = Some(object.at);
            if edges.crossed(movement.distances(&Movement { from: at, to: at }), object.cull) {
                report(object.id);
            }
        };

        let key_at = |at| CellKey { level: level_index, coordinates: level.coordinates(at) };
        let centre = movement.to.map(key_at);
        let old_centre = std::mem::replace(&mut self.centre, centre);
        let touches = |centre: Option<CellKey>, key| centre.is_some_and(|it| it.touches(key));
        for key in old_centre.into_iter().flat_map(|old| old.neighbourhood(sweep.axes)) {
            if !touches(centre, key) {
                let cell = sweep.cells.find(key).expect("a cell with a viewer is kept");
                sweep.cells[cell].resting.iter().for_each(&mut compare);
                sweep.left_behind.push((cell, viewer));
            }
        }
        self.built_at = movement.to;
        self.objects.clear();
        self.timers.clear();
        self.partial_step = 0.0;
        let (Some(centre), Some(to)) = (centre, movement.to) else {
            return;
        };
        let reach = movement.length().max(level.slack());
        // Most objects share a cull distance, so the last object's band is kept.
        let (mut band_cull, mut band) = (0, Band::new(0.0, edges.stretch, reach));
        for key in centre.neighbourhood(sweep.axes) {
            let cell = sweep.cells.find_or_add(key);
            if !touches(old_centre, key) {
                sweep.cells.add_viewer(cell, viewer);
            }
            for object in &sweep.cells[cell].resting {
                if object.cull.to_bits() != band_cull {
                    band_cull = object.cull.to_bits();
                    band = Band::new(object.cull, edges.stretch, reach);
                }
                if band.contains(distance_squared(object.at, to)) {
                    compare(object);
                    self.add_if_close(object, level, edges, to);
                }
            }
        }
        self.max_len = 2 * self.objects.len() + 64;
    }

    /// Adds an object if the viewer can reach one of its edges while the cache is good. Returns
    /// true if the object was added.
    fn add_if_close(
        &mut self,
        object: &Resting,
        level: Level,
        edges: Edges,
        viewer: Point,
    ) -> bool {
        let Some(built_at) = self.built_at else {
            return false;
        };
        let gap = level.underestimate(edges.gap(distance_squared(object.at, viewer), object.cull));
        let is_close = gap <= level.slack() + distance_squared(built_at, viewer).sqrt();
        if is_close {
            self.objects.push(*object);
            self.timers.push((self.partial_step + gap * STEPS_PER_SLACK / level.slack()) as u32);
        }
        is_close
    }

    /// Advances the timers by a distance that the viewer has travelled.
    fn travel(&mut self, distance: f64, level: Level, expired: &mut Vec<u32>) {
        debug_assert_eq!(self.timers.len(), self.objects.len());
        let steps = self.partial_step + distance * (STEPS_PER_SLACK / level.slack());
        let whole_steps = steps as u32;
        self.partial_step = steps - f64::from(whole_steps);
        self.timers.advance(whole_steps, expired);
    }

    /// Reports the `expired` objects whose zone `movement` changes, and restarts all their timers.
    fn recheck(
        &mut self,
        expired: impl Iterator<Item = usize>,
        movement: &Movement,
        level: Level,
        edges: Edges,
        mut report: impl FnMut(ObjectId),
    ) {
        let ends = [movement.from, movement.to].map(|end| end.expect("the viewer is in the grid"));
        let steps_per_unit = STEPS_PER_SLACK / level.slack();
        for index in expired {
            let Resting { id, at, cull } = self.objects[index];
            let distances = ends.map(|viewer| distance_squared(at, viewer));
            if edges.crossed(distances, cull) {
                report(id);
            }
            let gap = level.underestimate(edges.gap(distances[1], cull));
            self.timers.set(index, (self.partial_step + gap * steps_per_unit) as u32);
        }
    }
}

/// The cached objects whose timers have expired in this sweep. They are listed for all viewers
/// before any is read, so that they can be prefetched.
#[derive(Default)]
struct Rechecks {
    /// Each object's index in its cache.
    expired: Vec<u32>,
    /// Each object's first and last byte.
    addresses: Vec<[Address; 2]>,
    /// For each cache with expired timers: its viewer, its level and its part of `expired`.
    caches: Vec<(u32, usize, Range<usize>)>,
}

impl Rechecks {
    /// Advances a cache's timers by `distance`, and queues the objects whose timers expire.
    fn queue(
        &mut self,
        viewer: u32,
        (level_index, level): (usize, Level),
        cache: &mut BoundaryCache,
        distance: f64,
    ) {
        let start = self.expired.len();
        cache.travel(distance, level, &mut self.expired);
        if start < self.expired.len() {
            let objects = self.expired[start..].iter().map(|&index| &cache.objects[index as usize]);
            self.addresses.extend(objects.map(Address::ends_of));
            self.caches.push((viewer, level_index, start..self.expired.len()));
        }
    }

    /// Empties the queue, and reports each connection and object whose zone has changed.
    fn run(
        &mut self,
        viewers: &mut Slab<GridViewer>,
        levels: &[Level],
        edges: Edges,
        report: &mut impl FnMut(usize, ObjectId),
    ) {
        debug_assert_eq!(self.addresses.len(), self.expired.len());
        for (viewer, level, turns) in self.caches.drain(..) {
            let GridViewer { connection, movement, caches } = &mut viewers[viewer as usize];
            let expired = turns.map(|turn| {
                if turn % BURST == 0 {
                    let later = self.addresses.iter().skip(turn + 2 * BURST).take(BURST);
                    later.flatten().for_each(|address| address.prefetch());
                }
                self.expired[turn] as usize
            });
            let report = |id| report(*connection, id);
            caches[level].recheck(expired, movement, levels[level], edges, report);
        }
        let capacity = self.expired.len() * 4 + 4096;
        self.addresses.clear();
        self.addresses.shrink_to(capacity);
        self.expired.clear();
        self.expired.shrink_to(capacity);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_of_a_viewer_that_stands_still_is_bounded() {
        let (level, mut cells) = (Level::reaching(10.0), Cells::default());
        let mut viewers = GridViewers::new(Axes::Xyz, Edges { stretch: 1.0, lingers: false });
        let viewer = viewers.add(0, [0.0; 3]);
        viewers.follow(&mut cells, &[level], &mut |_, _| {});
        viewers.end_sweep(&mut cells);

        let on_the_edge = Resting { id: ObjectId::default(), at: [10.0, 0.0, 0.0], cull: 10.0 };
        (0..1000).for_each(|_| viewers.add_resting(viewer, &on_the_edge, (0, level)));
        let cache = &viewers.get(viewer).caches[0];
        assert!((1..100).contains(&cache.objects.len()) && cache.built_at.is_none());
    }
}
