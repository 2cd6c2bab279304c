//! Warnings: cases in which the library could not do what the game asked, and carried on.

use std::fmt;
use std::mem::{Discriminant, discriminant};

use foldhash::HashSet;

use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::model::value::{Bound, Overflow};

/// Something that the library did not do as the game wrote it. Each is also logged with
/// `tracing`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// A value did not fit its field, so copies differ from the live value, which is left
    /// alone. It is raised once for each field of a registered type and kind of bound.
    #[non_exhaustive]
    OutOfBounds {
        /// The first object in which it happened. For a message it names none.
        object: ObjectId,
        /// The type that declares the field, which may be nested in the object's.
        type_name: &'static str,
        /// The field.
        field: &'static str,
        /// What the value went past.
        bound: Bound,
    },
    /// An object's position has a NaN or an infinity, so it is near no viewer. It is raised once
    /// for each type.
    #[non_exhaustive]
    InvalidPosition {
        /// The first object in which it happened.
        object: ObjectId,
        /// Its type.
        type_name: &'static str,
    },
    /// A dormant object was written while the server
    /// [holds such writes](crate::ServerConfig::hold_dormant_writes), so the change waits for a
    /// flush. It is raised once for each type.
    #[non_exhaustive]
    DormantWrite {
        /// The first object in which it happened.
        object: ObjectId,
        /// Its type.
        type_name: &'static str,
    },
    /// An RPC's handler takes a context that has not been given to `set_context`, so the call
    /// follows as an event.
    #[non_exhaustive]
    MissingContext {
        /// The RPC.
        rpc: &'static str,
        /// The context's type.
        context: &'static str,
    },
    /// The handler of a request returned a value that cannot be sent, so the request has ended with
    /// [`RequestError::Unsendable`](crate::RequestError::Unsendable).
    #[non_exhaustive]
    UnsendableResponse {
        /// The request.
        rpc: &'static str,
        /// What is wrong with the value.
        error: Box<Error>,
    },
    /// An owner-only pooled object has been acquired for a different owner than in its last life.
    /// Everything works, but the parked copy is on the old owner's client and cannot be reused. It
    /// is raised once for each type.
    #[non_exhaustive]
    PooledOwnerChanged {
        /// The first life in which it happened.
        object: ObjectId,
        /// Its type.
        type_name: &'static str,
    },
    /// The event queue was full, so its oldest events were dropped.
    #[non_exhaustive]
    EventsDropped {
        /// How many.
        count: u64,
    },
    /// A connection is to predict more than the limit of state, so some of those objects are only
    /// interpolated. It is raised once.
    #[non_exhaustive]
    TooMuchPredicted {
        /// The first object that was left out.
        object: ObjectId,
    },
    /// The server ticks over a tenth faster or slower than its schema's
    /// [tick rate](crate::SchemaBuilder::tick_rate), by which clients make inputs. It is raised once.
    #[non_exhaustive]
    WrongTickRate {
        /// The ticks that it runs in a second.
        measured: f64,
    },
}

/// Remembers which [`Warning::OutOfBounds`] have been raised, so that each is raised once. The key
/// is the index of the type or RPC, the declaring type, the field and the kind of bound.
#[derive(Default)]
pub(crate) struct OverflowWarnings(
    HashSet<(usize, &'static str, &'static str, Discriminant<Bound>)>,
);

impl OverflowWarnings {
    /// The warning for an overflow in the type or RPC at `index`, unless it has been raised before.
    pub fn once(&mut self, index: usize, object: ObjectId, overflow: Overflow) -> Option<Warning> {
        let Overflow { owner: type_name, field, bound, .. } = overflow;
        let is_new = self.0.insert((index, type_name, field, discriminant(&bound)));
        is_new.then_some(Warning::OutOfBounds { object, type_name, field, bound })
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfBounds { object, type_name, field, bound } => {
                write!(f, "`{type_name}.{field}` of object {object} {bound}")
            }
            Self::InvalidPosition { object, type_name } => {
                write!(
                    f,
                    "the position of `{type_name}` {object} is not finite, so no viewer is near it"
                )
            }
            Self::DormantWrite { object, type_name } => {
                write!(
                    f,
                    "`{type_name}` {object} was written while dormant; the change waits for a flush"
                )
            }
            Self::MissingContext { rpc, context } => {
                write!(f, "the handler of `{rpc}` takes a `{context}`; give one to `set_context`")
            }
            Self::UnsendableResponse { rpc, error } => {
                write!(f, "the response to `{rpc}` cannot be sent: {error}")
            }
            Self::PooledOwnerChanged { object, type_name } => {
                write!(
                    f,
                    "owner-only `{type_name}` {object} has a new owner, who cannot reuse its parked copy"
                )
            }
            Self::TooMuchPredicted { object } => {
                write!(f, "object {object} is past the limit of what one client can predict")
            }
            Self::WrongTickRate { measured } => {
                write!(
                    f,
                    "the server ticks at {measured:.1} Hz, and not at the schema's `tick_rate`; see `Server::until_tick`"
                )
            }
            Self::EventsDropped { count } => {
                write!(f, "{count} events were dropped because the queue was not drained")
            }
        }
    }
}
