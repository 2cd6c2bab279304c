//! Calls, messages, and clients' requests for interest keys.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, Handle};
use crate::event::DroppedCalls;
use crate::model::rpc::{CallToClients, Destination, MessageToClients};
use crate::server::Server;
use crate::server::rpc::{Calls, Context, Recipients};

impl Server {
    /// Calls an RPC on the copies of an object. A call to the owner goes to the present owner. A
    /// multicast goes to the connections for which the object is relevant in the next tick.
    ///
    /// The call runs after the copy's spawn and that tick's state, and before its removal. A
    /// reliable call also runs after the state of the objects that it names. That state, and the
    /// object's own, goes out in the next tick whatever the update rate.
    ///
    /// # Errors
    ///
    /// [`Error::NoOwner`] if an RPC to the owner finds none, and [`Error::QueueFull`] if the queue
    /// is [full](crate::ServerConfig::call_queue_bytes). [`Error::CallTooLarge`] for a call past its
    /// limit, or an opaque value over its `max_len`.
    pub fn call<R: CallToClients>(
        &mut self,
        object: Handle<R::Target>,
        call: R,
    ) -> Result<(), Error> {
        let id = object.id();
        ignore_if_just_ended!(self, id);
        if R::__SPEC.to == Destination::Owner && self.ended.lost_owner(&self.world, id).is_some() {
            return Ok(());
        }
        self.get(object).ok_or(Error::NoSuchObject(id))?;
        let (calls, cx) = &mut self.calls();
        calls.call(cx, id, &call)
    }

    /// Sends a message, which is encoded once however many get it. It is an error if the queue is
    /// [full](crate::ServerConfig::call_queue_bytes).
    ///
    /// A reliable one runs after the spawns that its client is owed in the next tick, and after
    /// that tick's state of each object that it names, unless it is declared `immediate`.
    ///
    /// # Errors
    ///
    /// [`Error::QueueFull`] in that case. [`Error::CallTooLarge`] for a call past its limit, or
    /// an opaque value over its `max_len`.
    pub fn send_message<M: MessageToClients>(
        &mut self,
        to: impl Into<Recipients>,
        message: M,
    ) -> Result<(), Error> {
        let (calls, cx) = &mut self.calls();
        calls.send_message(cx, to.into(), &message)
    }

    /// The part that sends calls, with the other parts that it needs.
    #[inline]
    pub(super) fn calls(&mut self) -> (&mut Calls, Context<'_>) {
        let Self { calls, world, relevancy, connections, ended, .. } = self;
        (calls, Context { world, relevancy, connections, ended })
    }

    /// The calls that the server has dropped, to and from all its connections, past and present.
    pub fn dropped_calls(&self) -> DroppedCalls {
        let mut dropped = self.calls.dropped(&self.connections);
        dropped.no_room += self.closing.lost_calls;
        dropped
    }

    /// The same, for one open connection.
    pub fn dropped_calls_of(&self, connection: ConnectionId) -> Option<DroppedCalls> {
        Some(self.connections.get(connection).ok()?.dropped_calls())
    }

    /// Lets clients [ask](crate::Client::request_key) for the interest keys that `allows` accepts,
    /// up to [`keys_per_client`](crate::ServerConfig::keys_per_client) each. Until this is called
    /// every request is refused. It replaces any earlier rule, and takes no key back.
    pub fn allow_key_requests(
        &mut self,
        allows: impl FnMut(ConnectionId, u64) -> bool + Send + Sync + 'static,
    ) {
        self.key_requests.policy = Some(Box::new(allows));
    }
}
