//! Finds a moving copy's version of a given tick in one step.
//!
//! A delta's baseline is about a round trip old. To reach it along the copy's chain of versions
//! would read a row for each tick since, and on a distant client that costs more than the delta.

use std::num::NonZeroU32;

use crate::model::row::RowId;

/// For how many ticks a shortcut lasts.
const TICKS: usize = 64;
const BLANK: (u64, RowId) = (u64::MAX, RowId::DEFAULTS);

/// A copy's position in each tick's list. Only a copy whose baselines lag behind it has one.
#[derive(Clone, Copy)]
pub(super) struct Lane(NonZeroU32);

impl Lane {
    #[inline]
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

pub(super) struct Shortcuts {
    /// By tick, and then by lane: a version and its tick. The copies that move together are
    /// neighbours here, so a packet reads few cache lines.
    versions: [Vec<(u64, RowId)>; TICKS],
    free: Vec<Lane>,
}

impl Default for Shortcuts {
    fn default() -> Self {
        Self { versions: [const { Vec::new() }; TICKS], free: Vec::new() }
    }
}

impl Shortcuts {
    pub fn remove_lane(&mut self, lane: Lane) {
        self.versions.iter_mut().for_each(|versions| versions[lane.index()] = BLANK);
        self.free.push(lane);
    }

    pub fn add_lane(&mut self) -> Lane {
        if let Some(lane) = self.free.pop() {
            return lane;
        }
        self.versions.iter_mut().for_each(|versions| versions.push(BLANK));
        Lane(NonZeroU32::new(self.versions[0].len() as u32).expect("a slot has at most one lane"))
    }

    #[inline]
    pub fn note(&mut self, lane: Lane, tick: u64, row: RowId) {
        self.versions[tick as usize % TICKS][lane.index()] = (tick, row);
    }

    /// The version of exactly this tick, if one was noted. It has expired if the tick is before
    /// the history's horizon.
    #[inline]
    pub fn get(&self, lane: Lane, tick: u64) -> Option<RowId> {
        let (noted, row) = self.versions[tick as usize % TICKS][lane.index()];
        (noted == tick).then_some(row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortcut_serves_only_its_own_lane_and_tick() {
        let mut shortcuts = Shortcuts::default();
        let lanes = [(); 2].map(|()| shortcuts.add_lane());
        shortcuts.note(lanes[1], 5, RowId(7));
        assert_eq!(shortcuts.get(lanes[1], 5), Some(RowId(7)));
        assert_eq!(shortcuts.get(lanes[0], 5), None);
        assert_eq!(shortcuts.get(lanes[1], 5 + TICKS as u64), None);

        shortcuts.remove_lane(lanes[1]);
        let reused = shortcuts.add_lane();
        assert_eq!((reused.index(), shortcuts.get(reused, 5)), (1, None));
    }
}
