//! The versions of one copy.

use super::parts::BodyReader;
use super::sampling::Version;
use crate::schema::Layout;
use crate::state::{Flag, History, Row, RowId};
use crate::value::Vocabulary;

#[derive(Clone, Copy)]
pub(crate) struct Timeline<'a> {
    pub history: &'a History,
    pub head: RowId,
    pub layout: &'a Layout,
    pub vocabulary: &'a Vocabulary,
    pub read_body: Option<BodyReader>,
    pub update_hz: Option<f32>,
    /// The tick at which the copy froze, or 0.
    pub frozen_at: u64,
    /// No update of a later tick is known to be missing.
    pub last_loss: u64,
}

impl<'a> Timeline<'a> {
    pub fn newest(&self) -> Row<'a> {
        self.history.row(self.head)
    }

    /// Newest first. They end where the copy began, so none is of an earlier life in its slot.
    pub fn rows(&self) -> impl Iterator<Item = Row<'a>> + use<'a> {
        let history = self.history;
        std::iter::successors(Some(self.newest()), move |row| {
            let is_kept = row.tick() > history.horizon();
            is_kept.then(|| history.row(row.previous())).filter(|row| row.has(Flag::Alive))
        })
    }

    /// The version in force at `tick` and the one after it, or else the oldest alone.
    pub fn around(&self, tick: f64) -> (Row<'a>, Option<Row<'a>>) {
        let mut later = None;
        for row in self.rows() {
            if row.tick() as f64 <= tick {
                return (row, later);
            }
            later = Some(row);
        }
        (later.unwrap_or(self.newest()), None)
    }

    pub fn version(&self, row: Row<'a>) -> Version<'a> {
        Version { row, layout: self.layout, vocabulary: self.vocabulary }
    }
}
