//! Which connections are to see each life of a pooled object.

use super::{Spreader, holders};
use crate::ObjectId;
use crate::diff::World;
use crate::mask::ones;
use crate::relevancy::{Answer, Decision, Relevancy};
use crate::server::roster::Roster;
use crate::server::seats::SeatId;

impl Spreader {
    /// Notes the connections that will park the copy of a life which has just ended.
    pub fn note_parking(&mut self, life: ObjectId, seat: SeatId, roster: &Roster) {
        self.seats.add_holders(seat, holders(&self.watchers, life, roster));
    }

    /// Has each connection see a life that ends before its first tick, if it is relevant now.
    pub fn witness_brief_life(
        &mut self,
        id: ObjectId,
        world: &World,
        relevancy: &Relevancy,
        roster: &mut Roster,
    ) {
        for connection in roster.iter_mut().filter(|connection| connection.joined) {
            let (index, answer) = (connection.id.index(), Answer::Relevant);
            if relevancy.preview(world, index, id, false).answer == answer {
                let decision =
                    Decision { connection: index, block: id.block(), objects: id.bit(), answer };
                self.carry_out(decision, world, relevancy, connection);
            }
        }
    }

    /// Notes which connections the new lives of a block are relevant to.
    pub(super) fn witness(&self, index: usize, lives: u64, world: &World, roster: &mut Roster) {
        let block = &world.blocks[index];
        let remembered = ones(lives).filter(|&slot| block.details[slot].birth.is_some());
        let remembered = remembered.fold(0, |set, slot| set | 1 << slot);
        for (connection, view) in self.watchers.of(index, lives) {
            let view = &mut roster[connection].views[view];
            if let Some(backlog) = &mut view.backlog {
                backlog.witnessed |= lives & view.wanted;
                backlog.births |= remembered & view.wanted;
            }
        }
    }
}
