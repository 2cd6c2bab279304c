//! The interest keys that clients ask for.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::id::ConnectionId;
use crate::protocol::rpc::key_refusal;
use crate::protocol::wire::Message;

type Policy = Box<dyn FnMut(ConnectionId, u64) -> bool + Send + Sync>;

/// A client can release only the keys that it has asked for, never those that the game gave it.
pub(crate) struct KeyRequests {
    pub policy: Option<Policy>,
    keys_per_client: usize,
    /// The keys that each connection has only because it asked for them.
    granted: BTreeMap<ConnectionId, BTreeSet<u64>>,
}

impl KeyRequests {
    pub fn new(keys_per_client: usize) -> Self {
        Self { policy: None, keys_per_client, granted: BTreeMap::new() }
    }

    /// Decides on a request for a key that the connection lacks. The error is the refusal to send.
    pub fn request(&mut self, from: ConnectionId, key: u64) -> Result<(), Message> {
        let granted = self.granted.entry(from).or_default();
        let has_room = granted.len() < self.keys_per_client;
        if !(has_room && self.policy.as_mut().is_some_and(|allows| allows(from, key))) {
            return Err(key_refusal(key, !has_room));
        }
        granted.insert(key);
        Ok(())
    }

    /// Has a key no longer count as one that a connection asked for. Returns whether it did.
    pub fn forget(&mut self, connection: ConnectionId, key: u64) -> bool {
        self.granted.get_mut(&connection).is_some_and(|granted| granted.remove(&key))
    }

    pub fn remove_connection(&mut self, connection: ConnectionId) {
        self.granted.remove(&connection);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_needs_the_policy_and_room_in_the_clients_own_quota() {
        let (first, second) = (ConnectionId::new(1, 0), ConnectionId::new(2, 1));
        let mut requests = KeyRequests::new(1);
        assert!(requests.request(first, 1).is_err());
        requests.policy = Some(Box::new(|_, key| key < 10));
        assert!(requests.request(first, 10).is_err() && requests.request(first, 1).is_ok());
        assert!(requests.request(first, 2).is_err() && requests.request(second, 2).is_ok());
        assert!(!requests.forget(first, 2) && requests.forget(first, 1));
        assert!(requests.request(first, 2).is_ok());
    }
}
