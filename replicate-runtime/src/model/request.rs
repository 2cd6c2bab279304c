//! Requests: RPCs that have a response.
//!
//! A response travels as a message of its own type, [`Reply`], which the schema registers beside its
//! request. So it is bounded, checked, queued and ordered as any other message is.

use std::marker::PhantomData;

use replicate_derive::Replicated;

use super::rpc::{Arguments, Rpc, RpcSpec, RpcType};
use super::value::PropertyType;
use crate::base::error::RequestError;
use crate::base::id::{ConnectionId, Handle, ObjectId};

/// An RPC with the key `response`. Its sender gets exactly one [`Response`](crate::Response) event.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a request",
    note = "give it a response, as in `#[rpc(to = \"Server\", response = bool)]`"
)]
pub trait Request: Rpc {
    /// The value of the `response` key.
    type Response: PropertyType + Send + Sync;

    /// What it is sent to: a `Handle` if it has the key `on`. Otherwise it is a `ConnectionId` for
    /// a request to a client, and `()` for one to the server.
    type To: Into<Addressee>;

    #[doc(hidden)]
    const __DERIVED: ();
}

/// A request that a client makes: `#[rpc(to = "Server", response = T)]`, with or without `on`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a request to the server",
    note = "that takes `#[rpc(to = \"Server\", response = Type)]`; an RPC without `response` goes by `call` or `send_message`"
)]
pub trait RequestToServer: Request {}

/// A request that the server makes: `#[rpc(to = "Client", response = T)]`, or with `on` and
/// `to = "Owner"`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a request to a client",
    note = "that takes `response = Type`, with `to = \"Client\"` or `\"Owner\"`; an RPC without `response` goes by `call` or `send_message`"
)]
pub trait RequestToClient: Request {}

/// A [`Request::To`] without its type.
#[doc(hidden)]
pub enum Addressee {
    Server,
    Connection(ConnectionId),
    Object(ObjectId),
}

impl From<()> for Addressee {
    fn from((): ()) -> Self {
        Self::Server
    }
}

impl From<ConnectionId> for Addressee {
    fn from(connection: ConnectionId) -> Self {
        Self::Connection(connection)
    }
}

impl<T> From<Handle<T>> for Addressee {
    fn from(object: Handle<T>) -> Self {
        Self::Object(object.id())
    }
}

/// Why a peer that has received a request sends no response.
#[derive(Clone, Copy, Debug, Replicated)]
#[rep(crate = crate)]
pub(crate) enum Failure {
    NoObject,
    NotOwner,
    Unsendable,
}

impl From<Failure> for RequestError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NoObject => Self::NoObject,
            Failure::NotOwner => Self::NotOwner,
            Failure::Unsendable => Self::Unsendable,
        }
    }
}

/// The message that answers the request `R`.
#[derive(Replicated)]
#[rep(crate = crate, name = "Response")]
pub(crate) struct Reply<R: Request> {
    pub value: Result<R::Response, Failure>,
    #[rep(skip)]
    request: PhantomData<R>,
}

impl<R: Request> Reply<R> {
    pub fn boxed(value: Result<R::Response, Failure>) -> Arguments {
        Box::new(Self { value, request: PhantomData })
    }
}

impl<R: Request> Rpc for Reply<R> {
    const __SPEC: RpcSpec = R::__SPEC.of_reply();
}

/// A [`Reply`], without its type.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct ReplyType {
    pub(crate) rpc: fn() -> RpcType,
    pub(crate) failed: fn(Failure) -> Arguments,
}

#[doc(hidden)]
impl ReplyType {
    pub const fn of<R: Request>() -> Self {
        Self { rpc: RpcType::of::<Reply<R>>, failed: |failure| Reply::<R>::boxed(Err(failure)) }
    }
}
