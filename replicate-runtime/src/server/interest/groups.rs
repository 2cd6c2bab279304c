//! Groups of connections, each named by a number of the game's.

use std::collections::BTreeSet;

use crate::base::error::Error;
use crate::base::id::ConnectionId;
use crate::base::pairs::paired_with;
use crate::server::Server;

/// Each membership, in both orders.
#[derive(Default)]
pub(crate) struct Groups {
    by_group: BTreeSet<(u64, ConnectionId)>,
    by_connection: BTreeSet<(ConnectionId, u64)>,
}

impl Groups {
    pub fn members(&self, group: u64) -> impl Iterator<Item = ConnectionId> {
        paired_with(&self.by_group, group)
    }

    pub fn of(&self, connection: ConnectionId) -> impl Iterator<Item = u64> {
        paired_with(&self.by_connection, connection)
    }

    fn set(&mut self, connection: ConnectionId, group: u64, is_member: bool) {
        if is_member {
            self.by_group.insert((group, connection));
            self.by_connection.insert((connection, group));
        } else {
            self.by_group.remove(&(group, connection));
            self.by_connection.remove(&(connection, group));
        }
    }

    pub fn remove_connection(&mut self, connection: ConnectionId) {
        for group in self.of(connection).collect::<Vec<_>>() {
            self.set(connection, group, false);
        }
    }
}

impl Server {
    /// Adds a connection to a group, such as a team. It can be in any number of them, and leaves
    /// them all when it closes.
    pub fn join_group(&mut self, connection: ConnectionId, group: u64) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        self.connections.get(connection)?;
        self.relevancy.groups.set(connection, group, true);
        self.relevancy.set_connection_group(connection.index(), group, true);
        Ok(())
    }

    /// Undoes [`join_group`](Self::join_group).
    pub fn leave_group(&mut self, connection: ConnectionId, group: u64) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        self.connections.get(connection)?;
        self.relevancy.groups.set(connection, group, false);
        self.relevancy.set_connection_group(connection.index(), group, false);
        Ok(())
    }

    /// The connections in a group, in order.
    pub fn group_members(&self, group: u64) -> impl Iterator<Item = ConnectionId> {
        self.relevancy.groups.members(group)
    }

    /// The groups that a connection is in, in order.
    pub fn groups_of(&self, connection: ConnectionId) -> impl Iterator<Item = u64> {
        self.relevancy.groups.of(connection)
    }
}
