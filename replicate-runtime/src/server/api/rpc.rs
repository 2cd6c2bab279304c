//! Calls, messages, requests, and clients' requests for interest keys.

use crate::base::error::{Error, RequestError};
use crate::base::id::{ConnectionId, Handle, RequestId};
use crate::event::{DroppedCalls, Responder, ReturnAddress};
use crate::model::request::{Addressee, Reply, RequestToClient, RequestToServer};
use crate::model::rpc::{CallToClients, Destination, MessageToClients};
use crate::server::Server;
use crate::server::rpc::{Calls, Context, Recipients};
use crate::server::world::Owner;

impl Server {
    /// Calls an RPC on the copies of an object. A call to the owner goes to the present owner. A
    /// multicast goes to the connections for which the object is relevant in the next tick.
    ///
    /// With the key `run_on_server`, its handler also runs on the server's object before this returns.
    ///
    /// The call runs after the copy's spawn and that tick's state, and before its removal. A
    /// reliable call also runs after the state of the objects that it names. That state, and the
    /// object's own, goes out in the next tick whatever the update rate.
    ///
    /// # Errors
    ///
    /// [`Error::NoOwner`] if an RPC to the owner finds none, and [`Error::QueueFull`] if the queue
    /// is [full](crate::ServerConfig::call_queue_bytes). [`Error::CallTooLarge`] for a call past its
    /// limit, or an opaque value over its `max_len`. [`Error::MissingContext`] if a handler that is
    /// to run here takes a context that has not been set.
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

    /// Asks a client for a response. `to` is its connection, or for an RPC with `on` an object that
    /// it owns. The request is delivered as a [message](Self::send_message) or a [call](Self::call) is.
    ///
    /// Exactly one [`ServerEvent::Response`](crate::ServerEvent::Response) follows, with the
    /// response or with a [`RequestError`]. The response is a client's word, so check it.
    ///
    /// # Errors
    ///
    /// [`Error::TooManyRequests`], and those of `call`. No event follows an error.
    pub fn request<R: RequestToClient>(
        &mut self,
        to: R::To,
        request: R,
    ) -> Result<RequestId, Error> {
        let rpc = self.schema().rpc_index::<R>()?;
        let (connection, object, error) = match to.into() {
            Addressee::Object(id) if self.has_just_ended(id) => {
                (ConnectionId::default(), Some(id), Some(RequestError::NoObject))
            }
            Addressee::Object(id) => {
                if Some(self.world.block_of(id)?.object_type()) != self.schema().rpcs()[rpc].target
                {
                    return Err(Error::NoSuchObject(id));
                }
                let lost = self.ended.lost_owner(&self.world, id);
                let owner = self.world.connection_of(Owner::Object(self.world.root_of(id)));
                let to = lost.or(owner).ok_or(Error::NoOwner(id))?;
                (to, Some(id), lost.map(|_| RequestError::Disconnected))
            }
            Addressee::Connection(to) => {
                (to, None, self.has_just_ended(to).then_some(RequestError::Disconnected))
            }
            Addressee::Server => unreachable!("the request is to a client"),
        };
        let error = error.or(self.is_away(connection).then_some(RequestError::Disconnected));
        let (calls, cx) = &mut self.calls();
        match error {
            None => calls.request(cx, (connection, object), request),
            Some(error) => Ok(calls.fail_request(cx.world, (connection, object), request, error)),
        }
    }

    /// Answers a client's request that came as an event, at any later time. If the client has left
    /// or its request has ended by then, this succeeds and has no effect.
    ///
    /// The response waits as a [message](Self::send_message) does, and for the state of the
    /// request's object too.
    ///
    /// # Errors
    ///
    /// Those of `send_message`. The request can then be answered again.
    pub fn respond<R: RequestToServer>(
        &mut self,
        to: Responder<R>,
        response: R::Response,
    ) -> Result<(), Error> {
        let to = ReturnAddress { rpc: self.schema().rpc_index::<R>()?, ..to.0 };
        let (calls, cx) = &mut self.calls();
        calls.respond(cx, to, &Reply::<R>::boxed(Ok(response)))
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
