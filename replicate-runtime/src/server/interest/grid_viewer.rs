//! A viewer in the grid, and the resting objects whose zone its next small moves can change.

use smallvec::SmallVec;

use super::cells::{CellKey, Cells, Entry, Level};
use super::checks::Checks;
use super::space::{Axes, Band, Edges, distance_squared};
use super::timers::Fuses;
use crate::base::id::ObjectId;
use crate::base::prefetch::{Address, prefetch};
use crate::server::world::Point;

/// A viewer's way is measured in this many steps to the slack.
const STEPS_PER_SLACK: f64 = 96.0;

/// Where something was at the last tick, and where it is. `None` is out of the world.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub from: Option<Point>,
    pub to: Option<Point>,
}

impl Step {
    /// It is infinite for a step into or out of the world.
    #[inline]
    pub fn length(&self) -> f64 {
        self.from.zip(self.to).map_or(f64::INFINITY, |(from, to)| distance_squared(from, to).sqrt())
    }

    /// The squares of its distances from another, before and after.
    #[inline(always)]
    pub fn distances(&self, other: &Self) -> [f64; 2] {
        let between =
            |a: Option<Point>, b| a.zip(b).map_or(f64::INFINITY, |(a, b)| distance_squared(a, b));
        [between(self.from, other.from), between(self.to, other.to)]
    }
}

/// What a viewer knows of one level.
#[derive(Default)]
pub(super) struct Lookout {
    /// The viewer is listed in the cells around this one.
    centre: Option<CellKey>,
    /// Where the fringe was gathered, while it is good.
    anchor: Option<Point>,
    /// The objects that rested within the slack of a zone's edge. One that has since moved or
    /// gone does no harm.
    fringe: Vec<Entry>,
    /// How far into a step the viewer has gone, and for each of the fringe how many more it must
    /// finish before that object could cross an edge.
    travelled: f64,
    fuses: Fuses,
    /// The length at which the fringe is given up, so that it is bounded if the viewer stands.
    limit: usize,
}

pub(super) struct Eye {
    pub connection: usize,
    pub step: Step,
    /// By level.
    pub lookouts: SmallVec<[Lookout; 1]>,
}

/// What a lookout needs of the grid.
pub(super) struct Terrain<'a> {
    pub cells: &'a mut Cells,
    /// The cells that viewers are to be taken off, once this tick's movers have been seen.
    pub left_behind: &'a mut Vec<(u32, u32)>,
    pub axes: Axes,
    pub edges: Edges,
    pub checks: &'a mut Checks,
}

impl Lookout {
    /// Follows viewer `eye` over `step`. After a long way it reports the resting objects whose zone
    /// changes, and otherwise it lists those of the fringe to [`check`](Self::check).
    pub fn follow(
        &mut self,
        eye: u32,
        step: &Step,
        (level_index, level): (usize, Level),
        terrain: &mut Terrain<'_>,
        mut report: impl FnMut(ObjectId),
    ) {
        if let (Some(anchor), Some(from), Some(to)) = (self.anchor, step.from, step.to)
            && distance_squared(anchor, to) <= level.slack() * level.slack()
        {
            return self.travel(
                distance_squared(from, to).sqrt(),
                level,
                &mut terrain.checks.places,
            );
        }
        let edges = terrain.edges;
        let mut compare = |entry: &Entry| {
            let at = Some(entry.at);
            if edges.matter(step.distances(&Step { from: at, to: at }), entry.cull) {
                report(entry.id);
            }
        };

        let centre =
            step.to.map(|to| CellKey { level: level_index, coordinates: level.coordinates(to) });
        let old_centre = std::mem::replace(&mut self.centre, centre);
        let is_around =
            |centre: Option<CellKey>, key| centre.is_some_and(|centre| centre.touches(key));
        for key in old_centre.into_iter().flat_map(|old| old.around(terrain.axes)) {
            if !is_around(centre, key) {
                let cell = terrain.cells.find(key).expect("a cell with a viewer is kept");
                terrain.cells[cell].resting.iter().for_each(&mut compare);
                terrain.left_behind.push((cell, eye));
            }
        }
        self.anchor = step.to;
        self.fringe.clear();
        self.fuses.clear();
        self.travelled = 0.0;
        let (Some(centre), Some(to)) = (centre, step.to) else {
            return;
        };
        let reach = step.length().max(level.slack());
        let mut band = (0, Band::new(0.0, edges.stretch, reach));
        for key in centre.around(terrain.axes) {
            let cell = terrain.cells.find_or_add(key);
            if !is_around(old_centre, key) {
                terrain.cells[cell].eyes.push(eye);
            }
            for entry in &terrain.cells[cell].resting {
                if entry.cull.to_bits() != band.0 {
                    band = (entry.cull.to_bits(), Band::new(entry.cull, edges.stretch, reach));
                }
                if band.1.contains(distance_squared(entry.at, to)) {
                    compare(entry);
                    self.add(entry, level, edges, to);
                }
            }
        }
        self.limit = 2 * self.fringe.len() + 64;
    }

    #[inline]
    fn travel(&mut self, distance: f64, level: Level, due: &mut Vec<u32>) {
        let travelled = self.travelled + distance * (STEPS_PER_SLACK / level.slack());
        let whole_steps = travelled as u32;
        self.travelled = travelled - f64::from(whole_steps);
        self.fuses.burn(whole_steps, due);
    }

    /// Reports those of the fringe's `due` objects whose zone `step` changes, and renews their fuses.
    #[inline]
    pub fn check(
        &mut self,
        due: impl Iterator<Item = usize>,
        step: &Step,
        level: Level,
        edges: Edges,
        mut report: impl FnMut(ObjectId),
    ) {
        let way = [step.from, step.to].map(|end| end.expect("the viewer is within the slack"));
        let steps_per_unit = STEPS_PER_SLACK / level.slack();
        for place in due {
            let Entry { id, at, cull } = self.fringe[place];
            let distances = way.map(|viewer| distance_squared(at, viewer));
            if edges.matter(distances, cull) {
                report(id);
            }
            let gap = level.safe(edges.gap(distances[1], cull));
            self.fuses.set(place, (self.travelled + gap * steps_per_unit) as u32);
        }
    }

    /// Takes in an object that has come to rest in one of the viewer's cells.
    pub fn settle(&mut self, entry: &Entry, viewer: Point, level: Level, edges: Edges) {
        if self.add(entry, level, edges, viewer) && self.fringe.len() > self.limit {
            self.anchor = None;
        }
    }

    /// Returns whether the viewer, which is at `viewer`, can come to an edge of it within the slack.
    #[inline]
    fn add(&mut self, entry: &Entry, level: Level, edges: Edges, viewer: Point) -> bool {
        let Some(anchor) = self.anchor else {
            return false;
        };
        let gap = level.safe(edges.gap(distance_squared(entry.at, viewer), entry.cull));
        let is_close = gap <= level.slack() + distance_squared(anchor, viewer).sqrt();
        if is_close {
            self.fringe.push(*entry);
            self.fuses.push((self.travelled + gap * STEPS_PER_SLACK / level.slack()) as u32);
        }
        is_close
    }

    #[inline]
    pub fn prefetch_fuses(&self) {
        prefetch(self.fuses.as_bytes());
    }

    #[inline]
    pub fn addresses(&self, due: &[u32]) -> impl Iterator<Item = [Address; 2]> {
        due.iter().map(|&place| Address::ends_of(&self.fringe[place as usize]))
    }
}
