//! The server's requests to clients, and its replies to theirs.

use std::sync::Arc;

use super::{Calls, Context};
use crate::base::error::{Error, RequestError};
use crate::base::id::{ConnectionId, ObjectId, RequestId};
use crate::event::{Response, ReturnAddress, ServerEvent};
use crate::model::request::RequestToClient;
use crate::model::rpc::{Arguments, Destination};
use crate::protocol::rpc::{Answer, Target};
use crate::protocol::wire::Message;
use crate::server::connection::{Connection, Follows, Outgoing};
use crate::server::rpc::inbound::has_room_for_events;
use crate::server::world::World;

impl Calls {
    /// Queues a request to a connection, which owns the live `object` if there is one.
    pub fn request<R: RequestToClient>(
        &mut self,
        cx: &mut Context<'_>,
        (to, object): (ConnectionId, Option<ObjectId>),
        request: R,
    ) -> Result<RequestId, Error> {
        cx.connections.get(to)?;
        has_room_for_events(cx.world, to).then_some(()).ok_or(Error::TooManyRequests)?;
        let (rpc, number) = (cx.world.schema().rpc_index::<R>()?, self.requests.next_number(to)?);
        let target = object.map(|object| Target { object, root: cx.world.root_of(object) });
        let message = self.codec.encode(&request, target, number, &mut cx.world.events)?;
        let weight = message.weight();
        match target {
            Some(target) => self.queue_call(cx, target, message, Destination::Owner, &[])?,
            None => self.queue_encoded(cx, to.into(), message, R::__SPEC.waits_for_state())?,
        }
        Ok(self.requests.open((to, rpc), request, object, weight))
    }

    /// Ends a request at once, since its connection or object has ended before the game could know.
    pub fn fail_request<R: RequestToClient>(
        &mut self,
        world: &mut World,
        (connection, object): (ConnectionId, Option<ObjectId>),
        request: R,
        error: RequestError,
    ) -> RequestId {
        let request = self.requests.describe(request, object, Message::OVERHEAD);
        let (id, response) = (request.id, Response::new(request, Err(error)));
        world.events.push(ServerEvent::Response { connection, response });
        id
    }

    /// Queues the game's reply to a request that it took as an event.
    pub fn respond(
        &mut self,
        cx: &mut Context<'_>,
        to: ReturnAddress,
        reply: &Arguments,
    ) -> Result<(), Error> {
        let message = self.codec.encode_reply(to, reply, &mut cx.world.events)?;
        let connection = cx.connections.get_mut(to.origin.connection).ok();
        let Some(connection) = connection.filter(|it| it.resume_attempts() == to.origin.session)
        else {
            return Ok(());
        };
        let (outgoing, named) = self.prepare_reply(cx.world, to, message);
        connection.channel().add(outgoing, self.queue_limit)?;
        named.iter().for_each(|&id| self.need(cx.world, id));
        Ok(())
    }

    /// Queues a handler's reply, or a refusal. Nobody could be told that the queue is full, so a
    /// full queue holds back the client's next messages instead.
    pub fn answer(&mut self, world: &mut World, connection: &mut Connection, answer: &Answer) {
        // A client that is leaving has ended its requests, and takes no more messages.
        if !connection.liveness.is_leaving() {
            let message = self.codec.encode_answer(answer, &mut world.events);
            let (outgoing, named) = self.prepare_reply(world, answer.to, message);
            connection.channel().add_reply(outgoing, self.queue_limit);
            named.iter().for_each(|&id| self.need(world, id));
        }
    }

    /// The reply that was encoded last, and the objects whose state it follows: those that it names,
    /// and the request's own.
    fn prepare_reply(
        &mut self,
        world: &World,
        to: ReturnAddress,
        message: Message,
    ) -> (Outgoing, Arc<[ObjectId]>) {
        if world.schema().rpcs()[to.rpc].spec.immediate {
            return (self.number(message, Follows::Nothing), Arc::default());
        }
        let named = self.named_objects(world, to.object);
        (self.number(message, Follows::World { named: named.clone(), spawns: None }), named)
    }
}
