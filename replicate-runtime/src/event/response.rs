//! The two ends of a request, as the game sees them: the right to answer it, and its outcome.

use std::fmt;
use std::marker::PhantomData;

use crate::base::error::RequestError;
use crate::base::id::{ConnectionId, ObjectId, RequestId};
use crate::model::request::{Reply, Request};
use crate::model::rpc::Arguments;

/// The peer that a call came from. Each of its sessions numbers its requests from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    /// A client has one peer, and uses the default id for it.
    pub connection: ConnectionId,
    /// How often the connection had been resumed, or the client had reconnected.
    pub session: u64,
}

/// Where the response to a request is to go.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReturnAddress {
    pub origin: Origin,
    /// The request's index in the schema.
    pub rpc: usize,
    /// Its number on that connection.
    pub number: u64,
    pub object: Option<ObjectId>,
}

/// Answers one request, in this frame or a later one: give it to
/// [`Server::respond`](crate::Server::respond) or [`Client::respond`](crate::Client::respond).
/// Only the first response counts. Without any, the request times out.
pub struct Responder<R>(pub(crate) ReturnAddress, pub(super) PhantomData<fn(R)>);

// Written out because the derives would ask the same of `R`.
impl<R> Clone for Responder<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Responder<R> {}

impl<R> fmt::Debug for Responder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}

/// The outcome of a request: its response, or why there is none.
pub struct Response(Box<Contents>);

struct Contents {
    request: SentRequest,
    /// A [`Reply`], if one came.
    reply: Result<Arguments, RequestError>,
}

/// What a peer keeps of a request that it has made.
pub(crate) struct SentRequest {
    pub id: RequestId,
    pub name: &'static str,
    pub object: Option<ObjectId>,
    pub arguments: Arguments,
    /// What it counts towards the limit on undrained calls.
    pub weight: usize,
}

impl Response {
    pub(crate) fn new(request: SentRequest, reply: Result<Arguments, RequestError>) -> Self {
        Self(Box::new(Contents { request, reply }))
    }

    /// What the method that made the request returned.
    pub fn id(&self) -> RequestId {
        self.0.request.id
    }

    /// The request's name in the schema.
    pub fn name(&self) -> &'static str {
        self.0.request.name
    }

    /// The object that the request was made on, if any. It may have ended.
    pub fn object(&self) -> Option<ObjectId> {
        self.0.request.object
    }

    pub(super) fn weight(&self) -> usize {
        self.0.request.weight
    }

    /// If the request is an `R`: the request as it was given, `skip` fields included, and its outcome.
    pub fn get<R: Request>(&self) -> Option<(&R, Result<&R::Response, RequestError>)> {
        let request = self.0.request.arguments.downcast_ref()?;
        let outcome = self.0.reply.as_ref().map_err(|&error| error).and_then(|reply| {
            let reply = reply.downcast_ref::<Reply<R>>().expect(PAIRED);
            reply.value.as_ref().map_err(|&failure| failure.into())
        });
        Some((request, outcome))
    }

    /// Takes the same if the request is an `R`, and otherwise gives this back.
    pub fn take<R: Request>(self) -> Result<(R, Result<R::Response, RequestError>), Self> {
        if !self.0.request.arguments.is::<R>() {
            return Err(self);
        }
        let Contents { request, reply } = *self.0;
        let outcome =
            reply.and_then(|reply| Ok(reply.downcast::<Reply<R>>().expect(PAIRED).value?));
        Ok((*request.arguments.downcast().expect("it is an `R`"), outcome))
    }
}

const PAIRED: &str = "a reply is of its request's type";

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Response");
        fields.field("id", &self.id()).field("name", &self.name()).finish_non_exhaustive()
    }
}
