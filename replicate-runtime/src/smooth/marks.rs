//! What the server tells a client about an object's motion, apart from its values.

use crate::state::{Flag, History, Row, RowId};

/// Sent in each update without a base, and only for a type that is smoothed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Marks(pub u8);

impl Marks {
    /// Whether the object replicates physics, then a count of its teleports that wraps.
    pub const BITS: u32 = 4;

    pub fn new(physics: bool, teleports: u8) -> Self {
        Self((teleports << 1 | u8::from(physics)) & ((1 << Self::BITS) - 1))
    }

    pub fn of(row: Row<'_>) -> Self {
        Self((0..Self::BITS).map(|bit| u8::from(row.has(Flag::Mark(bit))) << bit).sum())
    }

    pub fn store(self, history: &mut History, row: RowId) {
        for bit in 0..Self::BITS {
            history.set_flag(row, Flag::Mark(bit), self.0 >> bit & 1 == 1);
        }
    }

    pub fn physics(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn teleports(self) -> u8 {
        self.0 >> 1
    }
}
