//! Interest keys, and the spatial hash.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::server::Server;
use crate::server::interest::SpatialHash;

impl Server {
    /// Keeps an object from the connections that do not [subscribe](Self::subscribe) to `key`.
    /// Key 0, which objects start with, is global. This call switches a spatial key off.
    pub fn set_interest_key(&mut self, object: impl Into<ObjectId>, key: u64) -> Result<(), Error> {
        let id = object.into();
        ignore_if_just_ended!(self, id);
        self.set_spatial_key(id, false)?;
        self.relevancy.set_key(id, key);
        Ok(())
    }

    /// An object's interest key. A spatial key is as of the last tick.
    pub fn interest_key(&self, object: impl Into<ObjectId>) -> Option<u64> {
        Some(self.interest_of(object.into()).ok()?.key)
    }

    /// Lets a connection get the objects that have `key`, where they are otherwise relevant.
    pub fn subscribe(&mut self, connection: ConnectionId, key: u64) -> Result<(), Error> {
        self.set_subscribed(connection, key, true)
    }

    /// Undoes [`subscribe`](Self::subscribe).
    pub fn unsubscribe(&mut self, connection: ConnectionId, key: u64) -> Result<(), Error> {
        self.set_subscribed(connection, key, false)
    }

    fn set_subscribed(&mut self, id: ConnectionId, key: u64, on: bool) -> Result<(), Error> {
        ignore_if_just_ended!(self, id);
        self.relevancy.subscribe(self.connections.get(id)?.id.index(), key, on);
        self.key_requests.forget(id, key);
        Ok(())
    }

    /// The keys that a connection subscribes to, in order, apart from the spatial hash's.
    pub fn subscriptions(&self, connection: ConnectionId) -> impl Iterator<Item = u64> {
        self.relevancy.subscriptions(connection)
    }

    /// From the next tick on, keeps every connection subscribed to the cells around its viewers.
    pub fn set_spatial_hash(&mut self, hash: SpatialHash) {
        self.relevancy.set_spatial_hash(&self.world, hash);
    }

    /// While this is on, an object's interest key is the key of its cell in the
    /// [spatial hash](Self::set_spatial_hash). Switching it off gives the object key 0.
    ///
    /// An object without a position uses its owner's: an owning object's position, or a
    /// connection's first viewer.
    ///
    /// # Errors
    ///
    /// [`Error::NoSpatialHash`] until the server has one.
    pub fn set_spatial_key(&mut self, object: impl Into<ObjectId>, on: bool) -> Result<(), Error> {
        let id = root_unless_just_ended!(self, object);
        self.relevancy.set_spatial_key(id, on)
    }
}
