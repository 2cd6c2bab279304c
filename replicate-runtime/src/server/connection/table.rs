//! The table of a server's open connections.

use std::ops::{Index, IndexMut};

use super::Connection;
use crate::base::error::Error;
use crate::base::id::ConnectionId;

/// The slots are one plain slice, which packing splits between threads.
#[derive(Default)]
pub(crate) struct ConnectionTable {
    slots: Vec<Option<Connection>>,
    free: Vec<usize>,
    /// How many connections there have been. It keeps ids unique when a slot is reused.
    serial: u64,
}

impl ConnectionTable {
    pub fn add(&mut self, packet_size: usize, tick: u64) -> Result<ConnectionId, Error> {
        if self.free.is_empty() && self.slots.len() == ConnectionId::LIMIT {
            return Err(Error::TooManyConnections);
        }
        let index = self.free.pop().unwrap_or(self.slots.len());
        self.slots.resize_with(self.slots.len().max(index + 1), || None);

        self.serial += 1;
        let id = ConnectionId::new(self.serial, index);
        debug_assert!(self.slots[index].is_none(), "a free slot is empty");
        self.slots[index] = Some(Connection::new(id, packet_size, tick));
        Ok(id)
    }

    pub fn remove(&mut self, id: ConnectionId) -> Result<Connection, Error> {
        let slot = self.slots.get_mut(id.index());
        let connection = slot.and_then(|slot| slot.take_if(|connection| connection.id == id));
        connection.inspect(|_| self.free.push(id.index())).ok_or(Error::NoSuchConnection(id))
    }

    pub fn contains(&self, id: ConnectionId) -> bool {
        self.get(id).is_ok()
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
impl Index<usize> for ConnectionTable {
    type Output = Connection;

    #[inline]
    fn index(&self, index: usize) -> &Connection {
        self.slots[index].as_ref().expect("the connection is open")
    }
}

impl IndexMut<usize> for ConnectionTable {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Connection {
        self.slots[index].as_mut().expect("the connection is open")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_slot_does_not_answer_to_its_old_id() {
        let mut table = ConnectionTable::default();
        let [old, other] = [(); 2].map(|()| table.add(1200, 0).unwrap());
        assert!(table.remove(old).is_ok());
        let new = table.add(1200, 0).unwrap();
        assert_eq!(new.index(), old.index());
        assert!(!table.contains(old) && table.remove(old).is_err());
        assert_eq!(table.iter().map(|each| each.id).collect::<Vec<_>>(), [new, other]);
    }
}
