//! The blocks that have work for the next tick.

use crate::base::mask::ones;

#[derive(Default)]
pub(super) struct Listed {
    /// A bit for each block.
    groups: Vec<u64>,
    /// So that a world at rest costs nothing, whatever its size.
    is_any: bool,
}

impl Listed {
    pub fn fit(&mut self, blocks: usize) {
        self.groups.resize(blocks.div_ceil(64), 0);
    }

    #[inline]
    pub fn insert(&mut self, block: usize) {
        self.groups[block / 64] |= 1 << (block % 64);
        self.is_any = true;
    }

    /// In order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let groups = self.groups.iter().enumerate();
        groups.flat_map(|(group, &members)| ones(members).map(move |member| group * 64 + member))
    }

    pub fn drain_into(&mut self, blocks: &mut Vec<usize>) {
        if std::mem::take(&mut self.is_any) {
            self.iter().for_each(|block| blocks.push(block));
            self.groups.fill(0);
        }
    }
}
