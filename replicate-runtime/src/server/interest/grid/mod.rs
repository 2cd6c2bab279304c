//! The spatial grid, which finds the pairs of a viewer and an object whose
//! [`Zone`](super::space::Zone) has changed.
//!
//! The grid owns a copy of each spatial object's position and of each viewpoint. `Relevancy` tells
//! it of every move, and calls [`Grid::sweep`] once in a tick. A sweep reports every pair whose
//! answer the moves have changed, and may report other pairs too. Its cost follows what moves, and
//! not the size of the world:
//!
//! - A *resting* object is stored in its cell, where a moving viewer finds it (see [`viewers`]).
//! - A *moving* object is compared with the viewers around its cell, but only once it has used up
//!   its leeway.

mod cells;
mod timers;
mod viewers;

use self::cells::{CellKey, Cells, Level, Resting};
use self::viewers::{GridViewers, Movement};
use super::space::{Axes, Edges, distance_squared};
use crate::base::id::ObjectId;
use crate::base::prefetch::prefetch;
use crate::server::world::Point;

/// An object counts as moving for this many ticks after its last move.
const TICKS_BEFORE_REST: u32 = 30;

/// Where an object is stored.
#[derive(Clone, Copy, Default)]
enum Location {
    #[default]
    Absent,
    Resting {
        cell: u32,
        index: u32,
    },
    /// An index into the grid's movers.
    Moving(u32),
}

/// A moving object.
struct Mover {
    id: ObjectId,
    cull: f32,
    /// The position at the last sweep. `None` for a new object.
    from: Option<Point>,
    to: Point,
    /// The cell that the object was in at its last check.
    cell: u32,
    still_ticks: u32,
    /// How far the object and any viewer can move, in sum, before the object needs a check.
    leeway: f64,
}

pub(super) struct Grid {
    edges: Edges,
    levels: Vec<Level>,
    cells: Cells,
    viewers: GridViewers,
    /// By object index.
    locations: Vec<Location>,
    movers: Vec<Mover>,
    /// The indices of the movers that the running sweep has yet to check.
    due_movers: Vec<u32>,
}

impl Grid {
    pub fn new(axes: Axes, edges: Edges) -> Self {
        Self {
            edges,
            levels: Vec::new(),
            cells: Cells::default(),
            viewers: GridViewers::new(axes, edges),
            locations: Vec::new(),
            movers: Vec::new(),
            due_movers: Vec::new(),
        }
    }

    /// Whether a sweep would have nothing to do.
    pub fn is_still(&self) -> bool {
        self.movers.is_empty() && !self.viewers.have_moved()
    }

    pub fn add_viewer(&mut self, connection: usize, at: Point) -> u32 {
        self.viewers.add(connection, at)
    }

    pub fn move_viewer(&mut self, viewer: u32, to: Point) {
        self.viewers.move_to(viewer, Some(to));
    }

    /// The next sweep reports the objects that were near the viewer.
    pub fn remove_viewer(&mut self, viewer: u32) {
        self.viewers.move_to(viewer, None);
    }

    /// The next sweep reports the viewers near the object. Unless it has moved by then, the object
    /// comes to rest in that sweep.
    pub fn insert(&mut self, id: ObjectId, at: Point, cull: f32) {
        let level = Level::reaching(f64::from(cull) * self.edges.stretch);
        let level_index =
            self.levels.iter().position(|&known| known == level).unwrap_or_else(|| {
                self.levels.push(level);
                self.viewers.add_level();
                self.levels.len() - 1
            });
        let key = CellKey { level: level_index, coordinates: level.coordinates(at) };
        let (cell, still_ticks) = (self.cells.find_or_add(key), TICKS_BEFORE_REST);
        if self.locations.len() <= id.index as usize {
            self.locations.resize(id.index as usize + 1, Location::Absent);
        }
        debug_assert!(matches!(self.locations[id.index as usize], Location::Absent));
        self.add_mover(Mover { id, cull, from: None, to: at, cell, still_ticks, leeway: 0.0 });
    }

    /// Removes an object, if it is in the grid, and reports each connection that may be near it.
    pub fn remove(&mut self, id: ObjectId, mut report: impl FnMut(usize)) {
        let cell = match self.locations.get_mut(id.index as usize).map(std::mem::take) {
            None | Some(Location::Absent) => return,
            Some(Location::Resting { cell, index }) => {
                self.take_resting(cell, index);
                cell
            }
            Some(Location::Moving(index)) => self.take_mover(index).cell,
        };
        for &viewer in &self.cells[cell].viewers {
            report(self.viewers.get(viewer).connection);
        }
        self.cells.drop_if_empty(cell);
    }

    /// Prefetches for [`move_object`](Self::move_object), in two stages. Pass each object first as
    /// `later`, and in a subsequent call as `soon`.
    pub fn prefetch(&self, later: ObjectId, soon: ObjectId) {
        self.locations.get(later.index as usize).into_iter().for_each(prefetch);
        match self.locations.get(soon.index as usize) {
            Some(&Location::Moving(index)) => prefetch(&self.movers[index as usize]),
            Some(&Location::Resting { cell, index }) => {
                prefetch(&self.cells[cell].resting[index as usize]);
            }
            Some(Location::Absent) | None => {}
        }
    }

    /// Moves an object. Returns false if the object is not in the grid.
    pub fn move_object(&mut self, id: ObjectId, to: Point) -> bool {
        match self.locations.get(id.index as usize) {
            None | Some(Location::Absent) => return false,
            Some(&Location::Moving(index)) => {
                let mover = &mut self.movers[index as usize];
                if mover.to != to {
                    mover.leeway -= distance_squared(mover.to, to).sqrt();
                    (mover.to, mover.still_ticks) = (to, 0);
                }
            }
            Some(&Location::Resting { cell, index }) => {
                if self.cells[cell].resting[index as usize].at != to {
                    let Resting { at, cull, .. } = self.take_resting(cell, index);
                    let from = Some(at);
                    self.add_mover(Mover { id, cull, from, to, cell, still_ticks: 0, leeway: 0.0 });
                }
            }
        }
        true
    }

    /// Reports each connection and object whose zone may have changed since the last sweep.
    pub fn sweep(&mut self, mut report: impl FnMut(usize, ObjectId)) {
        let longest_viewer_move = self.viewers.follow(&mut self.cells, &self.levels, &mut report);

        for (index, mover) in (0..).zip(&mut self.movers) {
            mover.leeway -= longest_viewer_move;
            mover.still_ticks += 1;
            match mover.leeway <= 0.0 || mover.still_ticks > TICKS_BEFORE_REST {
                true => self.due_movers.push(index),
                false => mover.from = Some(mover.to),
            }
        }
        // Backwards, because the last mover takes over the index of one that comes to rest.
        while let Some(index) = self.due_movers.pop() {
            self.check_mover(index as usize, &mut report);
            let mover = &mut self.movers[index as usize];
            mover.from = Some(mover.to);
            if mover.still_ticks > TICKS_BEFORE_REST {
                self.put_to_rest(index);
            }
        }
        self.due_movers.shrink_to(self.movers.len() + 1024);
        self.movers.shrink_to(self.movers.len() * 4 + 1024);

        self.viewers.end_sweep(&mut self.cells);
    }

    /// Reports the viewers for which a mover's zone has changed, and renews its cell and leeway.
    fn check_mover(&mut self, index: usize, report: &mut impl FnMut(usize, ObjectId)) {
        let Mover { id, cull, from, to, cell: old_cell, .. } = self.movers[index];
        let key = self.cells[old_cell].key;
        let (level, mut cell) = (self.levels[key.level], old_cell);
        let coordinates = level.coordinates(to);
        if coordinates != key.coordinates {
            cell = self.cells.find_or_add(CellKey { coordinates, ..key });
        }
        // A viewer that the cell does not list is at least this far from the object's outer edge.
        let mut leeway =
            level.cell_size * (1.0 - 1e-3) - level.slack() - f64::from(cull) * self.edges.stretch;
        let (movement, edges) = (Movement { from, to: Some(to) }, self.edges);
        for cell in std::iter::once(cell).chain((cell != old_cell).then_some(old_cell)) {
            for &viewer in &self.cells[cell].viewers {
                let viewer = self.viewers.get(viewer);
                let distances = viewer.movement.distances(&movement);
                if edges.crossed(distances, cull) {
                    report(viewer.connection, id);
                }
                let gap = level.underestimate(edges.gap(distances[1], cull));
                leeway = if gap < leeway { gap } else { leeway };
            }
        }
        (self.movers[index].cell, self.movers[index].leeway) = (cell, leeway);
        if cell != old_cell {
            self.cells[cell].movers += 1;
            self.cells[old_cell].movers -= 1;
            self.cells.drop_if_empty(old_cell);
        }
    }

    fn put_to_rest(&mut self, mover: u32) {
        let Mover { id, cull, to, cell, .. } = self.take_mover(mover);
        let object = Resting { id, at: to, cull };
        let index = self.cells[cell].resting.len() as u32;
        self.cells[cell].resting.push(object);
        self.locations[id.index as usize] = Location::Resting { cell, index };
        let cell = &self.cells[cell];
        let level = self.levels[cell.key.level];
        debug_assert_eq!(level.coordinates(to), cell.key.coordinates, "the cell is up to date");
        for &viewer in &cell.viewers {
            self.viewers.add_resting(viewer, &object, (cell.key.level, level));
        }
    }

    fn add_mover(&mut self, mover: Mover) {
        self.cells[mover.cell].movers += 1;
        self.locations[mover.id.index as usize] = Location::Moving(self.movers.len() as u32);
        self.movers.push(mover);
    }

    fn take_mover(&mut self, index: u32) -> Mover {
        let mover = self.movers.swap_remove(index as usize);
        if let Some(swapped) = self.movers.get(index as usize) {
            self.locations[swapped.id.index as usize] = Location::Moving(index);
        }
        self.cells[mover.cell].movers -= 1;
        mover
    }

    fn take_resting(&mut self, cell: u32, index: u32) -> Resting {
        let object = self.cells[cell].resting.swap_remove(index as usize);
        if let Some(swapped) = self.cells[cell].resting.get(index as usize) {
            self.locations[swapped.id.index as usize] = Location::Resting { cell, index };
        }
        object
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::space::Zone;
    use super::*;

    const EDGES: Edges = Edges { stretch: 1.05, lingers: false };

    fn id(index: usize) -> ObjectId {
        ObjectId { index: index as u32, generation: 1 }
    }

    fn sweep(grid: &mut Grid) -> BTreeSet<(usize, ObjectId)> {
        let mut reported = BTreeSet::new();
        grid.sweep(|connection, id| _ = reported.insert((connection, id)));
        reported
    }

    #[test]
    fn a_walking_viewer_hears_of_an_object_only_at_its_edges() {
        let mut grid = Grid::new(Axes::Xyz, EDGES);
        grid.insert(id(0), [0.0; 3], 100.0);
        let viewer = grid.add_viewer(0, [-200.5, 0.0, 0.0]);
        let reports = (-200..200).filter(|&x| {
            grid.move_viewer(viewer, [f64::from(x) + 0.5, 0.0, 0.0]);
            !sweep(&mut grid).is_empty()
        });
        assert_eq!(Vec::from_iter(reports), [-100, 105]);
    }

    #[test]
    fn an_object_that_stops_comes_to_rest() {
        let mut grid = Grid::new(Axes::Xyz, EDGES);
        assert!(!grid.move_object(id(0), [0.0; 3]));
        grid.insert(id(0), [0.0; 3], 100.0);
        assert!(grid.move_object(id(0), [1.0; 3]));
        for _ in 0..=TICKS_BEFORE_REST {
            assert!(!grid.is_still());
            sweep(&mut grid);
        }
        grid.move_object(id(0), [1.0; 3]);
        assert!(grid.is_still());
    }

    #[test]
    fn random_moves_miss_no_change_of_zone_and_leave_no_cell_behind() {
        for seed in 0..6 {
            play(seed, if seed % 3 == 0 { Axes::Xyz } else { Axes::Xz }, seed % 2 == 0);
        }
    }

    /// Judges every pair in every tick, and checks that each pair that changes was reported.
    fn play(seed: u64, axes: Axes, lingers: bool) {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Away,
            Near,
            Lingering,
        }
        const VIEWERS: usize = 4;
        const OBJECTS: usize = 60;

        let rng = &mut fastrand::Rng::with_seed(seed);
        let shifted = |rng: &mut fastrand::Rng, from: Point, most: f64| {
            axes.project(from.map(|value| value + (rng.f64() * 2.0 - 1.0) * most)).unwrap()
        };
        let mut grid = Grid::new(axes, Edges { lingers, ..EDGES });
        let mut viewers = [None::<(u32, Point)>; VIEWERS];
        let mut objects = [None::<(Point, f32)>; OBJECTS];
        let mut states = [[State::Away; VIEWERS]; OBJECTS];
        for tick in 0..800 {
            for (connection, slot) in viewers.iter_mut().enumerate() {
                match (*slot, rng.u32(..200)) {
                    (None, _) => {
                        let at = shifted(rng, [0.0; 3], 40.0);
                        *slot = Some((grid.add_viewer(connection, at), at));
                    }
                    (Some((viewer, _)), 0) => {
                        grid.remove_viewer(viewer);
                        *slot = None;
                    }
                    (Some((viewer, at)), roll) => {
                        let to = shifted(rng, at, if roll == 1 { 40.0 } else { 0.7 });
                        grid.move_viewer(viewer, to);
                        *slot = Some((viewer, to));
                    }
                }
            }
            for (index, slot) in objects.iter_mut().enumerate() {
                match (*slot, rng.u32(..300)) {
                    (None, _) => {
                        // The third level appears while there are viewers.
                        let cull = [20.0, 21.0, 35.0, 8.0][rng.usize(..3 + usize::from(tick > 99))];
                        let at = shifted(rng, [0.0; 3], 40.0);
                        grid.insert(id(index), at, cull);
                        *slot = Some((at, cull));
                    }
                    (Some(_), 0) => {
                        grid.remove(id(index), |connection| {
                            states[index][connection] = State::Away;
                        });
                        assert!(!states[index].contains(&State::Near), "seed {seed}, tick {tick}");
                        (*slot, states[index]) = (None, [State::Away; VIEWERS]);
                    }
                    (Some((at, cull)), roll) if roll < 4 || index % 4 == 0 => {
                        let to = shifted(rng, at, if roll == 1 { 40.0 } else { 1.0 });
                        assert!(grid.move_object(id(index), to));
                        *slot = Some((to, cull));
                    }
                    _ => {}
                }
            }
            let reported = sweep(&mut grid);
            for (index, object) in objects.iter().enumerate() {
                let Some((at, cull)) = *object else { continue };
                for (connection, state) in states[index].iter_mut().enumerate() {
                    let distance = viewers[connection]
                        .map_or(f64::INFINITY, |(_, viewer)| distance_squared(at, viewer));
                    let next = match Zone::of(distance, cull, EDGES.stretch) {
                        Zone::Inside => State::Near,
                        _ if *state == State::Away => State::Away,
                        Zone::Margin => State::Near,
                        Zone::Outside if lingers => State::Lingering,
                        Zone::Outside => State::Away,
                    };
                    let is_reported = reported.contains(&(connection, id(index)));
                    assert!(next == *state || is_reported, "seed {seed}, tick {tick}");
                    *state = next;
                }
            }
        }

        viewers.into_iter().flatten().for_each(|(viewer, _)| grid.remove_viewer(viewer));
        (0..OBJECTS).for_each(|index| grid.remove(id(index), |_| {}));
        sweep(&mut grid);
        assert!(grid.is_still() && grid.cells.is_empty());
    }
}
