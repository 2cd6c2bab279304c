//! Lets the simulator move a new server's counters on.

use crate::base::id::ConnectionId;
use crate::server::Server;
use crate::server::send::Stream;

impl Server {
    pub(crate) fn is_unused(&self) -> bool {
        self.world.tick() == 0
            && self.world.blocks().is_empty()
            && self.connections().next().is_none()
    }

    /// As if it had run until `tick`, and each slot and each pool had had `uses` objects.
    pub(crate) fn skip_to(&mut self, tick: u64, uses: u32) {
        self.world.skip_to(tick, uses);
        for object_type in 0..self.world.schema().types().len() {
            self.pools.skip_to_pool_slot(object_type, uses);
        }
    }

    /// As if a new connection had been sent this many chunks.
    pub(crate) fn skip_to_chunk(&mut self, connection: ConnectionId, first: u64) {
        self.connections[connection.index()].stream = Stream::starting_at(first);
    }
}
