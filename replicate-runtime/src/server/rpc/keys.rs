//! The interest keys that clients ask for.

use crate::base::id::ConnectionId;
use crate::protocol::rpc::key_refusal;
use crate::server::Server;

pub(super) type KeyPolicy = Box<dyn FnMut(ConnectionId, u64) -> bool + Send + Sync>;

impl Server {
    /// Lets clients [ask](crate::Client::request_key) for the interest keys that `allows` accepts,
    /// up to [`keys_per_client`](crate::ServerConfig::keys_per_client) each. Until this is called
    /// every request is refused. It replaces any earlier rule, and takes no key back.
    pub fn allow_key_requests(
        &mut self,
        allows: impl FnMut(ConnectionId, u64) -> bool + Send + Sync + 'static,
    ) {
        self.exchange.key_policy = Some(Box::new(allows));
    }

    pub(super) fn grant_key(&mut self, to: ConnectionId, key: u64) {
        if self.relevancy.is_subscribed(to.index(), key) {
            return;
        }
        let granted = &mut self.connections[to.index()].post.get_or_insert_default().keys;
        let has_room = granted.len() < self.config.keys_per_client;
        if has_room && self.exchange.key_policy.as_mut().is_some_and(|allows| allows(to, key)) {
            granted.insert(key);
            self.relevancy.subscribe(to.index(), key, true);
        } else {
            self.post_own_message(to, key_refusal(key, !has_room));
        }
    }

    pub(super) fn take_back_key(&mut self, from: ConnectionId, key: u64) {
        if self.forget_request(from, key) {
            self.relevancy.subscribe(from.index(), key, false);
        }
    }

    /// Has a key no longer count as one that an open connection asked for. Returns whether it did.
    pub(in crate::server) fn forget_request(&mut self, of: ConnectionId, key: u64) -> bool {
        self.connections[of.index()].post.as_mut().is_some_and(|post| post.keys.remove(&key))
    }
}
