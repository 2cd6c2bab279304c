//! The table of a server's open connections.

use std::ops::{Index, IndexMut};

use super::Connection;
use crate::base::error::Error;
use crate::base::id::ConnectionId;
use crate::base::prefetch::{prefetch, warm};

/// How many neighbouring connections are loaded into the cache together.
const WINDOW: usize = 16;

/// The slots are one plain slice, which packing prefetches through and splits between threads.
#[derive(Default)]
pub(crate) struct ConnectionTable {
    slots: Vec<Option<Connection>>,
    free: Vec<usize>,
    /// How many connections there have been. It keeps ids unique when a slot is reused.
    serial: u64,
    /// For each window of slots, the last tick after which it was loaded into the cache.
    warmed: Vec<u64>,
}

impl ConnectionTable {
    pub fn add(&mut self, packet_size: usize, tick: u64) -> Result<ConnectionId, Error> {
        if self.free.is_empty() && self.slots.len() == ConnectionId::LIMIT {
            return Err(Error::TooManyConnections);
        }
        let index = self.free.pop().unwrap_or(self.slots.len());
        self.slots.resize_with(self.slots.len().max(index + 1), || None);
        self.warmed.resize(self.slots.len().div_ceil(WINDOW), 0);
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

    /// Loads a connection and its neighbours into the cache, once after each tick. Most of the
    /// neighbours are about to acknowledge that tick too.
    #[inline]
    pub fn expect_acks(&mut self, id: ConnectionId, tick: u64) {
        let window = id.index() / WINDOW;
        if self.warmed.get_mut(window).is_some_and(|last| std::mem::replace(last, tick) != tick) {
            self.slots[window * WINDOW..].chunks(WINDOW).take(1).for_each(warm_for_acks);
        }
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

/// Loads what acknowledgements read, a step of indirection at a time.
fn warm_for_acks(window: &[Option<Connection>]) {
    let connections = || window.iter().flatten();
    let flights = || connections().filter_map(Connection::sent_packets);
    let views = || connections().flat_map(|each| each.views.first_queued());
    flights().for_each(|flight| flight.warm_packets());
    connections().for_each(|each| warm(each.views.queue.front().copied()));
    flights().for_each(|flight| flight.warm_awaited_cargo());
    views().for_each(|view| warm(view.wanted));
    views().for_each(|view| prefetch(view.backlog()));
    views().for_each(|view| view.backlog().ack_history.prefetch());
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
