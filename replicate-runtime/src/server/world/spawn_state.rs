//! The state with which a life of a pooled object began, for connections that get the life late.

use super::access::Access;
use super::audience::Audience;
use super::block::Block;
use crate::model::array::Items;
use crate::model::row::RowId;
use crate::store::Table;

/// The most spawn states that wait to be reused.
const MAX_SPARE: usize = 4096;

/// All that is needed to encode a life's spawn as it was in the life's first tick. The subobjects
/// that the life began with each have one too.
pub(crate) struct SpawnState {
    pub row: RowId,
    pub arrays: Vec<Items>,
    pub access: Access,
    /// The connections that were a replay or no stranger in that tick, by ascending index.
    pub(super) audiences: Vec<(usize, Audience)>,
}

impl SpawnState {
    /// The audience that a connection was in during the life's first tick.
    pub fn audience_of(&self, connection: usize) -> Audience {
        let noted = self.audiences.binary_search_by_key(&connection, |&(each, _)| each);
        noted.map(|place| self.audiences[place].1).unwrap_or_default()
    }

    /// Shows the words of every array item.
    pub(super) fn visit_items(&self, show: &mut dyn FnMut(&[u32])) {
        self.arrays.iter().flat_map(Items::iter).for_each(|(_, words)| show(words));
    }
}

/// Reuses the spawn states of ended lives, so that a warm object pool does not allocate.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "the boxes are what is reused")]
pub(super) struct SpawnStatePool(Vec<Box<SpawnState>>);

impl SpawnStatePool {
    /// Copies an object's shadow, which is of `tick`, with its arrays and its access.
    pub fn capture(
        &mut self,
        block: &Block,
        slot: usize,
        table: &mut Table,
        tick: u64,
    ) -> Box<SpawnState> {
        let row = table.history.draft(block.shadow(slot), tick);
        let mut state = self.0.pop().unwrap_or_else(|| {
            let (arrays, audiences) = Default::default();
            Box::new(SpawnState { row, arrays, access: Access::NONE, audiences })
        });
        (state.row, state.access) = (row, block.details(slot).access.clone());
        let items = |number| table.mirrors.get(block.place(slot), number).items.clone();
        state.arrays.extend((0..table.layout.arrays.len()).map(items));
        state
    }

    pub fn recycle(&mut self, mut state: Box<SpawnState>, table: &mut Table) {
        table.history.discard(state.row);
        state.arrays.clear();
        state.audiences.clear();
        if self.0.len() < MAX_SPARE {
            self.0.push(state);
        }
    }
}
