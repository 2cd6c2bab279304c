//! Which objects wait for their turn under an update rate.

use std::time::Duration;

use super::block::Block;
use super::world::World;
use crate::base::id::ObjectId;
use crate::base::mask::{assign, ones};
use crate::base::update_rate::UpdateRate;

impl Block {
    /// Those of `objects` that have no turn in `tick`. `times` are the last tick's and its own.
    #[inline]
    pub(super) fn waiting(&self, objects: u64, tick: u64, times: [Duration; 2]) -> u64 {
        let paced = ones(objects & self.paced & self.published & !self.forced);
        let waits = |&slot: &usize| {
            self.details[slot].pace.as_ref().is_some_and(|pace| !pace.is_due(tick, times))
        };
        paced.filter(waits).fold(0, |waiting, slot| waiting | 1 << slot)
    }
}

impl World {
    /// Changes the pace of a live object and its subobjects. Their turns start afresh if that
    /// makes a difference.
    pub fn edit_update_rate(&mut self, root: ObjectId, edit: impl FnOnce(&mut UpdateRate)) {
        let stored = &self.blocks[root.block()].details[root.slot()].pace;
        let before = stored.unwrap_or_default();
        let mut pace = before;
        edit(&mut pace);
        if pace == before {
            return;
        }
        let is_paced = pace.update_hz.is_some() || pace.cadence.is_some();
        let is_forced = self.blocks[root.block()].forced & root.bit() != 0;
        for id in self.with_descendants(root) {
            if is_forced {
                self.list(id.block()).forced |= id.bit();
            }
            let block = &mut self.blocks[id.block()];
            block.details[id.slot()].pace = is_paced.then_some(pace.starting_at(self.now));
            assign(&mut block.paced, id.bit(), is_paced);
            self.note_rate(id);
        }
    }

    /// Lets the changes of a live object and its subobjects go out in the next tick, whatever
    /// their pace.
    pub fn skip_wait(&mut self, root: ObjectId) {
        let block = self.list(root.block());
        if (block.forced | !block.paced) & root.bit() != 0 {
            // `edit_update_rate` passes it on, if the family is given a pace later in this tick.
            block.forced |= root.bit();
            return;
        }
        for id in self.with_descendants(root) {
            self.list(id.block()).forced |= id.bit();
        }
    }

    /// Whether a live object has been written, and waits for its turn.
    pub fn awaits_turn(&self, id: ObjectId) -> bool {
        let block = &self.blocks[id.block()];
        block.due() & block.paced & block.published & id.bit() != 0
    }

    pub fn is_paused(&self, id: ObjectId) -> bool {
        self.blocks[id.block()].paused & id.bit() != 0
    }

    /// Whether a live object may have been written since the copy that the game last asked for.
    pub fn awaits_copy(&self, id: ObjectId) -> bool {
        let block = &self.blocks[id.block()];
        block.manual & block.touched & !block.copy_requested & id.bit() != 0
    }
}
