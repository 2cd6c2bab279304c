//! Which connections are to see each life of a pooled object.

use super::FanOut;
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::server::connection::ConnectionTable;
use crate::server::interest::{Answer, Decision, Relevancy};
use crate::server::world::{Relation, World};

impl FanOut {
    /// Has each connection see a life that ends before its first tick, if it is relevant now.
    pub fn show_brief_life(
        &mut self,
        id: ObjectId,
        world: &World,
        relevancy: &Relevancy,
        connections: &mut ConnectionTable,
    ) {
        for connection in connections.iter_mut().filter(|connection| connection.joined) {
            let index = connection.id.index();
            if relevancy.preview(world, index, id, false).answer == Answer::Relevant {
                let decision = Decision::relevant(index, id.block(), id.bit());
                self.carry_out(decision, world, relevancy, connection);
            }
        }
    }

    /// Notes which connections the `spawned` lives of a block are relevant to.
    pub(super) fn note_new_lives(
        &self,
        index: usize,
        spawned: u64,
        world: &mut World,
        connections: &mut ConnectionTable,
    ) {
        let lives = spawned & world.block(index).lives;
        for (connection, view) in self.subscriptions.of(index, lives) {
            let replay = connections[connection].replay_in_force;
            let view = &mut connections[connection].views[view];
            let Some(backlog) = &mut view.backlog else {
                continue;
            };
            backlog.owed_starts |= lives & view.wanted;
            let usual = if replay { 0 } else { view.relations.with(Relation::Stranger) };
            for slot in ones(lives & view.wanted & !usual) {
                world.note_spawn_audience(index, slot, connection, view.audience(slot, replay));
            }
        }
    }
}
