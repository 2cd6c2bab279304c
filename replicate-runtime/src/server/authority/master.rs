//! The master client, and which clients know who it is.

use std::collections::BTreeMap;

use super::Context;
use crate::base::id::ConnectionId;
use crate::protocol::wire::Order;
use crate::server::connection::ConnectionTable;

#[derive(Default)]
pub(super) struct Master {
    current: Option<ConnectionId>,
    /// Whether the game has any use for a master.
    is_required: bool,
    /// What each client has last been told.
    told: BTreeMap<ConnectionId, Option<ConnectionId>>,
}

impl Master {
    pub fn new(is_required: bool) -> Self {
        Self { is_required, ..Self::default() }
    }

    /// The connection that fills a vacancy: the oldest that has joined and is no replay.
    pub fn candidate(connections: &ConnectionTable) -> Option<ConnectionId> {
        let eligible = connections.iter().filter(|each| each.has_joined() && !each.is_replay());
        eligible.map(|each| each.id).min()
    }

    pub fn get(&self) -> Option<ConnectionId> {
        self.current
    }

    /// Returns whether that is a change.
    pub fn set(&mut self, master: Option<ConnectionId>) -> bool {
        std::mem::replace(&mut self.current, master) != master
    }

    pub fn require(&mut self) {
        self.is_required = true;
    }

    pub fn is_required(&self) -> bool {
        self.is_required
    }

    /// Tells the clients that do not know who the master is.
    pub fn announce(&mut self, cx: &mut Context<'_>) {
        let master = self.current;
        let joined = cx.connections.iter().filter(|each| each.has_joined()).map(|each| each.id);
        let untold = joined.filter(|&id| self.told.insert(id, master).flatten() != master);
        for connection in untold.collect::<Vec<_>>() {
            cx.order(connection, Order::Master { master });
        }
    }

    pub fn remove_connection(&mut self, connection: ConnectionId) {
        self.told.remove(&connection);
    }
}
