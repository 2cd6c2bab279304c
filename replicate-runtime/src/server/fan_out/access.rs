//! Has objects sent again when what a connection may see of them changes.

use super::FanOut;
use crate::base::id::ObjectId;
use crate::base::mask::{assign, ones};
use crate::server::connection::{Connection, ConnectionTable};
use crate::server::tracking::{Tracked, View};
use crate::server::world::{Access, Audience, World};

impl FanOut {
    pub(super) fn apply_access_edit(
        &self,
        id: ObjectId,
        [before, after]: [&Access; 2],
        world: &mut World,
        connections: &mut ConnectionTable,
    ) {
        let same_to_others = before.is_same_to_others(after);
        for (connection, view) in self.subscriptions.of(id.block(), id.bit()) {
            let connection = &mut connections[connection];
            let (replay, viewer) = (connection.replay_in_force, Some(connection.id));
            let audience = |access: &Access| Audience { owner: access.owner == viewer, replay };
            let (old, new) = (audience(before), audience(after));
            if old.owner || new.owner || !same_to_others {
                assign(&mut connection.views[view].owned, id.bit(), new.owner);
                let change = [(before, old), (after, new)];
                reconsider(connection.tracked(), view, id.slot(), change, world);
            }
        }
    }
}

/// Puts the game's new replay mark in force.
pub(super) fn switch_replay(connection: &mut Connection, world: &mut World) {
    let replay = connection.replay;
    connection.replay_in_force = replay;
    for index in connection.views.indices() {
        let View { block, owned, .. } = connection.views[index];
        for slot in ones(connection.views[index].interest()) {
            let access = world.block(block).details(slot).access.clone();
            let audience = |replay| Audience { owner: owned >> slot & 1 == 1, replay };
            let change = [(&access, audience(!replay)), (&access, audience(replay))];
            reconsider(connection.tracked(), index, slot, change, world);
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
    let (view, object) = (&tracked.views[index], 1 << slot);
    if view.interest() & object != 0 && world.note_access_change(view.block, slot, change) {
        tracked.track(index, object).access_changed(world.tick(), object);
    }
}
