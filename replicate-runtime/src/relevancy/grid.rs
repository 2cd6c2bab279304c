//! The spatial node. It finds the pairs of a viewer and an object whose zone has changed, at a
//! cost that follows what moves and not what there is.

use super::cells::{CellKey, Cells, Entry, Level};
use super::eye::{Eye, Lookout, Step, Terrain};
use super::space::{Axes, Band, Point, distance_squared};
use crate::ObjectId;
use crate::prefetch::prefetch;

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
    step: Step,
    cell: u32,
    /// The cell that it has just left, if any.
    old_cell: Option<u32>,
    still_ticks: u32,
}

pub(super) struct Grid {
    axes: Axes,
    stretch: f64,
    levels: Vec<Level>,
    cells: Cells,
    /// By object index.
    spots: Vec<Spot>,
    movers: Vec<Mover>,
    eyes: Vec<Eye>,
    vacant_eyes: Vec<u32>,
    /// The eyes that have moved since the last sweep, perhaps more than once.
    stirred_eyes: Vec<u32>,
    left_behind: Vec<(u32, u32)>,
}

impl Grid {
    pub fn new(axes: Axes, stretch: f64) -> Self {
        Self {
            axes,
            stretch,
            levels: Vec::new(),
            cells: Cells::default(),
            spots: Vec::new(),
            movers: Vec::new(),
            eyes: Vec::new(),
            vacant_eyes: Vec::new(),
            stirred_eyes: Vec::new(),
            left_behind: Vec::new(),
        }
    }

    pub fn is_still(&self) -> bool {
        self.movers.is_empty() && self.stirred_eyes.is_empty()
    }

    pub fn add_eye(&mut self, connection: usize) -> u32 {
        let index = self.vacant_eyes.pop().unwrap_or_else(|| {
            self.eyes.push(Eye { connection, step: Step::default(), lookouts: Vec::new() });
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
        let level = Level::reaching(f64::from(cull) * self.stretch);
        let level_index =
            self.levels.iter().position(|&known| known == level).unwrap_or_else(|| {
                self.levels.push(level);
                let placed = (0..).zip(&self.eyes).filter(|(_, eye)| eye.step.to.is_some());
                self.stirred_eyes.extend(placed.map(|(index, _)| index));
                self.levels.len() - 1
            });
        let key = CellKey { level: level_index, coordinates: level.coordinates(at) };
        let (cell, step) = (self.cells.find_or_add(key), Step { from: None, to: Some(at) });
        if self.spots.len() <= id.index as usize {
            self.spots.resize(id.index as usize + 1, Spot::Absent);
        }
        self.add_mover(Mover { id, cull, step, cell, old_cell: None, still_ticks: RESTLESS_TICKS });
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
        let (cell, old_cell) = match self.spots.get_mut(id.index as usize).map(std::mem::take) {
            None | Some(Spot::Absent) => return,
            Some(Spot::Resting { cell, place }) => {
                self.take_resting(cell, place);
                (cell, None)
            }
            Some(Spot::Moving(place)) => {
                let mover = self.take_mover(place);
                (mover.cell, mover.old_cell)
            }
        };
        for &eye in &self.cells[old_cell.unwrap_or(cell)].eyes {
            report(self.eyes[eye as usize].connection);
        }
        self.cells.drop_if_empty(cell);
        self.leave(old_cell);
    }

    fn leave(&mut self, cell: Option<u32>) {
        if let Some(cell) = cell {
            self.cells[cell].movers -= 1;
            self.cells.drop_if_empty(cell);
        }
    }

    /// Prefetches for moving two objects: `soon`, which has been `later` before, and `later`.
    #[inline]
    pub fn prefetch(&self, later: ObjectId, soon: ObjectId) {
        self.spots.get(later.index as usize).into_iter().for_each(prefetch);
        if let Some(&Spot::Moving(place)) = self.spots.get(soon.index as usize) {
            prefetch(&self.movers[place as usize]);
        }
    }

    /// Moves an object, if it is in the grid.
    #[inline]
    pub fn move_object(&mut self, id: ObjectId, to: Point) {
        let place = match self.spots.get(id.index as usize) {
            None | Some(Spot::Absent) => return,
            Some(&Spot::Moving(place)) => place,
            Some(&Spot::Resting { cell, place }) => {
                let Entry { at, cull, .. } = self.take_resting(cell, place);
                let step = Step::resting(at);
                self.add_mover(Mover { id, cull, step, cell, old_cell: None, still_ticks: 0 })
            }
        };
        let mover = &mut self.movers[place as usize];
        (mover.step.to, mover.still_ticks) = (Some(to), 0);
        let key = self.cells[mover.cell].key;
        let coordinates = self.levels[key.level].coordinates(to);
        if coordinates != key.coordinates {
            let left = std::mem::replace(
                &mut mover.cell,
                self.cells.find_or_add(CellKey { coordinates, ..key }),
            );
            self.cells[mover.cell].movers += 1;
            // Only the cell that it was in at the last sweep matters.
            match mover.old_cell {
                None => mover.old_cell = Some(left),
                Some(_) => self.leave(Some(left)),
            }
        }
    }

    /// Reports each connection and object whose zone may differ from the last sweep's.
    pub fn sweep(&mut self, mut report: impl FnMut(usize, ObjectId)) {
        self.stirred_eyes.sort_unstable();
        self.stirred_eyes.dedup();
        let (cells, left_behind) = (&mut self.cells, &mut self.left_behind);
        let mut terrain = Terrain { cells, left_behind, axes: self.axes, stretch: self.stretch };
        let mut longest_stride: f64 = 0.0;
        for (turn, &index) in self.stirred_eyes.iter().enumerate() {
            if let Some(&[next, later]) = self.stirred_eyes[turn + 1..].first_chunk() {
                prefetch(&self.eyes[later as usize].lookouts[..]);
                self.eyes[next as usize].lookouts.iter().for_each(Lookout::prefetch);
            }
            let Eye { connection, step, lookouts } = &mut self.eyes[index as usize];
            longest_stride = longest_stride.max(step.length());
            lookouts.resize_with(self.levels.len(), Lookout::default);
            for (lookout, level) in lookouts.iter_mut().zip(self.levels.iter().copied().enumerate())
            {
                lookout.follow(index, step, level, &mut terrain, |id| report(*connection, id));
            }
        }

        let mut place = 0;
        while let Some(mover) = self.movers.get_mut(place) {
            let band = Band::new(mover.cull, self.stretch, mover.step.length() + longest_stride);
            for cell in std::iter::once(mover.cell).chain(mover.old_cell) {
                for &eye in &self.cells[cell].eyes {
                    let eye = &self.eyes[eye as usize];
                    let in_band = eye
                        .step
                        .to
                        .zip(mover.step.to)
                        .is_none_or(|(a, b)| band.contains(distance_squared(a, b)));
                    if in_band && eye.step.changes_zone(&mover.step, mover.cull, self.stretch) {
                        report(eye.connection, mover.id);
                    }
                }
            }
            mover.step.from = mover.step.to;
            mover.still_ticks += 1;
            let (old_cell, rests) = (mover.old_cell.take(), mover.still_ticks > RESTLESS_TICKS);
            self.leave(old_cell);
            match rests {
                true => self.settle(place as u32),
                false => place += 1,
            }
        }
        self.movers.shrink_to(self.movers.len() * 4 + 1024);

        for (cell, eye) in self.left_behind.drain(..) {
            self.cells[cell].eyes.retain(|&listed| listed != eye);
            self.cells.drop_if_empty(cell);
        }
        for index in self.stirred_eyes.drain(..) {
            let step = &mut self.eyes[index as usize].step;
            step.from = step.to;
            self.vacant_eyes.extend(step.to.is_none().then_some(index));
        }
    }

    fn settle(&mut self, place: u32) {
        let Mover { id, cull, step, cell: index, .. } = self.take_mover(place);
        let entry = Entry { id, at: step.to.expect("an object in the grid has a place"), cull };
        let cell = &mut self.cells[index];
        self.spots[id.index as usize] =
            Spot::Resting { cell: index, place: cell.resting.len() as u32 };
        cell.resting.push(entry);
        let level = cell.key.level;
        for &eye in &cell.eyes {
            self.eyes[eye as usize].lookouts[level].settle(
                &entry,
                self.levels[level],
                self.stretch,
            );
        }
    }
}
