//! The cells of the spatial grid. Only a cell that holds something exists.
//!
//! Objects with similar cull distances share a *level*, whose cells are a little wider than those
//! distances. So on each level a viewer need only look in its own cell and the adjacent ones,
//! however large or small the cull distances are.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use slab::Slab;
use smallvec::SmallVec;

use crate::base::id::ObjectId;
use crate::server::interest::space::Axes;
use crate::server::world::Point;

/// Cell coordinates are clamped to this. Farther out, rounding could put two close points into
/// cells that are not adjacent.
const MAX_COORDINATE: f64 = (1_u64 << 40) as f64;

/// An object that is not moving.
#[derive(Clone, Copy)]
pub(super) struct Resting {
    pub id: ObjectId,
    pub at: Point,
    pub cull: f32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Level {
    pub cell_size: f64,
}

impl Level {
    /// The level for objects that stay relevant up to the distance `reach`. Cell sizes are powers
    /// of the square root of two, and leave room for the [`slack`](Self::slack).
    pub fn reaching(reach: f64) -> Self {
        let power = ((reach * 1.08).log2() * 2.0).ceil().max(-40.0);
        Self { cell_size: (power / 2.0).exp2() }
    }

    /// How far a viewer can move before it must rebuild its boundary cache from the cells.
    pub fn slack(self) -> f64 {
        self.cell_size / 16.0
    }

    /// Shortens a computed distance by more than its rounding error.
    #[inline(always)]
    pub fn underestimate(self, distance: f64) -> f64 {
        distance - self.cell_size * 1e-6
    }

    pub fn coordinates(self, point: Point) -> [i64; 3] {
        let clamped = |value: f64| (value / self.cell_size).clamp(-MAX_COORDINATE, MAX_COORDINATE);
        // Shifted to be positive, so that the cast rounds down.
        point.map(|value| (clamped(value) + MAX_COORDINATE) as i64)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct CellKey {
    /// An index into the grid's levels.
    pub level: usize,
    pub coordinates: [i64; 3],
}

impl CellKey {
    /// This cell and the adjacent ones.
    pub fn neighbourhood(self, axes: Axes) -> impl Iterator<Item = Self> {
        let [xs, ys, zs] = axes.used().map(|used| -i64::from(used)..i64::from(used) + 1);
        let [x, y, z] = self.coordinates;
        let rows = xs.flat_map(move |dx| ys.clone().map(move |dy| (x + dx, y + dy)));
        rows.flat_map(move |(x, y)| {
            zs.clone().map(move |dz| Self { coordinates: [x, y, z + dz], ..self })
        })
    }

    /// Whether `other` is in this cell's neighbourhood.
    pub fn touches(self, other: Self) -> bool {
        debug_assert_eq!(self.level, other.level);
        self.coordinates.iter().zip(other.coordinates).all(|(a, b)| a.abs_diff(b) <= 1)
    }
}

#[derive(Default)]
pub(super) struct Cell {
    pub key: CellKey,
    pub resting: Vec<Resting>,
    /// The viewers whose neighbourhood includes this cell.
    pub viewers: SmallVec<[u32; 12]>,
    /// How many moving objects refer to this cell.
    pub movers: u32,
}

/// A cell's index stays valid for as long as the cell holds an object or a viewer.
#[derive(Default)]
pub(super) struct Cells {
    cells: Slab<Cell>,
    by_key: HashMap<CellKey, u32>,
    /// Dropped cells. A new cell reuses their buffers, so that a spawn seldom allocates.
    spare: Vec<Cell>,
}

impl Cells {
    pub fn find(&self, key: CellKey) -> Option<u32> {
        self.by_key.get(&key).copied()
    }

    /// The caller must put an object or a viewer into the cell, or the cell is never dropped.
    pub fn find_or_add(&mut self, key: CellKey) -> u32 {
        *self.by_key.entry(key).or_insert_with(|| {
            self.cells.insert(Cell { key, ..self.spare.pop().unwrap_or_default() }) as u32
        })
    }

    pub fn drop_if_empty(&mut self, index: u32) {
        let cell = &self.cells[index as usize];
        if cell.resting.is_empty() && cell.movers == 0 && cell.viewers.is_empty() {
            self.by_key.remove(&cell.key);
            self.spare.push(self.cells.remove(index as usize));
        }
        debug_assert_eq!(self.cells.len(), self.by_key.len());
    }

    pub fn add_viewer(&mut self, cell: u32, viewer: u32) {
        debug_assert!(!self[cell].viewers.contains(&viewer), "a cell lists a viewer once");
        self[cell].viewers.push(viewer);
    }

    pub fn remove_viewer(&mut self, cell: u32, viewer: u32) {
        debug_assert!(self[cell].viewers.contains(&viewer));
        self[cell].viewers.retain(|listed| *listed != viewer);
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }
}

impl Index<u32> for Cells {
    type Output = Cell;

    fn index(&self, index: u32) -> &Cell {
        &self.cells[index as usize]
    }
}

impl IndexMut<u32> for Cells {
    fn index_mut(&mut self, index: u32) -> &mut Cell {
        &mut self.cells[index as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_wider_than_the_reach_and_the_slack_together() {
        for reach in (-100..400).map(|power| 1.1_f64.powi(power)) {
            let level = Level::reaching(reach);
            assert!(level.cell_size * 0.999 > reach + level.slack(), "{reach}");
            assert!(level.cell_size < reach * 1.6, "{reach}");
        }
    }

    #[test]
    fn close_points_are_in_touching_cells_even_at_the_ends_of_the_world() {
        let level = Level::reaching(10.0);
        let key = |x| CellKey { level: 0, coordinates: level.coordinates([x, 0.0, 0.0]) };
        for x in [-5.0, 0.0, 1e9, -1e17, 1e300] {
            assert!(key(x).touches(key(x + 10.0)), "{x}");
        }
        assert!(key(-0.1) != key(0.1));
        assert!(!key(0.0).touches(key(40.0)));
    }

    #[test]
    fn a_neighbourhood_spreads_only_along_the_axes_in_use() {
        let centre = CellKey::default();
        assert_eq!(centre.neighbourhood(Axes::Xyz).count(), 27);
        let flat = Vec::from_iter(centre.neighbourhood(Axes::Xz));
        assert!(flat.len() == 9 && flat.iter().all(|key| key.coordinates[1] == 0));
    }
}
