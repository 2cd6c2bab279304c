//! When each property of an object was last written, and which row the object had in each recent
//! tick. With these, an update takes the same time however old its baselines are.

use crate::base::id::BLOCK_SIZE;
use crate::base::mask::{PropertySet, ones};
use crate::base::prefetch::Address;
use crate::model::layout::{Group, Layout};
use crate::model::row::{Row, RowId};
use crate::store::History;

/// How many ticks before its shadow's an object's row is found without following its chain.
const RECENT_TICKS: u64 = 32;

/// The rows that were in force in the ticks before a shadow's, each at its tick modulo the length.
type Ring = [RowId; RECENT_TICKS as usize];

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The index of the object's ring and stamps. Objects that have never changed share record 0,
    /// which stays blank.
    record: u32,
    /// The latest of its stamps of writes.
    latest: u64,
}

/// The recent past of each object of a type.
///
/// An object's *stamps* are the last tick at which each property was written, and then the last
/// tick at which each conditional property became visible to some connection. Both start at 0.
///
/// A shadow lists the properties that were written in its own tick (see [`Row::written`]), and
/// those are stamped here only once they stop changing. So an object that keeps moving never
/// touches its stamps.
pub(crate) struct Stamps {
    properties: usize,
    /// The number of stamps in a record.
    stride: usize,
    /// By place.
    entries: Vec<Entry>,
    /// By record.
    rings: Vec<Ring>,
    stamps: Vec<u64>,
    /// Blank records that no object has.
    free: Vec<u32>,
}

impl Stamps {
    pub(super) fn new(layout: &Layout) -> Self {
        let properties = layout.properties.len();
        let stride = properties + layout.conditional.len();
        let (rings, stamps) = (vec![[RowId::DEFAULTS; _]], vec![0; stride]);
        Self { properties, stride, entries: Vec::new(), rings, stamps, free: Vec::new() }
    }

    pub(super) fn add_block(&mut self) {
        self.entries.resize(self.entries.len() + BLOCK_SIZE, Entry::default());
    }

    pub(super) fn clear(&mut self, place: usize) {
        if let record @ 1.. = std::mem::take(&mut self.entries[place]).record {
            self.rings[record as usize].fill(RowId::DEFAULTS);
            self.stamps[record as usize * self.stride..][..self.stride].fill(0);
            self.free.push(record);
        }
    }

    fn stamps(&self, place: usize) -> &[u64] {
        &self.stamps[self.entries[place].record as usize * self.stride..][..self.stride]
    }

    pub fn written_at(&self, place: usize, shadow: Row<'_>, property: usize) -> u64 {
        match shadow.written().unbounded_shr(property as u32) & 1 {
            0 => self.stamps(place)[property],
            _ => shadow.tick(),
        }
    }

    pub fn permitted_at(&self, place: usize, conditional: usize) -> u64 {
        self.stamps(place)[self.properties + conditional]
    }

    /// The properties of a group that have been written after `tick`.
    #[inline(always)]
    pub fn written_since(&self, place: usize, shadow: Row<'_>, group: &Group, tick: u64) -> u64 {
        let is_in_shadow = group.properties.start == 0 && shadow.tick() > tick;
        let mut written = if is_in_shadow { shadow.written() } else { 0 };
        if self.entries[place].latest > tick {
            let stamps = self.stamps(place)[group.properties.clone()].iter().rev();
            written |= stamps.fold(0, |set, &stamp| set << 1 | u64::from(stamp > tick));
        }
        written
    }

    /// An object's rows at two ticks, of which the second is not later, and not before the
    /// history's horizon. `shadow` is its newest row, with that row's tick.
    #[inline(always)]
    pub fn rows_at(
        &self,
        place: usize,
        history: &History,
        (shadow, newest): (RowId, u64),
        ticks: [u64; 2],
    ) -> [RowId; 2] {
        let ring = &self.rings[self.entries[place].record as usize];
        let recent =
            |tick| if tick < newest { ring[(tick % RECENT_TICKS) as usize] } else { shadow };
        if ticks[1] + RECENT_TICKS >= newest {
            return [recent(ticks[0]), recent(ticks[1])];
        }
        let at = |from, tick| history.at(from, tick).expect("the history has the tick");
        let first = at(recent(ticks[0].max(newest - RECENT_TICKS)), ticks[0]);
        let is_recent = ticks[0] + RECENT_TICKS >= newest;
        [first, at(if is_recent { recent(newest - RECENT_TICKS) } else { first }, ticks[1])]
    }

    #[inline]
    pub fn prefetch_entry(&self, place: usize) {
        Address::of(&self.entries[place]).prefetch();
    }

    #[inline]
    pub fn prefetch_recent(&self, place: usize, tick: u64) {
        let ring = &self.rings[self.entries[place].record as usize];
        Address::of(&ring[(tick % RECENT_TICKS) as usize]).prefetch();
    }

    /// An object's row at `tick` if that is shortly before its shadow's, and otherwise any row.
    #[inline]
    pub fn recent_row(&self, place: usize, tick: u64) -> RowId {
        self.rings[self.entries[place].record as usize][(tick % RECENT_TICKS) as usize]
    }

    /// An object's own record, to be written.
    #[inline]
    fn record(&mut self, place: usize) -> usize {
        if self.entries[place].record == 0 {
            self.entries[place].record = self.blank_record();
        }
        self.entries[place].record as usize
    }

    #[cold]
    fn blank_record(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.rings.extend_from_within(..1);
            self.stamps.extend_from_within(..self.stride);
            self.rings.len() as u32 - 1
        })
    }

    /// Records that a shadow of `tick`, in which `changed` were written, has replaced `old`.
    #[inline]
    pub(super) fn note(
        &mut self,
        place: usize,
        (old_id, old): (RowId, Row<'_>),
        changed: &PropertySet,
        tick: u64,
    ) {
        let record = self.record(place);
        let ring = &mut self.rings[record];
        for past in old.tick().max(tick.saturating_sub(RECENT_TICKS))..tick {
            ring[(past % RECENT_TICKS) as usize] = old_id;
        }
        let mut stamp = |property: usize, tick: u64| {
            self.stamps[record * self.stride + property] = tick;
            self.entries[place].latest = tick;
        };
        ones(old.written() & !changed.group(0)).for_each(|property| stamp(property, old.tick()));
        if self.properties > Row::WRITTEN_BITS {
            let unlisted = changed.iter().filter(|&property| property >= Row::WRITTEN_BITS);
            unlisted.for_each(|property| stamp(property, tick));
        }
    }

    pub(super) fn set_permitted(&mut self, place: usize, conditional: usize, tick: u64) {
        let record = self.record(place);
        self.stamps[record * self.stride + self.properties + conditional] = tick;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::tests::{Counter, remove, spawn, world};

    #[test]
    fn the_row_and_the_writes_of_every_kept_tick_are_found_at_any_pace_and_in_a_reused_slot() {
        const KEPT: u64 = 100;
        let (mut world, mut random) = (world(), fastrand::Rng::with_seed(1));
        for mean_gap in [1, 3, 40, 1] {
            let (id, mut values) = (spawn(&mut world), Vec::new());
            for _ in 0..300 {
                world.get_mut::<Counter>(id).unwrap().value +=
                    u32::from(random.u8(..mean_gap) == 0);
                world.advance(Duration::ZERO, KEPT);
                let now = world.get::<Counter>(id).unwrap().value;
                values.push((world.tick(), now));

                let (storage, place) = (world.storage(0), world.block(0).place(id.slot()));
                let (stamps, table) = (storage.stamps(), storage.table());
                let head = world.block(0).shadow(id.slot());
                let shadow = table.history.row(head);
                let kept = &values[values.len().saturating_sub(KEPT as usize + 1)..];
                for (age, &(tick, then)) in kept.iter().enumerate() {
                    let (older, before) = kept[random.usize(..=age)];
                    let rows =
                        stamps.rows_at(place, &table.history, (head, shadow.tick()), [tick, older]);
                    assert_eq!(rows.map(|row| table.history.values(row)[0]), [then, before]);
                    let written =
                        stamps.written_since(place, shadow, &table.layout.groups[0], tick);
                    assert_eq!(written, u64::from(then != now));
                }
            }
            remove(&mut world, id);
        }
        assert_eq!(world.storage(0).stamps().rings.len(), 2);
    }
}
