//! The spatial node. It finds the pairs of a viewer and an object whose zone has changed, at a
//! cost that follows what moves and not what there is.

use smallvec::SmallVec;

use super::cells::{CellKey, Cells, Entry, Level};
use super::checks::Checks;
use super::grid_viewer::{Eye, Lookout, Step, Terrain};
use super::space::{Axes, Edges, distance_squared};
use crate::base::id::ObjectId;
use crate::base::prefetch::{in_stages, prefetch};
use crate::server::world::Point;

/// An object counts as moving for this many ticks after its last move.
const RESTLESS_TICKS: u32 = 30;

#[derive(Clone, Copy, Default)]
enum Spot {
    #[default]
    Absent,
    Resting {
        cell: u32,
        place: u32,
    },
    Moving(u32),
}

struct Mover {
    id: ObjectId,
    cull: f32,
    /// Where it was at the last sweep, unless it is new.
    from: Option<Point>,
    to: Point,
    /// The cell that it was in when it was last looked at.
    cell: u32,
    still_ticks: u32,
    /// How far it and the viewers can go between them before it must be looked at again.
    leeway: f64,
}

pub(super) struct Grid {
    axes: Axes,
    edges: Edges,
    levels: Vec<Level>,
    cells: Cells,
    /// By object index.
    spots: Vec<Spot>,
    movers: Vec<Mover>,
    /// The places of those that the sweep has yet to look at.
    due_movers: Vec<u32>,
    eyes: Vec<Eye>,
    vacant_eyes: Vec<u32>,
    /// The eyes that have moved since the last sweep, perhaps more than once.
    stirred_eyes: Vec<u32>,
    left_behind: Vec<(u32, u32)>,
    checks: Checks,
}

impl Grid {
    pub fn new(axes: Axes, edges: Edges) -> Self {
        Self {
            axes,
            edges,
            levels: Vec::new(),
            cells: Cells::default(),
            spots: Vec::new(),
            movers: Vec::new(),
            due_movers: Vec::new(),
            eyes: Vec::new(),
            vacant_eyes: Vec::new(),
            stirred_eyes: Vec::new(),
            left_behind: Vec::new(),
            checks: Checks::default(),
        }
    }

    pub fn is_still(&self) -> bool {
        self.movers.is_empty() && self.stirred_eyes.is_empty()
    }

    pub fn add_eye(&mut self, connection: usize) -> u32 {
        let index = self.vacant_eyes.pop().unwrap_or_else(|| {
            self.eyes.push(Eye { connection, step: Step::default(), lookouts: SmallVec::new() });
            self.eyes.len() as u32 - 1
        });
        self.eyes[index as usize].connection = connection;
        index
    }

    /// An eye that is moved to `None` is dropped by the next sweep.
    pub fn move_eye(&mut self, eye: u32, to: Option<Point>) {
        if std::mem::replace(&mut self.eyes[eye as usize].step.to, to) != to {
            self.stirred_eyes.push(eye);
        }
    }

    pub fn insert(&mut self, id: ObjectId, at: Point, cull: f32) {
        let level = Level::reaching(f64::from(cull) * self.edges.stretch);
        let level_index =
            self.levels.iter().position(|&known| known == level).unwrap_or_else(|| {
                self.levels.push(level);
                let placed = (0..).zip(&self.eyes).filter(|(_, eye)| eye.step.to.is_some());
                self.stirred_eyes.extend(placed.map(|(index, _)| index));
                self.levels.len() - 1
            });
        let key = CellKey { level: level_index, coordinates: level.coordinates(at) };
        let (cell, still_ticks) = (self.cells.find_or_add(key), RESTLESS_TICKS);
        if self.spots.len() <= id.index as usize {
            self.spots.resize(id.index as usize + 1, Spot::Absent);
        }
        self.add_mover(Mover { id, cull, from: None, to: at, cell, still_ticks, leeway: 0.0 });
    }

    fn add_mover(&mut self, mover: Mover) -> u32 {
        let place = self.movers.len() as u32;
        self.cells[mover.cell].movers += 1;
        self.spots[mover.id.index as usize] = Spot::Moving(place);
        self.movers.push(mover);
        place
    }

    fn take_mover(&mut self, place: u32) -> Mover {
        let mover = self.movers.swap_remove(place as usize);
        if let Some(moved) = self.movers.get(place as usize) {
            self.spots[moved.id.index as usize] = Spot::Moving(place);
        }
        self.cells[mover.cell].movers -= 1;
        mover
    }

    fn take_resting(&mut self, cell: u32, place: u32) -> Entry {
        let resting = &mut self.cells[cell].resting;
        let entry = resting.swap_remove(place as usize);
        if let Some(moved) = resting.get(place as usize) {
            self.spots[moved.id.index as usize] = Spot::Resting { cell, place };
        }
        entry
    }

    /// Takes out an object, if it is in the grid, and reports each connection that may be near it.
    pub fn remove(&mut self, id: ObjectId, mut report: impl FnMut(usize)) {
        let cell = match self.spots.get_mut(id.index as usize).map(std::mem::take) {
            None | Some(Spot::Absent) => return,
            Some(Spot::Resting { cell, place }) => {
                self.take_resting(cell, place);
                cell
            }
            Some(Spot::Moving(place)) => self.take_mover(place).cell,
        };
        self.cells[cell].eyes.iter().for_each(|&eye| report(self.eyes[eye as usize].connection));
        self.cells.drop_if_empty(cell);
    }

    /// Prefetches for moving two objects: `soon`, which has been `later` before, and `later`.
    #[inline]
    pub fn prefetch(&self, later: ObjectId, soon: ObjectId) {
        self.spots.get(later.index as usize).into_iter().for_each(prefetch);
        match self.spots.get(soon.index as usize) {
            Some(&Spot::Moving(place)) => prefetch(&self.movers[place as usize]),
            Some(&Spot::Resting { cell, place }) => {
                prefetch(&self.cells[cell].resting[place as usize]);
            }
            Some(Spot::Absent) | None => {}
        }
    }

    /// Moves an object, and returns whether it is in the grid.
    #[inline]
    pub fn move_object(&mut self, id: ObjectId, to: Point) -> bool {
        match self.spots.get(id.index as usize) {
            None | Some(Spot::Absent) => return false,
            Some(&Spot::Moving(place)) => {
                let mover = &mut self.movers[place as usize];
                if mover.to != to {
                    mover.leeway -= distance_squared(mover.to, to).sqrt();
                    (mover.to, mover.still_ticks) = (to, 0);
                }
            }
            Some(&Spot::Resting { cell, place }) => {
                if self.cells[cell].resting[place as usize].at != to {
                    let Entry { at, cull, .. } = self.take_resting(cell, place);
                    self.add_mover(Mover {
                        id,
                        cull,
                        from: Some(at),
                        to,
                        cell,
                        still_ticks: 0,
                        leeway: 0.0,
                    });
                }
            }
        }
        true
    }

    /// Reports each connection and object whose zone may differ from the last sweep's.
    pub fn sweep(&mut self, mut report: impl FnMut(usize, ObjectId)) {
        let longest_stride = self.follow_eyes(&mut report);
        self.checks.run(&mut self.eyes, &self.levels, self.edges, &mut report);

        for (place, mover) in (0..).zip(&mut self.movers) {
            mover.leeway -= longest_stride;
            mover.still_ticks += 1;
            match mover.leeway <= 0.0 || mover.still_ticks > RESTLESS_TICKS {
                true => self.due_movers.push(place),
                false => mover.from = Some(mover.to),
            }
        }
        // From the last, since one that comes to rest gives its place to the last.
        while let Some(place) = self.due_movers.pop() {
            self.look_at(place as usize, &mut report);
            let mover = &mut self.movers[place as usize];
            mover.from = Some(mover.to);
            if mover.still_ticks > RESTLESS_TICKS {
                self.settle(place);
            }
        }
        self.due_movers.shrink_to(self.movers.len() + 1024);
        self.movers.shrink_to(self.movers.len() * 4 + 1024);

        for (cell, eye) in self.left_behind.drain(..) {
            self.cells[cell].eyes.retain(|listed| *listed != eye);
            self.cells.drop_if_empty(cell);
        }
        for index in self.stirred_eyes.drain(..) {
            let step = &mut self.eyes[index as usize].step;
            step.from = step.to;
            self.vacant_eyes.extend(step.to.is_none().then_some(index));
        }
    }

    /// Lists the checks that the viewers' steps call for, and returns the longest step.
    fn follow_eyes(&mut self, report: &mut impl FnMut(usize, ObjectId)) -> f64 {
        self.stirred_eyes.sort_unstable();
        self.stirred_eyes.dedup();
        let (cells, left_behind) = (&mut self.cells, &mut self.left_behind);
        let mut terrain = Terrain {
            cells,
            left_behind,
            axes: self.axes,
            edges: self.edges,
            checks: &mut self.checks,
        };
        let mut longest_stride: f64 = 0.0;
        in_stages(&self.stirred_eyes, 3, |stage, &index| {
            let eye = &mut self.eyes[index as usize];
            match stage {
                0 => return prefetch(eye),
                1 => return eye.lookouts.iter().for_each(Lookout::prefetch_fuses),
                _ => longest_stride = longest_stride.max(eye.step.length()),
            }
            let Eye { connection, step, lookouts } = eye;
            lookouts.resize_with(self.levels.len(), Lookout::default);
            for (lookout, level) in lookouts.iter_mut().zip(self.levels.iter().copied().enumerate())
            {
                lookout.follow(index, step, level, &mut terrain, |id| report(*connection, id));
                terrain.checks.assign(index, level.0, lookout);
            }
        });
        longest_stride
    }

    /// Compares a mover's zones for the viewers around it, and renews its cell and its leeway.
    fn look_at(&mut self, place: usize, report: &mut impl FnMut(usize, ObjectId)) {
        let Mover { id, cull, from, to, cell: old_cell, .. } = self.movers[place];
        let key = self.cells[old_cell].key;
        let (level, mut cell) = (self.levels[key.level], old_cell);
        let coordinates = level.coordinates(to);
        if coordinates != key.coordinates {
            cell = self.cells.find_or_add(CellKey { coordinates, ..key });
        }
        // No viewer that the cell does not list is nearer than this to reaching it.
        let mut leeway =
            level.size * (1.0 - 1e-3) - level.slack() - f64::from(cull) * self.edges.stretch;
        let (step, edges) = (Step { from, to: Some(to) }, self.edges);
        for listed in std::iter::once(cell).chain((cell != old_cell).then_some(old_cell)) {
            for &eye in &self.cells[listed].eyes {
                let eye = &self.eyes[eye as usize];
                let distances = eye.step.distances(&step);
                if edges.matter(distances, cull) {
                    report(eye.connection, id);
                }
                let gap = level.safe(edges.gap(distances[1], cull));
                leeway = if gap < leeway { gap } else { leeway };
            }
        }
        (self.movers[place].cell, self.movers[place].leeway) = (cell, leeway);
        self.cells[cell].movers += 1;
        self.cells[old_cell].movers -= 1;
        self.cells.drop_if_empty(old_cell);
    }

    fn settle(&mut self, place: u32) {
        let Mover { id, cull, to, cell: index, .. } = self.take_mover(place);
        let entry = Entry { id, at: to, cull };
        let cell = &mut self.cells[index];
        self.spots[id.index as usize] =
            Spot::Resting { cell: index, place: cell.resting.len() as u32 };
        cell.resting.push(entry);
        let level = cell.key.level;
        for &eye in &cell.eyes {
            let Eye { step, lookouts, .. } = &mut self.eyes[eye as usize];
            if let Some(viewer) = step.to {
                lookouts[level].settle(&entry, viewer, self.levels[level], self.edges);
            }
        }
    }
}
