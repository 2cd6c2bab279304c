//! The public events, and the values that they carry.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::AddAssign;

use super::response::{Responder, Response, ReturnAddress};
use super::warning::Warning;
use crate::base::error::{DisconnectReason, Refusal};
use crate::base::id::{ConnectionId, Handle, LevelId, ObjectId, SpawnTicket};
use crate::base::mask::PropertySet;
use crate::model::declare::{PropertyDescriptor, Replicated, TypeDescriptor};
use crate::model::request::Request;
use crate::model::rpc::{Arguments, Rpc};
use crate::model::value::TypeRef;

/// Something that happened on a [`Server`](crate::Server).
#[derive(Debug)]
#[non_exhaustive]
pub enum ServerEvent {
    /// A client has passed the handshake. It gets no objects until it is
    /// [admitted](crate::Server::admit).
    #[non_exhaustive]
    Connected {
        /// Its connection.
        connection: ConnectionId,
    },
    /// A connection has ended, or its handshake has failed.
    #[non_exhaustive]
    Disconnected {
        /// The connection, which no call accepts after the next tick.
        connection: ConnectionId,
        /// Why.
        reason: DisconnectReason,
    },
    /// A client has [loaded](crate::Client::load_level) a level, and gets its objects from now on.
    #[non_exhaustive]
    LevelLoaded {
        /// Its connection.
        connection: ConnectionId,
        /// The level.
        level: LevelId,
    },
    /// An object was first copied to the shadow.
    #[non_exhaustive]
    Spawned {
        /// The object.
        object: EventObject,
    },
    /// Changes were copied to the shadow. They merge into this event until it is drained.
    #[non_exhaustive]
    Changed {
        /// The object.
        object: EventObject,
        /// The properties that changed.
        fields: Fields,
    },
    /// An object that had a `Spawned` event was despawned. Its value went to the caller of
    /// [`despawn`](crate::Server::despawn).
    #[non_exhaustive]
    Despawned {
        /// The object.
        object: EventObject,
    },
    /// A life of a pooled object was first copied to the shadow. It has no `Spawned` event.
    #[non_exhaustive]
    Acquired {
        /// The life.
        object: EventObject,
    },
    /// A life has ended. It has no `Despawned` event.
    #[non_exhaustive]
    Released {
        /// The life.
        object: EventObject,
    },
    /// A root object's owner has disconnected, and the object lives on without an owner. The event
    /// is left out if the object ends or gets another owner before the event is drained.
    #[non_exhaustive]
    OwnerLeft {
        /// The object, which was owned directly or through owning objects.
        object: EventObject,
        /// The connection that owned it.
        connection: ConnectionId,
    },
    /// A root object has another writer.
    #[non_exhaustive]
    WriterChanged {
        /// The object.
        object: EventObject,
        /// The client that wrote it, or `None` for the server.
        previous: Option<ConnectionId>,
        /// The client that writes it now, or `None` for the server.
        writer: Option<ConnectionId>,
        /// Whether `previous` left or ran out of time, so that its last writes may be missing.
        forced: bool,
    },
    /// There is another [master client](crate::Server::master), or none.
    #[non_exhaustive]
    MasterChanged {
        /// The new one.
        master: Option<ConnectionId>,
    },
    /// A client's [spawn](crate::Client::spawn) was accepted. `Spawned` follows.
    #[non_exhaustive]
    ClientSpawned {
        /// The object.
        object: EventObject,
        /// The client.
        connection: ConnectionId,
    },
    /// A client has sent a message, or called an RPC that has no handler. It has been validated.
    #[non_exhaustive]
    Call {
        /// The client's connection.
        caller: ConnectionId,
        /// The call.
        call: Call,
    },
    /// A [request](crate::Server::request) has ended. Each has exactly one of these.
    #[non_exhaustive]
    Response {
        /// The connection that was asked. It names none if the request's object had just ended.
        connection: ConnectionId,
        /// The request and its outcome.
        response: Response,
    },
    /// See [`Warning`].
    Warning(Warning),
    /// A client has acknowledged every object of its [sync](crate::SyncProgress).
    #[non_exhaustive]
    Synced {
        /// Its connection.
        connection: ConnectionId,
    },
    /// A client has been lost, and its connection is kept for the
    /// [grace period](crate::ServerConfig::grace_period). `Resumed` or `Disconnected` follows.
    #[non_exhaustive]
    Away {
        /// Its connection.
        connection: ConnectionId,
        /// Why.
        reason: DisconnectReason,
    },
    /// A client that was `Away` has passed the handshake again. It has no `Connected` event, and is
    /// sent its objects afresh, up to another `Synced`.
    #[non_exhaustive]
    Resumed {
        /// Its connection, which is the same as before.
        connection: ConnectionId,
    },
}

/// Something that happened on a [`Client`](crate::Client).
#[derive(Debug)]
#[non_exhaustive]
pub enum ClientEvent {
    /// The server has accepted the handshake.
    #[non_exhaustive]
    Connected {
        /// The id by which the server knows this client.
        connection: ConnectionId,
        /// Whether it has [resumed](crate::Server::resume_connection), and so is the same player as before.
        resumed: bool,
    },
    /// The connection has ended, or its handshake has failed. Each copy's `Despawned` came first.
    #[non_exhaustive]
    Disconnected {
        /// Why.
        reason: DisconnectReason,
    },
    /// The server asks this client to load a level. Nothing of it is sent until the game answers
    /// with [`load_level`](crate::Client::load_level).
    #[non_exhaustive]
    LoadLevel {
        /// The level.
        level: LevelId,
        /// The name that the server's game has given it.
        name: String,
    },
    /// Every copy in a level has ended, and nothing more of it will arrive. Each `LoadLevel` is
    /// followed by one of these, whether or not the game has answered it.
    #[non_exhaustive]
    UnloadLevel {
        /// The level.
        level: LevelId,
    },
    /// Objects that are placed in a loaded level have been despawned, perhaps out of this client's
    /// sight or before it joined. The `Despawned` of any copy came first.
    #[non_exhaustive]
    PlacedDestroyed {
        /// The level.
        level: LevelId,
        /// Their keys. Each comes once.
        keys: Vec<u64>,
    },
    /// A copy has appeared, and its handlers have run.
    #[non_exhaustive]
    Spawned {
        /// The object.
        object: EventObject,
    },
    /// A copy has changed. Later changes merge into this event until it is drained.
    #[non_exhaustive]
    Changed {
        /// The object.
        object: EventObject,
        /// The properties that changed, and those that refer to an object that came or went.
        fields: Fields,
    },
    /// A life of a pooled object has begun: its copy has its starting state, and its handlers and
    /// its `acquired` hook have run. `Spawned` came first if there was no parked copy to reuse.
    #[non_exhaustive]
    Acquired {
        /// The life. It has the tag that the copy had in its last one.
        object: EventObject,
    },
    /// A life has ended here, and its copy is parked. `Despawned` comes only when a parked copy
    /// is dropped, with the id of its last life.
    #[non_exhaustive]
    Released {
        /// The life.
        object: EventObject,
        /// Why: `Destroyed` if the server released it.
        reason: DespawnReason,
    },
    /// The client fell so far behind that some lives of a pooled object were left out.
    #[non_exhaustive]
    LivesMissed {
        /// Their type.
        object_type: TypeRef,
        /// How many.
        count: u64,
    },
    /// The object of a `keep_when_irrelevant` type is no longer relevant. Its copy stays, frozen.
    #[non_exhaustive]
    InterestExit {
        /// The object.
        object: EventObject,
    },
    /// A frozen copy is relevant again, and has been brought up to date.
    #[non_exhaustive]
    InterestEnter {
        /// The object.
        object: EventObject,
    },
    /// A copy has ended.
    #[non_exhaustive]
    Despawned {
        /// The object.
        object: EventObject,
        /// Why.
        reason: DespawnReason,
        /// The copy as it last was, `skip` fields included.
        value: DespawnedValue,
    },
    /// The server has sent a message, or called an RPC that has no handler. A call comes after its
    /// copy's `Spawned` and before its `Despawned`.
    #[non_exhaustive]
    Call {
        /// The call.
        call: Call,
    },
    /// A [request](crate::Client::request) has ended. Each has exactly one of these.
    #[non_exhaustive]
    Response {
        /// The request and its outcome.
        response: Response,
    },
    /// This client writes an object or subobject from now on. Its copy has the server's values.
    #[non_exhaustive]
    AuthorityGained {
        /// The object.
        object: EventObject,
    },
    /// This client no longer writes it. Each `AuthorityGained` is followed by one of these.
    #[non_exhaustive]
    AuthorityLost {
        /// The object.
        object: EventObject,
    },
    /// The server has refused this client's [claim](crate::Client::request_authority).
    #[non_exhaustive]
    AuthorityRefused {
        /// The object.
        object: ObjectId,
        /// Why.
        reason: Refusal,
    },
    /// Another client wants an object that this one writes, and can be
    /// [handed](crate::Client::hand_over) it.
    #[non_exhaustive]
    AuthorityRequested {
        /// The object.
        object: ObjectId,
        /// The other client.
        by: ConnectionId,
    },
    /// The server has overruled properties that this client writes. The copy has its values.
    #[non_exhaustive]
    Corrected {
        /// The object.
        object: EventObject,
        /// The properties.
        fields: Fields,
    },
    /// The server has answered a [spawn](crate::Client::spawn). The copy may come before or after.
    #[non_exhaustive]
    SpawnAnswered {
        /// What `spawn` returned.
        ticket: SpawnTicket,
        /// The new object, or why there is none.
        outcome: Result<ObjectId, Refusal>,
    },
    /// There is another [master client](crate::Client::master), or none.
    #[non_exhaustive]
    MasterChanged {
        /// The new one.
        master: Option<ConnectionId>,
    },
    /// The server has refused a [request](crate::Client::request_key) for an interest key.
    #[non_exhaustive]
    KeyRefused {
        /// The key.
        key: u64,
        /// [`Refusal::Quota`] at [`keys_per_client`](crate::ServerConfig::keys_per_client), and
        /// otherwise [`Refusal::NotAllowed`].
        reason: Refusal,
    },
    /// See [`Warning`].
    Warning(Warning),
    /// The server has made a [spawn](crate::Step::spawn) that this client predicted. The object is
    /// predicted and drawn under the server's id from now on.
    #[non_exhaustive]
    SpawnConfirmed {
        /// The id that the step gave it.
        provisional: ObjectId,
        /// The server's id. The copy may come before or after.
        object: ObjectId,
    },
    /// The server has not made a [spawn](crate::Step::spawn) that this client predicted.
    #[non_exhaustive]
    SpawnWithdrawn {
        /// The id that the step gave it.
        provisional: ObjectId,
    },
    /// The server has not had an [effect](crate::Step::emit) that this client predicted and ran.
    #[non_exhaustive]
    EffectCancelled {
        /// The effect, as it ran.
        call: Call,
    },
    /// The server's game has [admitted](crate::Server::admit) this client. It comes before any
    /// copy or call, and starts the [first sync](crate::Client::sync_progress).
    Admitted,
    /// A [sync](crate::SyncProgress) is complete: each of its objects has arrived, or has
    /// ended or stopped being relevant.
    Synced,
}

/// Why a client's copy ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DespawnReason {
    /// The server despawned the object. The copy has its final state.
    Destroyed,
    /// The object lives on, but is no longer relevant to this client.
    Irrelevant,
    /// The connection ended.
    Disconnected,
    /// The copy was parked, and the server has taken its object out of the pool.
    Trimmed,
    /// The server has [torn the object off](crate::Server::tear_off). The copy has its final state, and
    /// the game is to go on with it.
    TornOff,
}

/// The object that an event is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventObject {
    pub(crate) id: ObjectId,
    pub(crate) object_type: TypeRef,
    pub(crate) tag: Option<u64>,
}

impl ClientEvent {
    /// The copy that has begun, changed or ended, if that is what the event says. For a game that
    /// keeps its own version of each copy, these are the events after which to read it again.
    pub fn touched(&self) -> Option<EventObject> {
        match *self {
            Self::Spawned { object }
            | Self::Acquired { object }
            | Self::Changed { object, .. }
            | Self::Corrected { object, .. }
            | Self::Released { object, .. }
            | Self::Despawned { object, .. } => Some(object),
            _ => None,
        }
    }
}

impl EventObject {
    /// Its id.
    pub fn id(self) -> ObjectId {
        self.id
    }

    /// Its handle, if it is a `T`.
    pub fn handle<T: Replicated>(self) -> Option<Handle<T>> {
        self.object_type.is::<T>().then(|| self.id.into())
    }

    /// Its type.
    pub fn object_type(self) -> TypeRef {
        self.object_type
    }

    /// The object's tag on this peer at the time when the event was drained. If the object was gone
    /// by then, this is the tag that it had when the event happened.
    pub fn tag(self) -> Option<u64> {
        self.tag
    }
}

impl From<EventObject> for ObjectId {
    fn from(object: EventObject) -> Self {
        object.id
    }
}

/// Some of an object's properties.
#[derive(Clone)]
pub struct Fields {
    pub(crate) descriptor: &'static TypeDescriptor,
    pub(crate) set: PropertySet,
}

impl Fields {
    /// Whether the property of this name is among them.
    pub fn contains(&self, name: &str) -> bool {
        self.iter().any(|property| property.name() == name)
    }

    /// The properties, in field order.
    pub fn iter(&self) -> impl Iterator<Item = &'static PropertyDescriptor> {
        self.set.iter().map(|index| &self.descriptor.properties()[index])
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(PropertyDescriptor::name)).finish()
    }
}

/// The value of a copy that has ended.
#[derive(Debug)]
pub struct DespawnedValue(pub(crate) Box<dyn Any + Send + Sync>);

impl DespawnedValue {
    /// The value, if it is a `T`.
    pub fn get<T: Replicated>(&self) -> Option<&T> {
        self.0.downcast_ref()
    }

    /// Takes the value if it is a `T`, and otherwise gives this back.
    pub fn take<T: Replicated>(self) -> Result<T, Self> {
        self.0.downcast().map(|value| *value).map_err(Self)
    }
}

/// A message, or an RPC that has no handler.
pub struct Call(Box<Contents>);

struct Contents {
    name: &'static str,
    object: Option<EventObject>,
    arguments: Arguments,
    /// For a reliable call, how much it counts towards the limit on undrained calls.
    reliable_weight: Option<usize>,
    /// Only a request has one.
    return_address: Option<ReturnAddress>,
}

impl Call {
    pub(crate) fn new(
        name: &'static str,
        object: Option<EventObject>,
        arguments: Arguments,
        reliable_weight: Option<usize>,
        return_address: Option<ReturnAddress>,
    ) -> Self {
        Self(Box::new(Contents { name, object, arguments, reliable_weight, return_address }))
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

    pub(super) fn object_mut(&mut self) -> Option<&mut EventObject> {
        self.0.object.as_mut()
    }

    pub(super) fn reliable_weight(&self) -> Option<usize> {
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

    /// As [`take`](Self::take) for a request, with the means to answer it.
    pub fn take_request<R: Request>(self) -> Result<(R, Responder<R>), Self> {
        let Some(address) = self.0.return_address else { return Err(self) };
        Ok((self.take()?, Responder(address, PhantomData)))
    }

    /// Whether it is a request, whose sender waits for a response.
    pub fn is_request(&self) -> bool {
        self.0.return_address.is_some()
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
    /// The client was [away](crate::ServerEvent::Away), or had not confirmed a reliable call when
    /// it went away.
    pub away: u64,
}

impl DroppedCalls {
    /// The sum over all causes.
    pub fn total(&self) -> u64 {
        self.not_permitted
            + self.no_object
            + self.over_rate
            + self.malformed
            + self.no_room
            + self.away
    }
}

impl AddAssign for DroppedCalls {
    fn add_assign(&mut self, other: Self) {
        self.not_permitted += other.not_permitted;
        self.no_object += other.no_object;
        self.over_rate += other.over_rate;
        self.malformed += other.malformed;
        self.no_room += other.no_room;
        self.away += other.away;
    }
}
