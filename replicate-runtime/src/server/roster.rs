//! The table of a server's connections.

use std::ops::{Index, IndexMut};

use super::connection::Connection;
use crate::{ConnectionId, Error};

#[derive(Default)]
pub(super) struct Roster {
    slots: Vec<Option<Connection>>,
    free: Vec<usize>,
    serial: u64,
}

impl Roster {
    pub fn add(&mut self, packet_size: usize) -> Result<ConnectionId, Error> {
        if self.free.is_empty() && self.slots.len() == ConnectionId::LIMIT {
            return Err(Error::TooManyConnections);
        }
        let index = self.free.pop().unwrap_or(self.slots.len());
        self.slots.resize_with(self.slots.len().max(index + 1), || None);
        self.serial += 1;
        let id = ConnectionId::new(self.serial, index);
        self.slots[index] = Some(Connection::new(id, packet_size));
        Ok(id)
    }

    pub fn remove(&mut self, id: ConnectionId) -> Result<Connection, Error> {
        let slot = self.slots.get_mut(id.index());
        let connection = slot.and_then(|slot| slot.take_if(|connection| connection.id == id));
        connection.inspect(|_| self.free.push(id.index())).ok_or(Error::NoSuchConnection(id))
    }

    pub fn get(&self, id: ConnectionId) -> Result<&Connection, Error> {
        let slot = self.slots.get(id.index()).and_then(Option::as_ref);
        slot.filter(|connection| connection.id == id).ok_or(Error::NoSuchConnection(id))
    }

    #[inline]
    pub fn get_mut(&mut self, id: ConnectionId) -> Result<&mut Connection, Error> {
        let slot = self.slots.get_mut(id.index()).and_then(Option::as_mut);
        slot.filter(|connection| connection.id == id).ok_or(Error::NoSuchConnection(id))
    }

    /// Each index's connection, if it has one.
    pub fn slots_mut(&mut self) -> &mut [Option<Connection>] {
        &mut self.slots
    }

    pub fn iter(&self) -> impl Iterator<Item = &Connection> {
        self.slots.iter().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Connection> {
        self.slots.iter_mut().flatten()
    }
}

/// By the index of a connection that is known to be open.
impl Index<usize> for Roster {
    type Output = Connection;

    #[inline]
    fn index(&self, index: usize) -> &Connection {
        self.slots[index].as_ref().expect("the connection is open")
    }
}

impl IndexMut<usize> for Roster {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Connection {
        self.slots[index].as_mut().expect("the connection is open")
    }
}
