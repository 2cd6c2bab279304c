//! What a game learns of the calls that reach it, and of those that do not.

use std::fmt;
use std::ops::AddAssign;

use super::handler::Arguments;
use super::{Arrival, Callee, Rpc};
use crate::notify::{EventQueue, Queued};
use crate::schema::RegisteredRpc;
use crate::{EventObject, Handle, Replicated, Warning};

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

/// A call that no handler took, with the warning that explains it if one should have.
pub(crate) struct Unhandled(Call, Option<Warning>);

impl Unhandled {
    pub fn queue<E: Queued>(self, events: &mut EventQueue<E>, event: impl FnOnce(Call) -> E) {
        self.1.into_iter().for_each(|warning| events.warn(warning));
        events.push(event(self.0));
    }
}

impl Arrival {
    /// The error is the reason for which its caller is disconnected.
    pub fn validate(&self, rpc: &RegisteredRpc, callee: Option<&Callee<'_>>) -> Result<(), String> {
        (rpc.glue.validate)(&self.arguments, callee).map_err(|reason| match reason.as_str() {
            "" => format!("`{}`", rpc.name),
            _ => format!("`{}`: {reason}", rpc.name),
        })
    }

    pub fn run(
        self,
        rpc: &RegisteredRpc,
        target: Option<(EventObject, Callee<'_>)>,
    ) -> Option<Unhandled> {
        let (mut arguments, mut object, mut warning) = (self.arguments, None, None);
        if let Some((target, mut callee)) = target {
            arguments = (rpc.glue.handle)(arguments, &mut callee)?;
            object = Some(target);
            warning = (callee.missing_context)
                .map(|context| Warning::MissingContext { rpc: rpc.name, context });
        }
        let reliable_weight = rpc.spec.reliable.then_some(self.weight);
        let contents = Contents { name: rpc.name, object, arguments, reliable_weight };
        Some(Unhandled(Call(Box::new(contents)), warning))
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
