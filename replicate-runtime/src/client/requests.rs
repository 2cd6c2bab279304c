//! A client's open requests, and its handlers' replies on their way to the channel.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::id::ConnectionId;
use crate::base::limits::MAX_OPEN_REQUESTS;
use crate::event::{ClientEvent, EventQueue, Origin};
use crate::protocol::requests::OpenRequests;
use crate::protocol::rpc::{Answer, Arrival};

/// The one peer of a client, as [`OpenRequests`] names it.
pub(super) const SERVER: ConnectionId = ConnectionId(0);

#[derive(Default)]
pub(super) struct Requests {
    pub open: OpenRequests,
    /// Each waits until its packet has been applied, and the queue of calls has room.
    pub answers: VecDeque<Answer>,
    /// How many connections have ended.
    ended: u64,
}

impl Requests {
    /// Tells the present connection from earlier ones, whose requests had the same numbers.
    pub fn origin(&self) -> Origin {
        Origin { connection: SERVER, session: self.ended }
    }

    pub fn add_answer(&mut self, answer: Answer) {
        // The server has no more than this open, so it has given up on the oldest.
        if self.answers.len() == MAX_OPEN_REQUESTS {
            self.answers.pop_front();
        }
        self.answers.push_back(answer);
    }

    /// `rpc` is the index of the request that the reply's type answers.
    pub fn take_reply(&mut self, rpc: usize, reply: Arrival, events: &mut EventQueue<ClientEvent>) {
        if let Some(response) = self.open.answer(SERVER, rpc, reply) {
            events.push(ClientEvent::Response { response });
        }
    }

    pub fn expire(&mut self, now: Duration, events: &mut EventQueue<ClientEvent>) {
        self.open.expire(now, |_, response| events.push(ClientEvent::Response { response }));
    }

    /// Ends the requests of a connection that has ended.
    pub fn close(&mut self, events: &mut EventQueue<ClientEvent>) {
        self.open.close(SERVER, |response| events.push(ClientEvent::Response { response }));
        self.answers.clear();
        self.ended += 1;
    }
}
