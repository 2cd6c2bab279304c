//! A read-only view of one copy's versions, as smoothing needs them.

use super::track::Pace;
use crate::model::motion::{BodyReader, Version};
use crate::model::row::{Flag, Row, RowId};
use crate::model::value::Vocabulary;
use crate::protocol::wire::{Rate, Timing};
use crate::store::Table;

#[derive(Clone, Copy)]
pub(crate) struct Timeline<'a> {
    pub table: &'a Table,
    pub head: RowId,
    pub vocabulary: &'a Vocabulary,
    /// The pace of the copy's type.
    pub shared: &'a Pace,
    pub rate: Rate,
    /// Whether `rate` differs from the one for which the shared pace is set.
    pub has_own_rate: bool,
    /// What this client has written to the copy, while it is the writer.
    pub own: Option<RowId>,
    pub is_frozen: bool,
    /// The newest tick of which an update may be missing.
    pub last_loss: u64,
}

impl<'a> Timeline<'a> {
    pub fn newest(&self) -> Row<'a> {
        self.table.history.row(self.head)
    }

    pub fn read_body(&self) -> Option<BodyReader> {
        self.table.descriptor.read_body
    }

    /// The versions, newest first. They end where the copy began, so none is of an earlier object
    /// in the slot.
    pub fn rows(&self) -> impl Iterator<Item = Row<'a>> + use<'a> {
        let history = &self.table.history;
        std::iter::successors(Some(self.newest()), move |row| {
            let is_kept = row.tick() > history.horizon();
            is_kept.then(|| history.row(row.previous())).filter(|row| row.has(Flag::Alive))
        })
    }

    /// Whether any smoothed property differs between two versions.
    pub fn moves(&self, from: Row<'_>, to: Row<'_>) -> bool {
        let mut groups = self.table.layout.groups.iter().enumerate();
        groups.any(|(number, group)| {
            to.differences(from, group) & self.table.smoothed.group(number) != 0
        })
    }

    /// The tick of a version's values. With `as_written`, it is the earlier time at which a client
    /// wrote them.
    pub fn time(row: Row<'_>, as_written: bool) -> f64 {
        row.tick() as f64 - Timing::of(row).filter(|_| as_written).map_or(0.0, Timing::lag)
    }

    /// The version in force at `tick` and the one after it, or else the oldest alone.
    pub fn around(&self, tick: f64, as_written: bool) -> (Row<'a>, Option<Row<'a>>) {
        let mut later = None;
        for row in self.rows() {
            if Self::time(row, as_written) <= tick {
                return (row, later);
            }
            later = Some(row);
        }
        (later.unwrap_or(self.newest()), None)
    }

    pub fn version(&self, row: Row<'a>) -> Version<'a> {
        Version { row, layout: &self.table.layout, vocabulary: self.vocabulary, is_own: false }
    }

    /// A draft in which this client has put the values that it writes.
    pub fn own_version(&self, row: RowId) -> Version<'a> {
        Version { is_own: true, ..self.version(self.table.history.row(row)) }
    }
}
