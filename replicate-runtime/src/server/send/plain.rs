//! The commonest update: a delta that carries only plain numbers.
//!
//! Each row says what was written with it, which spares this most comparisons and all stamps.

use super::encode::{EncodeKey, Start};
use crate::model::layout::{Group, Layout};
use crate::model::row::Row;
use crate::protocol::wire::{BitWriter, Lead, write_plain_delta};
use crate::server::world::{Audience, Block, World};
use crate::store::ShortRows;

/// Writes the deltas of one type for one encode key, where they are plain.
pub(super) struct PlainDeltas<'a> {
    rows: ShortRows<'a>,
    layout: &'a Layout,
    group: &'a Group,
    baseline: u64,
    older: u64,
    lead: Lead,
    audience: Audience,
}

/// The version in force at `tick`, what has been written since, and whether that was at once.
#[inline(always)]
fn step_back<'a>(rows: ShortRows<'a>, mut row: Row<'a>, tick: u64) -> (Row<'a>, u64, bool) {
    let (mut written, mut steps) = (0, 0);
    while row.tick() > tick {
        (written, steps) = (written | row.written(), steps + 1);
        row = rows.get(row.previous());
    }
    (row, written, steps <= 1)
}

impl<'a> PlainDeltas<'a> {
    #[inline(always)]
    pub fn new(
        EncodeKey { start, audience }: EncodeKey,
        world: &'a World,
        object_type: usize,
    ) -> Option<Self> {
        let Start::Baselines { baseline, older } = start else {
            return None;
        };
        let table = world.table(object_type);
        let (rows, layout) = (table.history.short_rows()?, &*table.layout);
        let group = layout.groups.first().filter(|_| layout.is_small)?;
        let lead = Lead::new(world.tick() - baseline, baseline - older);
        Some(Self { rows, layout, group, baseline, older, lead, audience })
    }

    #[inline(always)]
    fn steps(&self, [new, baseline, older]: [Row<'_>; 3]) -> (u64, u64) {
        let step =
            |to: Row<'_>, from: Row<'_>| self.layout.differing_rows([to.values(), from.values()]);
        match (step(new, baseline), step(baseline, older)) {
            (changed, moving) if (changed | moving) & self.group.out_of_line == 0 => {
                (changed, moving)
            }
            _ => new.steps(baseline, older, self.group),
        }
    }

    /// Returns `None`, having written nothing, if the object's delta is not plain.
    #[inline(always)]
    pub fn write(&self, block: &Block, slot: usize, out: &mut BitWriter) -> Option<()> {
        let (rows, group) = (self.rows, self.group);
        let new = rows.get(block.shadow(slot));
        let (baseline, written, is_next) = step_back(rows, new, self.baseline);
        let (older, written_before, follows) = step_back(rows, baseline, self.older);
        let (changed, moving) = match is_next && follows {
            true => (written, written_before),
            false => self.steps([new, baseline, older]),
        };
        // A run can have objects that are newer than its baselines, whose updates nobody takes.
        debug_assert!(older.tick() == 0 || (changed, moving) == new.steps(baseline, older, group));
        let is_withheld =
            |index| !block.details(slot).access.permits(self.layout, index, self.audience);
        let visible = !group.select(group.conditional & (written | moving), is_withheld);
        let (listed, carried) = (visible & changed & !moving, visible & (changed | moving));
        if carried & group.composite | visible & written & !changed != 0 {
            return None;
        }
        let rows = [new.values(), baseline.values(), older.values()];
        write_plain_delta(&self.layout.properties, rows, (listed, carried), self.lead, out)
    }
}
