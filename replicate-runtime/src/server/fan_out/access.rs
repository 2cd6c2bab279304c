//! Has objects sent again when what a connection may see of them changes.

use super::FanOut;
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::server::connection::{Connection, ConnectionTable};
use crate::server::interest::Relevancy;
use crate::server::tracking::Tracked;
use crate::server::world::{Access, Audience, Relation, World};

impl FanOut {
    /// Puts the edits of an object's access in force.
    pub(super) fn apply_access_edit(
        &self,
        id: ObjectId,
        [before, after]: [&Access; 2],
        world: &mut World,
        relevancy: &Relevancy,
        connections: &mut ConnectionTable,
    ) {
        let same_to_others = before.is_same_to_others(after);
        for (index, view) in self.subscriptions.of(id.block(), id.bit()) {
            let connection = &mut connections[index];
            if connection.views[view].interest() & id.bit() == 0 {
                continue;
            }
            let old = connection.views[view].audience(id.slot(), connection.replay_in_force);
            let relation = relevancy.relations(world, index, id.block(), id.bit()).get(id.slot());
            if old.relation.max(relation) != Relation::Stranger || !same_to_others {
                connection.views[view].relations.set(id.bit(), relation);
                let change = [(before, old), (after, Audience { relation, ..old })];
                reconsider(connection.tracked(), view, id.slot(), change, world);
            }
        }
    }
}

/// Puts in force what the game has changed about a connection: its groups, its replay mark and whom
/// it spectates.
pub(super) fn renew_audiences(
    connection: &mut Connection,
    world: &mut World,
    relevancy: &Relevancy,
) {
    connection.drop_report();
    let replay = connection.replay;
    let was_replay = std::mem::replace(&mut connection.replay_in_force, replay);
    for index in connection.views.indices() {
        let view = &mut connection.views[index];
        let (block, objects, old) = (view.block, view.interest(), view.relations);
        let new = relevancy.relations(world, connection.id.index(), block, objects);
        view.relations = new;
        for slot in ones(objects & if was_replay == replay { old.differences(new) } else { !0 }) {
            let access = world.block(block).details(slot).access.clone();
            let change = [(old, was_replay), (new, replay)].map(|(relations, replay)| {
                (&access, Audience { relation: relations.get(slot), replay })
            });
            reconsider(connection.tracked(), index, slot, change, world);
        }
    }
}

/// Has relevancy judge, for a connection that has started or stopped spectating, all that it has
/// and all that the player whom it now watches has.
pub(super) fn switch_watched(
    spectator: usize,
    world: &World,
    relevancy: &mut Relevancy,
    connections: &ConnectionTable,
) {
    let watched = relevancy.watched_by(spectator).map(|it| it.index());
    for holder in watched.into_iter().chain([spectator]) {
        let views = &connections[holder].views;
        for view in views.indices().into_iter().map(|index| &views[index]) {
            relevancy.reconsider_block(world, spectator, view.block, view.interest());
        }
    }
}

/// Has a view send an object again, if what it may see of it or its role is not as it was.
fn reconsider(
    mut tracked: Tracked<'_>,
    index: u32,
    slot: usize,
    change: [(&Access, Audience); 2],
    world: &mut World,
) {
    if world.note_access_change(tracked.views[index].block, slot, change) {
        tracked.track(index, 1 << slot).access_changed(world.tick(), 1 << slot);
    }
}
