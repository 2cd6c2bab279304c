//! The client: it turns the server's packets into copies of objects, and sends back
//! acknowledgements, calls and writes.
//!
//! [`Client`] is a front over these parts. Its public methods are in `api`.
//!
//! | Module | Part | Job |
//! |---|---|---|
//! | `session` | [`Session`] | The handshake, acknowledgements, time-outs and closing |
//! | `channel` | [`ClientChannel`] | Messages to and from the server |
//! | `authority` | [`Writer`] | The objects that this client writes |
//! | `replica` | [`Copies`] | The copies: decodes packets, writes values and runs handlers |
//! | `predict` | [`Predictor`] | Inputs, and the predicted objects |
//! | `requests` | | The requests that wait for responses, and the replies that wait to be sent |
//! | `smooth` | | The server's clock, interpolation and forecasts |
//!
//! `session` drives the others. No part does I/O or reads a clock, and no bytes from the server can
//! cause a panic or an unbounded allocation. The game calls the client, or a transport does for it.

mod api;
mod authority;
mod channel;
mod predict;
mod replica;
mod requests;
mod session;
mod smooth;

use std::fmt;
use std::time::Duration;

pub(crate) use predict::ClientStep;
pub use predict::{Prediction, PredictionStats};
pub use replica::ReceiveHook;
pub use smooth::{Corrected, Correction, Forecast, ServerClock, Smoothing};

use self::authority::Writer;
use self::channel::ClientChannel;
use self::predict::Predictor;
use self::replica::Copies;
use self::session::{Parts, Session};
#[cfg(doc)]
use crate::base::error::Error;

/// Holds copies of the server's objects, and keeps them up to date from its packets.
///
/// It does no I/O and reads no clock. Give it each packet that arrives with
/// [`receive`](Self::receive), and call [`send`](Self::send) every frame. Times are from any
/// start that the game likes.
///
/// `client[handle]` is [`get`](Self::get) or [`get_mut`](Self::get_mut) for a copy that must be
/// there: it panics without one.
///
/// # Errors
///
/// A refused call changes nothing. Each method lists its own errors, and these are common to all:
///
/// | Error | When |
/// |---|---|
/// | [`Error::NoSuchObject`] | The client has no copy of an object, or a handle is of another type. |
/// | [`Error::Unregistered`] | A type or RPC is not in the schema. |
/// | [`Error::Disconnected`] | Something is to be sent, and the connection has ended. |
/// | [`Error::QueueFull`] | Something is to be sent reliably, and the queue is full. |
/// | [`Error::NotWriter`] | A setting for writes is given to an object that this client does not write. |
/// | [`Error::IsSubobject`] | A call about authority is given a subobject in place of its root. |
/// | [`Error::OutOfRange`] | A number is outside the range that the method states. |
pub struct Client {
    session: Session,
    channel: ClientChannel,
    writer: Writer,
    copies: Copies,
    /// Set if any type has `input`, `predict` or `rewind`.
    predictor: Option<Box<Predictor>>,
    /// Whether a frame has begun since the game last predicted.
    is_in_frame: bool,
    smoothing: Smoothing,
    /// The transport's measure of the round trip, if it has given one.
    round_trip: Option<Duration>,
}

impl Client {
    /// The session, and the parts that it drives.
    fn split(&mut self) -> (&mut Session, Parts<'_>) {
        let Self { session, channel, writer, copies, predictor, .. } = self;
        (session, Parts { channel, writer, copies, predictor: predictor.as_deref_mut() })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Client");
        fields.field("connection", &self.connection_id()).field("server_tick", &self.server_tick());
        fields.finish_non_exhaustive()
    }
}
