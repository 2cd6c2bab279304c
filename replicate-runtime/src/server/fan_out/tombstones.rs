//! Frees the slots of despawned objects.

use std::time::Duration;

use super::FanOut;
use crate::base::id::ConnectionId;
use crate::base::time::Pause;
use crate::server::connection::ConnectionTable;
use crate::server::world::World;

/// How many times longer a despawn may take if it is held up, as by bandwidth. A client can bring that about,
/// by having the same bytes resent, and every later despawn waits behind it.
const HELD_UP_FACTOR: u32 = 10;

/// Despawned objects, which keep their slots and final state until every copy is gone.
pub(super) struct Tombstones {
    pub block: usize,
    pub objects: u64,
    pub tick: u64,
    pub time: Duration,
}

impl FanOut {
    /// Leaves a pause of the server's out of the time that each despawn has waited.
    pub fn exclude_pause(&mut self, pause: Pause) {
        self.tombstones.iter_mut().for_each(|tombstones| pause.exclude_from(&mut tombstones.time));
        pause.exclude_from(&mut self.held_up_at);
    }

    /// Frees the slots of despawned objects, and returns a connection that has held one up for
    /// too long.
    ///
    /// Slots rest for the length of the history first. Which id a new object gets then seldom
    /// depends on how fast any client acknowledges, and so tells other clients nothing.
    pub fn free_slots(
        &mut self,
        now: Duration,
        history_ticks: u64,
        patience: Duration,
        world: &mut World,
        connections: &ConnectionTable,
    ) -> Option<ConnectionId> {
        let mut stalled = None;
        while let Some(tombstones) = self
            .tombstones
            .front()
            .filter(|tombstones| tombstones.tick + history_ticks <= world.tick())
        {
            let holder = self.subscriptions.of(tombstones.block, tombstones.objects).find(
                |&(connection, view)| {
                    connections[connection].views[view].interest() & tombstones.objects != 0
                },
            );
            if let Some((connection, view)) = holder {
                if connections[connection].is_held_up(view, tombstones.objects, world.tick()) {
                    self.held_up_at = now;
                }
                let allowed_pause = connections[connection].liveness.allowed_pause;
                let waited = |since| now.saturating_sub(since).saturating_sub(allowed_pause);
                let is_stalled = waited(tombstones.time.max(self.held_up_at)) >= patience
                    || waited(tombstones.time) >= patience * HELD_UP_FACTOR;
                stalled = is_stalled.then_some(connections[connection].id);
                break;
            }
            world.free_slots(tombstones.block, tombstones.objects);
            self.tombstones.pop_front();
        }
        world.compact_families();
        stalled
    }
}
