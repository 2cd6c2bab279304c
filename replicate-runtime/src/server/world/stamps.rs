//! When each property of each object was last written.

use crate::base::id::BLOCK_SIZE;
use crate::base::mask::{below, ones};
use crate::model::layout::Layout;
use crate::model::row::Row;

/// For each object of a type: the last tick at which each property was written, and then the last
/// tick at which each conditional property became visible to some connection. Both start at 0.
///
/// A shadow lists the properties that were written in its own tick (see [`Row::written`]), and
/// those are stamped here only once they stop changing. So an object that keeps moving never
/// touches its stamps.
pub(crate) struct Stamps {
    properties: usize,
    /// The number of ticks that each object has.
    stride: usize,
    ticks: Vec<u64>,
}

impl Stamps {
    pub(super) fn new(layout: &Layout) -> Self {
        let properties = layout.properties.len();
        Self { properties, stride: properties + layout.conditional.len(), ticks: Vec::new() }
    }

    pub(super) fn add_block(&mut self) {
        self.ticks.resize(self.ticks.len() + BLOCK_SIZE * self.stride, 0);
    }

    pub(super) fn clear(&mut self, place: usize) {
        self.ticks[place * self.stride..][..self.stride].fill(0);
    }

    #[inline]
    pub fn written_at(&self, place: usize, shadow: Row<'_>, property: usize) -> u64 {
        match shadow.written().unbounded_shr(property as u32) & 1 {
            0 => self.ticks[place * self.stride + property],
            _ => shadow.tick(),
        }
    }

    #[inline]
    pub fn permitted_at(&self, place: usize, conditional: usize) -> u64 {
        self.ticks[place * self.stride + self.properties + conditional]
    }

    /// Records that a shadow of `tick` has replaced `old`. `first` is the changed properties among
    /// the first 64, and `later` lists the other changed properties.
    #[inline(always)]
    pub(super) fn note(
        &mut self,
        place: usize,
        old: Row<'_>,
        (first, later): (u64, impl Iterator<Item = usize>),
        tick: u64,
    ) {
        let mut stamp = |property, tick| self.ticks[place * self.stride + property] = tick;
        ones(old.written() & !first).for_each(|property| stamp(property, old.tick()));
        ones(first & !below(Row::WRITTEN_BITS as u32)).for_each(|property| stamp(property, tick));
        later.for_each(|property| stamp(property, tick));
    }

    pub(super) fn set_permitted(&mut self, place: usize, conditional: usize, tick: u64) {
        self.ticks[place * self.stride + self.properties + conditional] = tick;
    }
}
