//! The master client.

use crate::base::error::Error;
use crate::base::id::ConnectionId;
use crate::event::ServerEvent;
use crate::model::declare::Transfer;
use crate::protocol::wire::Order;
use crate::server::Server;
use crate::server::world::Owner;

impl Server {
    /// The client that writes the [`Transfer::Master`] objects. In a game that has such objects or
    /// types, the oldest admitted connection that is no replay becomes it whenever there is none.
    pub fn master(&self) -> Option<ConnectionId> {
        self.authority.master
    }

    /// Makes a connection the master. Each `Master` object follows once the last master's writes
    /// to it have arrived.
    pub fn set_master(&mut self, connection: ConnectionId) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        self.connections.get(connection)?;
        self.authority.elects_master = true;
        self.appoint(Some(connection));
        Ok(())
    }

    pub(super) fn master_as_owner(&self) -> Owner {
        self.authority.master.map_or(Owner::None, Owner::Connection)
    }

    pub(super) fn eldest(&self) -> Option<ConnectionId> {
        self.connections.iter().filter(|each| each.joined && !each.replay).map(|each| each.id).min()
    }

    pub(super) fn appoint(&mut self, master: Option<ConnectionId>) {
        if std::mem::replace(&mut self.authority.master, master) == master {
            return;
        }
        self.authority.is_busy = true;
        self.world.push_event(ServerEvent::MasterChanged { master });
        let objects = self.authority.objects.iter();
        let followers = objects.filter(|(_, shared)| shared.transfer == Transfer::Master);
        for root in followers.map(|(&root, _)| root).collect::<Vec<_>>() {
            self.hand_to_connection(root, master, false);
        }
    }

    /// Fills a vacancy, and tells the clients that do not know who the master is.
    pub(super) fn announce_master(&mut self) {
        if self.authority.master.is_none() {
            self.appoint(self.eldest());
        }
        let master = self.authority.master;
        let joined = self.connections.iter().filter(|each| each.joined).map(|each| each.id);
        let untold = joined.filter(|&id| {
            std::mem::replace(&mut self.authority.account(id).told_master, master) != master
        });
        for connection in untold.collect::<Vec<_>>() {
            self.order(connection, Order::Master { master });
        }
    }
}
