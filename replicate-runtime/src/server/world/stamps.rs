//! When each property of each object was last written.

use crate::base::id::BLOCK_SIZE;
use crate::base::mask::{below, ones};
use crate::model::layout::Layout;
use crate::model::row::Row;

/// For each object of a type, the last tick at which each property was written, then the last
/// at which each conditional one became permitted to someone. Both are 0 until that happens.
///
/// The shadow says what was written with it, and those properties are stamped only once they stop
/// changing. So an object that keeps moving does not touch its stamps.
pub(crate) struct Stamps {
    properties: usize,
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

    /// Notes that the shadow `old` gives way to one of `tick`, in which the properties `first`
    /// of the first group have changed, and those that `later` lists.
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

    pub fn set_permitted(&mut self, place: usize, conditional: usize, tick: u64) {
        self.ticks[place * self.stride + self.properties + conditional] = tick;
    }
}
