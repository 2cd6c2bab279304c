//! Keeps the list of the connections that are in a sync, so that the others cost nothing.

use super::FanOut;
use crate::event::ServerEvent;
use crate::server::connection::{Connection, ConnectionTable};
use crate::server::world::World;

impl FanOut {
    /// Starts a sync for a connection that has joined. See [`Connection::start_sync`].
    pub fn start_sync(&mut self, connection: &mut Connection) {
        if !connection.is_syncing() {
            self.syncing.push(connection.id);
        }
        connection.start_sync();
    }

    pub(super) fn advance_syncs(&mut self, world: &mut World, connections: &mut ConnectionTable) {
        self.syncing.retain(|&id| {
            let Ok(connection) = connections.get_mut(id) else { return false };
            if connection.advance_sync(&self.subscriptions) {
                world.events.push(ServerEvent::Synced { connection: id });
            }
            connection.is_syncing()
        });
    }
}
