//! Recorded motion, in memory.

use crate::columns::Kind;

/// It has an update, is sorted by tick, and despawns only ids that are live.
#[derive(Debug, PartialEq)]
pub struct Trace {
    pub kind: Kind,
    pub rows: Vec<Row>,
}

#[derive(Debug, PartialEq)]
pub struct Row {
    pub tick: u64,
    pub id: u64,
    /// In the order of the kind's columns, or `None` for a despawn.
    pub values: Option<Vec<f64>>,
}

impl Trace {
    pub fn updates(&self) -> usize {
        self.rows.iter().filter(|row| row.values.is_some()).count()
    }

    /// Every tick from the first row's to the last's, with its rows, which may be none.
    pub fn ticks(&self) -> impl Iterator<Item = (u64, &[Row])> {
        let mut rest = &self.rows[..];
        (rest[0].tick..=rest[rest.len() - 1].tick).map(move |tick| {
            let (rows, later) = rest.split_at(rest.partition_point(|row| row.tick == tick));
            rest = later;
            (tick, rows)
        })
    }
}
