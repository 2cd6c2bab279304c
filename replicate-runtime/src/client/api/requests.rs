//! Requests and their responses.

use crate::base::error::Error;
use crate::base::id::{Handle, ObjectId, RequestId};
use crate::client::Client;
use crate::client::channel::MAX_UNDRAINED;
use crate::client::requests::SERVER;
use crate::event::{Responder, ReturnAddress};
use crate::model::declare::Replicated;
use crate::model::request::{Reply, RequestToClient, RequestToServer};

impl Client {
    /// As [`call`](Self::call), for an RPC with the key `response`.
    ///
    /// Exactly one [`ClientEvent::Response`](crate::ClientEvent::Response) follows, with the
    /// response or with a [`RequestError`](crate::RequestError). A response comes after the state
    /// that its request gave the object.
    ///
    /// # Errors
    ///
    /// [`Error::TooManyRequests`], and those of `call`. No event follows an error.
    pub fn request<T: Replicated, R: RequestToServer<To = Handle<T>>>(
        &mut self,
        object: Handle<T>,
        request: R,
    ) -> Result<RequestId, Error> {
        self.get(object).ok_or(Error::NoSuchObject(object.id()))?;
        self.post_request(request, Some(object.id()))
    }

    /// As [`request`](Self::request), for one that is a [message](Self::send_message). Its time-out
    /// also runs while it waits for the handshake and for admission.
    pub fn send_request<R: RequestToServer<To = ()>>(
        &mut self,
        request: R,
    ) -> Result<RequestId, Error> {
        self.post_request(request, None)
    }

    /// Answers a request of the server's that came as an event, at any later time. If the request or
    /// its connection has ended by then, this succeeds and has no effect.
    ///
    /// # Errors
    ///
    /// Those of [`send_message`](Self::send_message). The request can then be answered again.
    pub fn respond<R: RequestToClient>(
        &mut self,
        to: Responder<R>,
        response: R::Response,
    ) -> Result<(), Error> {
        let to = ReturnAddress { rpc: self.schema().rpc_index::<R>()?, ..to.0 };
        let (reply, game) = (&Reply::<R>::boxed(Ok(response)), &mut self.copies.game);
        let message = self.channel.codec.encode_reply(to, reply, &mut game.events)?;
        match to.origin == game.requests.origin() {
            true => self.post_encoded(message, to.object),
            false => Ok(()),
        }
    }

    fn post_request<R: RequestToServer>(
        &mut self,
        request: R,
        on: Option<ObjectId>,
    ) -> Result<RequestId, Error> {
        let (rpc, game) = (self.schema().rpc_index::<R>()?, &mut self.copies.game);
        if game.events.undrained() >= MAX_UNDRAINED {
            return Err(Error::TooManyRequests);
        }
        let number = game.requests.open.next_number(SERVER)?;
        let message = self.channel.encode(&request, on, number, &mut game.events)?;
        let weight = message.weight();
        self.post_encoded(message, on)?;
        Ok(self.copies.game.requests.open.open((SERVER, rpc), request, on, weight))
    }

    /// Queues the replies that handlers have given, as far as there is room.
    #[inline]
    pub(super) fn post_answers(&mut self) {
        while !self.copies.game.requests.answers.is_empty() && self.writer.has_room(&self.channel) {
            let game = &mut self.copies.game;
            let answer = game.requests.answers.pop_front().expect("there is one");
            let message = self.channel.codec.encode_answer(&answer, &mut game.events);
            self.post_encoded(message, answer.to.object).expect("it is connected, and has room");
        }
    }
}
