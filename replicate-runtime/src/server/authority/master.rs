//! The master client, and which clients know who it is.

use std::collections::BTreeMap;

use super::Context;
use crate::base::id::ConnectionId;
use crate::protocol::wire::Order;
use crate::server::connection::ConnectionTable;

#[derive(Default)]
pub(super) struct Master {
    pub current: Option<ConnectionId>,
    /// Whether the game has any use for a master.
    pub is_required: bool,
    /// What each client has last been told.
    pub told: BTreeMap<ConnectionId, Option<ConnectionId>>,
}

impl Master {
    /// The connection that fills a vacancy: the oldest that has joined and is no replay.
    pub fn candidate(connections: &ConnectionTable) -> Option<ConnectionId> {
        let eligible = connections.iter().filter(|each| each.joined && !each.replay);
        eligible.map(|each| each.id).min()
    }

    /// Tells the clients that do not know who the master is.
    pub fn announce(&mut self, cx: &mut Context<'_>) {
        let master = self.current;
        let joined = cx.connections.iter().filter(|each| each.joined).map(|each| each.id);
        let untold = joined.filter(|&id| self.told.insert(id, master).flatten() != master);
        for connection in untold.collect::<Vec<_>>() {
            cx.order(connection, Order::Master { master });
        }
    }
}
