//! A viewer in the grid, and the resting objects whose zone its next small moves can change.

use super::cells::{CellKey, Cells, Entry, Level};
use super::space::{Axes, Point, Zone, distance_squared};
use crate::ObjectId;

/// Where something was at the last tick, and where it is. `None` is out of the world.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub from: Option<Point>,
    pub to: Option<Point>,
}

impl Step {
    #[inline]
    pub fn resting(at: Point) -> Self {
        Self { from: Some(at), to: Some(at) }
    }

    /// Whether an object's zone for a viewer is not what it was.
    #[inline]
    pub fn changes_zone(&self, other: &Self, cull: f32, stretch: f64) -> bool {
        let zone = |a: Option<Point>, b: Option<Point>| match (a, b) {
            (Some(a), Some(b)) => Zone::of(distance_squared(a, b), cull, stretch),
            _ => Zone::Outside,
        };
        zone(self.from, other.from) != zone(self.to, other.to)
    }
}

/// What a viewer knows of one level.
#[derive(Default)]
pub(super) struct Lookout {
    /// The viewer is listed in the cells around this one.
    centre: Option<CellKey>,
    /// Where the fringe was gathered, while it is good.
    anchor: Option<Point>,
    /// The objects that rested within the slack of a zone's edge, each with how far from it.
    /// One that has since moved or gone does no harm.
    fringe: Vec<Entry>,
    gaps: Vec<f32>,
    /// The length at which the fringe is given up, so that it is bounded if the viewer stands.
    limit: usize,
}

pub(super) struct Eye {
    pub connection: usize,
    pub step: Step,
    /// By level.
    pub lookouts: Vec<Lookout>,
}

/// What a lookout needs of the grid.
pub(super) struct Terrain<'a> {
    pub cells: &'a mut Cells,
    /// The cells that viewers are to be taken off, once this tick's movers have been seen.
    pub left_behind: &'a mut Vec<(u32, u32)>,
    pub axes: Axes,
    pub stretch: f64,
}

impl Lookout {
    /// Follows viewer `eye` over `step`, and reports the resting objects whose zone changes.
    pub fn follow(
        &mut self,
        eye: u32,
        step: &Step,
        (level_index, level): (usize, Level),
        terrain: &mut Terrain<'_>,
        mut report: impl FnMut(ObjectId),
    ) {
        let stretch = terrain.stretch;
        let mut compare = |entry: &Entry| {
            if step.changes_zone(&Step::resting(entry.at), entry.cull, stretch) {
                report(entry.id);
            }
        };
        if let (Some(anchor), Some(from), Some(to)) = (self.anchor, step.from, step.to) {
            let strayed = distance_squared(anchor, from).max(distance_squared(anchor, to)).sqrt();
            if strayed <= level.slack() {
                let in_play = |(gap, _): &(&f32, _)| f64::from(**gap) <= strayed;
                return self
                    .gaps
                    .iter()
                    .zip(&self.fringe)
                    .filter(in_play)
                    .for_each(|(_, entry)| compare(entry));
            }
        }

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
        self.gaps.clear();
        let (Some(centre), Some(to)) = (centre, step.to) else {
            return;
        };
        let stride = step.from.map_or(f64::INFINITY, |from| distance_squared(from, to).sqrt());
        let reach = stride.max(level.slack()) * 1.01;
        for key in centre.around(terrain.axes) {
            let cell = terrain.cells.find_or_add(key);
            if !is_around(old_centre, key) {
                terrain.cells[cell].eyes.push(eye);
            }
            for entry in &terrain.cells[cell].resting {
                let (distance, cull) = (distance_squared(entry.at, to), f64::from(entry.cull));
                let (inner, outer) = ((cull - reach).max(0.0), cull * stretch + reach);
                if (inner * inner..=outer * outer).contains(&distance) {
                    compare(entry);
                    self.add(entry, level, stretch);
                }
            }
        }
        self.limit = 2 * self.fringe.len() + 64;
    }

    /// Takes in an object that has come to rest in one of the viewer's cells.
    pub fn settle(&mut self, entry: &Entry, level: Level, stretch: f64) {
        self.add(entry, level, stretch);
        if self.fringe.len() > self.limit {
            self.anchor = None;
        }
    }

    fn add(&mut self, entry: &Entry, level: Level, stretch: f64) {
        let Some(anchor) = self.anchor else {
            return;
        };
        let (distance, cull) = (distance_squared(entry.at, anchor).sqrt(), f64::from(entry.cull));
        // Shortened by more than rounding can take from it.
        let gap =
            (distance - cull).abs().min((distance - cull * stretch).abs()) - level.size * 1e-6;
        if gap <= level.slack() {
            self.fringe.push(*entry);
            self.gaps.push(gap as f32);
        }
    }
}
