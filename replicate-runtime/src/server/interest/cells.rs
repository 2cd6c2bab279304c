//! The sparse cells of the spatial grid.
//!
//! Objects with similar cull distances share a *level*, whose cells are a little wider than those
//! objects reach. So a viewer need only look in the cells around its own, however large or small
//! a distance is.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::space::Axes;
use crate::base::id::ObjectId;
use crate::server::world::Point;

/// Past this, cells merge into the outermost, so that rounding cannot part two neighbours.
const OUTERMOST: f64 = (1_u64 << 40) as f64;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub id: ObjectId,
    pub at: Point,
    pub cull: f32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Level {
    pub size: f64,
}

impl Level {
    /// Sizes go in steps of the root of two, and leave room for the slack.
    pub fn reaching(reach: f64) -> Self {
        let step = ((reach * 1.08).log2() * 2.0).ceil().max(-40.0);
        Self { size: (step / 2.0).exp2() }
    }

    /// How far a viewer can go before it looks at its cells again.
    pub fn slack(self) -> f64 {
        self.size / 16.0
    }

    /// A distance, less more than rounding can have added to it.
    #[inline(always)]
    pub fn safe(self, distance: f64) -> f64 {
        distance - self.size * 1e-6
    }

    #[inline]
    pub fn coordinates(self, point: Point) -> [i64; 3] {
        // Shifted to be positive, so that the cast rounds down.
        point.map(|value| ((value / self.size).clamp(-OUTERMOST, OUTERMOST) + OUTERMOST) as i64)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct CellKey {
    pub level: usize,
    pub coordinates: [i64; 3],
}

impl CellKey {
    /// This cell and its neighbours.
    pub fn around(self, axes: Axes) -> impl Iterator<Item = Self> {
        let [xs, ys, zs] = axes.used().map(|used| -i64::from(used)..i64::from(used) + 1);
        let [x, y, z] = self.coordinates;
        let rows = xs.flat_map(move |dx| ys.clone().map(move |dy| (x + dx, y + dy)));
        rows.flat_map(move |(x, y)| {
            zs.clone().map(move |dz| Self { coordinates: [x, y, z + dz], ..self })
        })
    }

    pub fn touches(self, other: Self) -> bool {
        self.coordinates.iter().zip(other.coordinates).all(|(a, b)| a.abs_diff(b) <= 1)
    }
}

#[derive(Default)]
pub(super) struct Cell {
    pub key: CellKey,
    pub resting: Vec<Entry>,
    /// How many moving objects count as in it.
    pub movers: u32,
    /// The viewers that have it around them.
    pub eyes: SmallVec<[u32; 12]>,
}

#[derive(Default)]
pub(super) struct Cells {
    cells: Vec<Cell>,
    vacant: Vec<u32>,
    by_key: HashMap<CellKey, u32>,
}

impl Cells {
    pub fn find(&self, key: CellKey) -> Option<u32> {
        self.by_key.get(&key).copied()
    }

    pub fn find_or_add(&mut self, key: CellKey) -> u32 {
        *self.by_key.entry(key).or_insert_with(|| {
            let index = self.vacant.pop().unwrap_or_else(|| {
                self.cells.push(Cell::default());
                self.cells.len() as u32 - 1
            });
            self.cells[index as usize].key = key;
            index
        })
    }

    pub fn drop_if_empty(&mut self, index: u32) {
        let cell = &self.cells[index as usize];
        if cell.resting.is_empty() && cell.movers == 0 && cell.eyes.is_empty() {
            self.by_key.remove(&cell.key);
            self.vacant.push(index);
        }
    }
}

impl Index<u32> for Cells {
    type Output = Cell;

    #[inline]
    fn index(&self, index: u32) -> &Cell {
        &self.cells[index as usize]
    }
}

impl IndexMut<u32> for Cells {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut Cell {
        &mut self.cells[index as usize]
    }
}
