//! A viewer in the grid, and the resting objects whose zone its next small moves can change.

use super::cells::{CellKey, Cells, Entry, Level};
use super::space::{Axes, Band, Point, Zone, distance_squared};
use crate::ObjectId;
use crate::mask::ones;
use crate::prefetch::prefetch;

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

    /// It is infinite for a step into or out of the world.
    #[inline]
    pub fn length(&self) -> f64 {
        self.from.zip(self.to).map_or(f64::INFINITY, |(from, to)| distance_squared(from, to).sqrt())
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
    /// The objects that rested within the slack of a zone's edge. One that has since moved or
    /// gone does no harm.
    fringe: Vec<Entry>,
    /// How far the viewer has gone since it was at the anchor, and for each of the fringe how far
    /// it can go before that object's zone could change.
    travelled: f64,
    dues: Vec<f32>,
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
        if let (Some(anchor), Some(from), Some(to)) = (self.anchor, step.from, step.to)
            && distance_squared(anchor, to) <= level.slack() * level.slack()
        {
            self.travelled += distance_squared(from, to).sqrt();
            let travelled = self.travelled;
            let reached = (travelled as f32).next_up();
            for (dues, entries) in self.dues.chunks_mut(64).zip(self.fringe.chunks(64)) {
                let due =
                    dues.iter().rev().fold(0, |set, &due| set << 1 | u64::from(due <= reached));
                ones(due).for_each(|place| prefetch(&entries[place]));
                for place in ones(due) {
                    compare(&entries[place]);
                    dues[place] =
                        ((travelled + gap(&entries[place], to, level, stretch)) as f32).next_down();
                }
            }
            return;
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
        self.dues.clear();
        self.travelled = 0.0;
        let (Some(centre), Some(to)) = (centre, step.to) else {
            return;
        };
        let reach = step.length().max(level.slack());
        let mut band = (0, Band::new(0.0, stretch, reach));
        for key in centre.around(terrain.axes) {
            let cell = terrain.cells.find_or_add(key);
            if !is_around(old_centre, key) {
                terrain.cells[cell].eyes.push(eye);
            }
            for entry in &terrain.cells[cell].resting {
                if entry.cull.to_bits() != band.0 {
                    band = (entry.cull.to_bits(), Band::new(entry.cull, stretch, reach));
                }
                if band.1.contains(distance_squared(entry.at, to)) {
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
        let gap = gap(entry, anchor, level, stretch);
        if gap <= level.slack() {
            self.fringe.push(*entry);
            // Wherever the viewer is by now, it is no farther from the anchor than it has gone.
            self.dues.push((gap as f32).next_down());
        }
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(&self.dues[..]);
    }
}

/// How far an object is from the nearest edge of a zone, less more than rounding can add.
#[inline]
pub(super) fn gap(entry: &Entry, viewer: Point, level: Level, stretch: f64) -> f64 {
    let (distance, cull) = (distance_squared(entry.at, viewer).sqrt(), f64::from(entry.cull));
    (distance - cull).abs().min((distance - cull * stretch).abs()) - level.size * 1e-6
}
