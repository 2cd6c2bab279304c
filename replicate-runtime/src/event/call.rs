//! What a game learns of the calls that reach it, and of those that do not.

use std::fmt;
use std::ops::AddAssign;

use super::kinds::EventObject;
use crate::base::id::Handle;
use crate::model::declare::Replicated;
use crate::model::rpc::{Arguments, Rpc};

/// A message, or an RPC that has no handler.
pub struct Call(Box<Contents>);

struct Contents {
    name: &'static str,
    object: Option<EventObject>,
    arguments: Arguments,
    /// Its weight, if it is reliable.
    reliable_weight: Option<usize>,
}

impl Call {
    pub(crate) fn new(
        name: &'static str,
        object: Option<EventObject>,
        arguments: Arguments,
        reliable_weight: Option<usize>,
    ) -> Self {
        Self(Box::new(Contents { name, object, arguments, reliable_weight }))
    }

    /// The RPC's name in the schema.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// The object that it was called on. A message has none.
    pub fn object(&self) -> Option<EventObject> {
        self.0.object
    }

    /// The handle of that object, if it is a `T`.
    pub fn handle<T: Replicated>(&self) -> Option<Handle<T>> {
        self.object()?.handle()
    }

    pub(crate) fn object_mut(&mut self) -> Option<&mut EventObject> {
        self.0.object.as_mut()
    }

    pub(crate) fn reliable_weight(&self) -> Option<usize> {
        self.0.reliable_weight
    }

    /// The arguments, if it is an `R`.
    pub fn get<R: Rpc>(&self) -> Option<&R> {
        self.0.arguments.downcast_ref()
    }

    /// Takes the arguments if it is an `R`, and otherwise gives this back.
    pub fn take<R: Rpc>(mut self) -> Result<R, Self> {
        match self.0.arguments.downcast() {
            Ok(arguments) => Ok(*arguments),
            Err(arguments) => {
                self.0.arguments = arguments;
                Err(self)
            }
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Call");
        fields.field("name", &self.name()).field("object", &self.object()).finish_non_exhaustive()
    }
}

/// How many calls and messages a peer has dropped, by cause. Those that the network loses are
/// not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DroppedCalls {
    /// The caller did not own the object, did not have it, or had not been admitted.
    pub not_permitted: u64,
    /// The object of a client's call was gone, or a client had no copy to run an unreliable call on.
    pub no_object: u64,
    /// Pieces of unreliable calls came faster than the
    /// [rate limit](crate::ServerConfig::client_call_rate).
    pub over_rate: u64,
    /// An unreliable call did not decode.
    pub malformed: u64,
    /// An unreliable call found no room in the queue, or in a second's packets. Or a reliable one
    /// was not known to have arrived when a disconnect ran out of time.
    pub no_room: u64,
}

impl DroppedCalls {
    /// The sum over all causes.
    pub fn total(&self) -> u64 {
        self.not_permitted + self.no_object + self.over_rate + self.malformed + self.no_room
    }
}

impl AddAssign for DroppedCalls {
    fn add_assign(&mut self, other: Self) {
        self.not_permitted += other.not_permitted;
        self.no_object += other.no_object;
        self.over_rate += other.over_rate;
        self.malformed += other.malformed;
        self.no_room += other.no_room;
    }
}
