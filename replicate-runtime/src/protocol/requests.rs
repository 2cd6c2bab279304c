//! The requests that a peer has made, until each has its outcome.
//!
//! A request leaves [`OpenRequests`] once, and only as a [`Response`]: at its reply, at its deadline
//! or at the end of its connection. That is why it has exactly one outcome. A reply that finds no
//! open request is late or repeated, and is dropped.
//!
//! Only the side that asks keeps anything, so no peer can make another hold state for its requests.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::HashMap;

use super::rpc::Arrival;
use crate::base::error::{Error, RequestError};
use crate::base::id::{ConnectionId, ObjectId, RequestId};
use crate::base::limits::MAX_OPEN_REQUESTS;
use crate::base::time::PauseDetector;
use crate::event::{Response, SentRequest};
use crate::model::request::Request;

/// The peer that was asked, and the request's number on that connection. A client has one peer, and
/// uses the default id for it.
type Key = (ConnectionId, u64);

struct Open {
    request: SentRequest,
    /// The request's index in the schema.
    rpc: usize,
    /// On the clock of [`OpenRequests::elapsed`].
    deadline: Option<Duration>,
}

/// Each connection has its own numbers, which so tell a client nothing about the others.
#[derive(Clone, Copy, Default)]
struct Counts {
    made: u64,
    open: usize,
}

#[derive(Default)]
pub(crate) struct OpenRequests {
    open: BTreeMap<Key, Open>,
    counts: HashMap<ConnectionId, Counts>,
    /// The requests since the last frame, with their time-outs. The next frame gives them their
    /// deadlines, since the time at which they were made is not known.
    new: Vec<(Key, Duration)>,
    deadlines: BTreeSet<(Duration, Key)>,
    /// The time that this process has run while requests were open.
    elapsed: Duration,
    last_frame: Duration,
    pauses: PauseDetector,
    last_id: u64,
}

impl OpenRequests {
    /// The number for the next request to a peer, if there is room for one.
    pub fn next_number(&self, to: ConnectionId) -> Result<u64, Error> {
        let Counts { made, open } = self.counts.get(&to).copied().unwrap_or_default();
        if open < MAX_OPEN_REQUESTS { Ok(made) } else { Err(Error::TooManyRequests) }
    }

    /// Gives a request its id. `weight` is that of its message.
    pub fn describe<R: Request>(
        &mut self,
        request: R,
        object: Option<ObjectId>,
        weight: usize,
    ) -> SentRequest {
        self.last_id += 1;
        let (id, name) = (RequestId(self.last_id), R::descriptor().name());
        SentRequest { id, name, object, arguments: Box::new(request), weight }
    }

    /// Opens a request that has been queued with the [next number](Self::next_number).
    pub fn open<R: Request>(
        &mut self,
        (to, rpc): (ConnectionId, usize),
        request: R,
        object: Option<ObjectId>,
        weight: usize,
    ) -> RequestId {
        let request = self.describe(request, object, weight);
        let (id, counts) = (request.id, self.counts.entry(to).or_default());
        let key = (to, counts.made);
        (counts.made, counts.open) = (counts.made + 1, counts.open + 1);
        self.open.insert(key, Open { request, rpc, deadline: None });
        self.new.push((key, Duration::from_secs_f32(R::__SPEC.timeout)));
        id
    }

    /// Ends the request that a reply is for. `rpc` is the index of the request that its type answers.
    pub fn answer(&mut self, from: ConnectionId, rpc: usize, reply: Arrival) -> Option<Response> {
        let key = (from, reply.number);
        self.open.get(&key).filter(|open| open.rpc == rpc)?;
        let mut request = self.remove(key)?;
        request.weight += reply.weight;
        Some(Response::new(request, Ok(reply.into_arguments())))
    }

    /// Moves on to a new frame, and ends the requests whose time is up.
    #[inline]
    pub fn expire(&mut self, now: Duration, mut end: impl FnMut(ConnectionId, Response)) {
        if self.deadlines.is_empty() {
            if self.new.is_empty() {
                return;
            }
            (self.last_frame, self.pauses) = (now, PauseDetector::default());
        }
        self.elapsed += self.pauses.running_until(now).saturating_sub(self.last_frame);
        self.last_frame = self.last_frame.max(now);
        self.pauses.frame(now);
        for (key, timeout) in self.new.drain(..) {
            if let Some(open) = self.open.get_mut(&key) {
                self.deadlines.insert((*open.deadline.insert(self.elapsed + timeout), key));
            }
        }
        while let Some(&(_, key)) = self.deadlines.first().filter(|first| first.0 <= self.elapsed) {
            let request = self.remove(key).expect("only open requests have deadlines");
            end(key.0, Response::new(request, Err(RequestError::TimedOut)));
        }
    }

    /// Ends the requests to a peer whose connection has ended, oldest first.
    pub fn close(&mut self, peer: ConnectionId, mut end: impl FnMut(Response)) {
        while let Some((&key, _)) = self.open.range((peer, 0)..=(peer, u64::MAX)).next() {
            let request = self.remove(key).expect("it is open");
            end(Response::new(request, Err(RequestError::Disconnected)));
        }
        self.new.retain(|&((to, _), _)| to != peer);
        self.counts.remove(&peer);
    }

    fn remove(&mut self, key: Key) -> Option<SentRequest> {
        let Open { request, deadline, .. } = self.open.remove(&key)?;
        deadline.inspect(|&deadline| _ = self.deadlines.remove(&(deadline, key)));
        self.counts.entry(key.0).and_modify(|counts| counts.open -= 1);
        debug_assert!(self.deadlines.len() <= self.open.len());
        Some(request)
    }
}
