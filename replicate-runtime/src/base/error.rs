//! The errors that the library returns.

use std::fmt;

use super::condition::Condition;
use super::id::{BLOCK_SIZE, ConnectionId, LevelId, MAX_BLOCKS, NodeId, ObjectId};
use super::limits::{MAX_DEPTH, MAX_FRAME_WEIGHT, MAX_LEVELS, MAX_OPEN_REQUESTS, MAX_SUBOBJECTS};

/// Why a call on a server or client was refused. A refused call changes nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The object has ended, has not reached this client, or is not of the handle's type.
    #[error("object {0} is absent, or of another type")]
    NoSuchObject(ObjectId),
    /// The connection has closed, or never existed.
    #[error("there is no open connection {0}")]
    NoSuchConnection(ConnectionId),
    /// The type or RPC is not in the schema.
    #[error("`{0}` is not in the schema; add it with `register`, or an RPC with `register_rpc`")]
    Unregistered(&'static str),
    /// The type's handlers take a context that the server has not been given.
    #[error("handlers take a `{0}`; give one to `Server::set_context`")]
    MissingContext(&'static str),
    /// The type has no property of that name.
    #[error("`{type_name}` has no property `{property}`")]
    #[non_exhaustive]
    NoSuchProperty {
        /// The object's type.
        type_name: &'static str,
        /// The name that was asked for.
        property: String,
    },
    /// The property was not declared with the condition that the call switches.
    #[error("`{type_name}.{property}` is not declared `cond = \"{needed}\"`")]
    #[non_exhaustive]
    WrongCondition {
        /// The object's type.
        type_name: &'static str,
        /// The property.
        property: &'static str,
        /// The condition that the call needs.
        needed: Condition,
    },
    /// A `Dynamic` property or a subobject cannot be given this condition.
    #[error("the condition `{0}` cannot be set at run time here")]
    InvalidCondition(Condition),
    /// The object would own itself, directly or through others.
    #[error("object {0} would own itself")]
    OwnershipCycle(ObjectId),
    /// The object's relevancy would depend on itself, through parents, owners or dependents.
    #[error("the relevancy of object {0} would depend on itself")]
    RelevancyCycle(ObjectId),
    /// The call is for root objects. A subobject takes that setting from its root.
    #[error("object {0} is a subobject, and takes that from its root")]
    IsSubobject(ObjectId),
    /// The call is for subobjects.
    #[error("object {0} is not a subobject")]
    NotSubobject(ObjectId),
    /// The parent has a subobject of that type already.
    #[error("the parent has a `{0}` already")]
    DuplicateComponent(&'static str),
    /// The type is a singleton, and its object is live.
    #[error("there is a `{0}` already, and it is a singleton; change that one, or despawn it")]
    DuplicateSingleton(&'static str),
    /// This root has 4,096 subobjects, or the new one would be nested more than 32 deep.
    #[error("object {0} can have at most {MAX_SUBOBJECTS} subobjects, nested {MAX_DEPTH} deep")]
    TooManySubobjects(ObjectId),
    /// The object was spawned, not acquired.
    #[error("object {0} is not from a pool; despawn it")]
    NotPooled(ObjectId),
    /// The pool of this type is at its [limit](crate::PoolLimit).
    #[error("the pool of `{0}` is at its limit")]
    PoolFull(&'static str),
    /// A place or a direction has a NaN or an infinity.
    #[error("a position or direction is not finite")]
    NotFinite,
    /// The type has a `position` field, which is where its objects are.
    #[error("`{0}` has a `position` field; write to that")]
    HasPositionField(&'static str),
    /// A viewer cannot follow an object that is nowhere.
    #[error("object {0} has no position to follow; give it a `position` field or `set_position`")]
    NoPosition(ObjectId),
    /// The call is for types that have `body` fields.
    #[error("`{0}` has no `body` fields; mark at least its position with `body = \"position\"`")]
    NoBody(&'static str),
    /// An object of this type was routed into no node.
    #[error("no node takes this `{0}`; route it into at least one")]
    Unrouted(&'static str),
    /// The node is not of this server.
    #[error("the graph has no {0}")]
    NoSuchNode(NodeId),
    /// The object is not routed into the node that was asked to list it.
    #[error("object {0} is not routed into that node")]
    NotInNode(ObjectId),
    /// The graph has [`NodeId::MAX_ADDED`] nodes of the game's already.
    #[error("the graph is at its limit of {} added nodes", NodeId::MAX_ADDED)]
    TooManyNodes,
    /// The server has not been given a [`SpatialHash`](crate::SpatialHash).
    #[error("there is no spatial hash; give one to `Server::set_spatial_hash`")]
    NoSpatialHash,
    /// Only an object that is [`DormantPartial`](crate::Dormancy::DormantPartial) can be dormant
    /// for some connections.
    #[error("object {0} is not `DormantPartial`")]
    NotPartlyDormant(ObjectId),
    /// The level has closed, or never existed.
    #[error("there is no open level {0}")]
    NoSuchLevel(LevelId),
    /// An object could not be placed in a [`Level`](crate::Level).
    #[error("the object with key {key} cannot be placed: {fault}")]
    #[non_exhaustive]
    InvalidLevel {
        /// The key of the first such object.
        key: u64,
        /// Why.
        fault: LevelFault,
    },
    /// The level that a client has loaded is not the server's.
    #[error("the level {name:?} is not the server's: {difference}")]
    #[non_exhaustive]
    LevelMismatch {
        /// The server's name for the level.
        name: String,
        /// How the two differ.
        difference: LevelDifference,
    },
    /// The object is placed in a level, which it cannot leave.
    #[error("object {0} is placed in its level; despawn it, and spawn its value")]
    IsPlaced(ObjectId),
    /// The server has as many levels open as it can: 65,536.
    #[error("the server is at its limit of {MAX_LEVELS} levels")]
    TooManyLevels,
    /// An RPC to the owner was called on an object that no connection owns.
    #[error("object {0} has no owner to call")]
    NoOwner(ObjectId),
    /// The reliable calls that the peer has yet to take have reached their limit.
    #[error("the queue of reliable calls is at its limit, `call_queue_bytes`")]
    QueueFull,
    /// 1,024 requests to that peer wait for their responses, or the game has left too many of its
    /// responses and calls undrained.
    #[error("{MAX_OPEN_REQUESTS} requests to that peer are open, or too many events are undrained")]
    TooManyRequests,
    /// A call is past its limit, or an opaque argument is over its `max_len`.
    #[error("`{rpc}`, or a value in it, takes more than {max_len} bytes")]
    #[non_exhaustive]
    CallTooLarge {
        /// The RPC.
        rpc: &'static str,
        /// The bound that it passed.
        max_len: usize,
    },
    /// A value in a client's spawn is past its limit.
    #[error("`{type_name}.{field}` is past the limit of {limit} bytes")]
    #[non_exhaustive]
    ValueTooLarge {
        /// The type that declares the field.
        type_name: &'static str,
        /// The field that is or holds the value.
        field: &'static str,
        /// The limit in bytes.
        limit: usize,
    },
    /// A client's call, input or spawn has a NaN or an infinity in a field without `non_finite`.
    #[error("`{type_name}.{field}` holds a NaN or an infinity, which takes the key `non_finite`")]
    #[non_exhaustive]
    ValueNotFinite {
        /// The type that declares the field.
        type_name: &'static str,
        /// The field that is or holds the float.
        field: &'static str,
    },
    /// A [`ResumeTicket`](crate::ResumeTicket) is of no use.
    #[error("the ticket is not this server's, has been used, or is for a player who has left")]
    InvalidTicket,
    /// The type has no `authority` key.
    #[error("no client can write a `{0}`; put `#[rep(authority = \"...\")]` on it")]
    NoAuthorityKey(&'static str),
    /// The object's transfer mode is [`Master`](crate::Transfer::Master).
    #[error("object {0} belongs to the master client; change the master or its transfer mode")]
    FollowsMaster(ObjectId),
    /// This client does not write the object.
    #[error("this client does not write object {0}")]
    NotWriter(ObjectId),
    /// A client's spawn gives a value other than the default to a property of the server's.
    #[error("`{type_name}.{property}` is the server's to write; leave it at its default")]
    #[non_exhaustive]
    ServerProperty {
        /// The object's type.
        type_name: &'static str,
        /// The property.
        property: &'static str,
    },
    /// The server would refuse what the client asks, for this reason.
    #[error("refused: {0}")]
    Refused(Refusal),
    /// The client's connection has ended.
    #[error("the connection has ended")]
    Disconnected,
    /// A setting is outside its range.
    #[error("{setting} is {}, and must be {}", as_written(*value), requirement(*min, *max))]
    #[non_exhaustive]
    OutOfRange {
        /// The setting's name.
        setting: &'static str,
        /// What it was given.
        value: f64,
        /// The least that it can be.
        min: f64,
        /// The most that it can be.
        max: f64,
    },
    /// The server holds as many objects as it can: 16,777,216, in blocks of 64 of one type.
    #[error("the server is at its limit of {} objects", MAX_BLOCKS * BLOCK_SIZE)]
    TooManyObjects,
    /// The server holds as many connections as it can: 65,536.
    #[error("the server is at its limit of {} connections", ConnectionId::LIMIT)]
    TooManyConnections,
    /// The operating system did not start one of the threads that the settings ask for.
    #[error("a thread for building packets did not start: {0}")]
    NoThread(std::io::ErrorKind),
    /// This client does not own the object, so it cannot give it an input.
    #[error("this client does not own object {0}; on the server, give it with `set_owner`")]
    NotOwner(ObjectId),
    /// The inputs of the objects that this client controls are at their limit.
    #[error("the inputs of one tick are at their limit of {} numbers", MAX_FRAME_WEIGHT)]
    TooManyInputs,
}

impl Error {
    /// Checks that a setting is in its range. A NaN is not.
    pub(crate) fn check_range(
        setting: &'static str,
        value: f64,
        min: f64,
        max: f64,
    ) -> Result<(), Self> {
        match (min..=max).contains(&value) {
            true => Ok(()),
            false => Err(Self::OutOfRange { setting, value, min, max }),
        }
    }
}

/// Formats a number without the spurious digits that widening an `f32` adds to it.
fn as_written(number: f64) -> String {
    let narrow = number as f32;
    let was_widened = number.fract() != 0.0 && f64::from(narrow) == number;
    if was_widened { narrow.to_string() } else { number.to_string() }
}

fn requirement(min: f64, max: f64) -> String {
    if (min, max) == (f32::MIN_POSITIVE.into(), f32::MAX.into()) {
        "positive and finite".to_owned()
    } else if max.is_infinite() {
        format!("at least {}", as_written(min))
    } else {
        format!("from {} to {}", as_written(min), as_written(max))
    }
}

/// Why a [request](crate::Request) has ended without a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// Its `timeout` has passed. It may have run, or may still run, and a late response is dropped.
    #[error("the request timed out")]
    TimedOut,
    /// The connection has ended. The request may have run.
    #[error("the connection ended before the response came")]
    Disconnected,
    /// Its object is gone, or is not relevant to the client that asked. It has not run.
    #[error("the object is gone or not relevant")]
    NoObject,
    /// The client that asked does not own the object, and the RPC lacks `any_caller`. It has not run.
    #[error("only the object's owner may make this request")]
    NotOwner,
    /// It has run, and its handler returned a value that cannot be sent, such as one past its limit.
    /// The handler's side has a [`Warning`](crate::Warning) with the reason.
    #[error("the request ran, and its response could not be sent")]
    Unsendable,
}

/// Why an object could not be placed in a [`Level`](crate::Level).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LevelFault {
    /// Another object has its key.
    #[error("another object has that key")]
    DuplicateKey,
    /// Its parent had not been placed before it.
    #[error("its parent must be placed first")]
    NoParent,
    /// Its root has 4,096 subobjects, or it would be nested more than 32 deep.
    #[error("a root can have at most {MAX_SUBOBJECTS} subobjects, nested {MAX_DEPTH} deep")]
    TooManySubobjects,
    /// Its type is a singleton, which belongs to the whole server.
    #[error("a singleton must be spawned, not placed")]
    Singleton,
}

/// How a client's [`Level`](crate::Level) differs from the server's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LevelDifference {
    /// In the number of placed objects.
    #[error("the server's has {server} objects, and the client's {client}")]
    #[non_exhaustive]
    Count {
        /// The server's.
        server: u64,
        /// The client's.
        client: u64,
    },
    /// In an object's key, type or parent.
    #[error("an object has another key, type or parent")]
    Keys,
    /// In the value of a property.
    #[error("an object has other values")]
    Values,
}

/// Why a connection ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DisconnectReason {
    /// The game called [`Server::disconnect`](crate::Server::disconnect), with this message.
    #[error("the server closed the connection: {0}")]
    ClosedByServer(String),
    /// The game called [`Client::disconnect`](crate::Client::disconnect).
    #[error("the client closed the connection")]
    ClosedByClient,
    /// Nothing new was heard from the peer within the time-out.
    #[error("the connection timed out")]
    TimedOut,
    /// The client kept the connection alive, but left a despawn unacknowledged for three time-outs,
    /// or for thirty if it was waiting for bandwidth. The server cannot hold a despawned object's
    /// state for ever.
    #[error("the client left a despawn unacknowledged for several times the server's `timeout`")]
    Stalled,
    /// An update larger than a packet arrived whole and did not decode, so it cannot be resent.
    #[error("a large update was corrupt")]
    CorruptUpdate,
    /// One update of a root and its subobjects is larger than 256 MiB, and larger than the bounds
    /// of the largest type allow.
    #[error("an update of an object and its subobjects is past the limit of 256 MiB")]
    UpdateTooLarge,
    /// A call failed its validation. The text has the RPC's name, and what the validator said.
    #[error("a call failed validation: {0}")]
    InvalidCall(String),
    /// A reliable call arrived whole and did not decode.
    #[error("a reliable call was corrupt")]
    CorruptCall,
    /// The client fell too far behind with reliable calls, which cannot be dropped.
    #[error(
        "reliable calls were waiting past four times `call_queue_bytes`, or 64 MiB on the client"
    )]
    CallOverflow,
    /// An opaque value did not decode, so the two sides have different types in that field.
    #[error(
        "the opaque value `{type_name}.{field}` did not decode; give it one type on both sides"
    )]
    #[non_exhaustive]
    OpaqueMismatch {
        /// The type that declares the field.
        type_name: String,
        /// The field.
        field: String,
    },
    /// The transport could not make or keep the connection, for this reason.
    #[error("the transport failed: {0}")]
    TransportFailed(String),
    /// The two sides have different schemas.
    #[error("the schemas differ: {0}")]
    SchemaMismatch(SchemaMismatch),
    /// The two sides run releases with different wire formats.
    #[error(
        "the server speaks wire format {server} and the client {client}; use one release of replicate on both"
    )]
    #[non_exhaustive]
    VersionMismatch {
        /// The server's wire format.
        server: u16,
        /// The client's.
        client: u16,
    },
    /// The client has given this link up, to [resume](crate::Server::resume_connection) on another. Or someone
    /// else with its ticket has resumed.
    #[error("the player has moved to another link")]
    Replaced,
}

impl DisconnectReason {
    /// The bytes of a [`ClosedByServer`](Self::ClosedByServer) message that reach the client.
    pub const MAX_MESSAGE_LEN: usize = 200;

    /// Whether a bad link can be the cause, so that the player may want to return.
    pub(crate) fn is_outage(&self) -> bool {
        use DisconnectReason::*;
        matches!(self, TimedOut | TransportFailed(_) | Stalled | CallOverflow | Replaced)
    }

    pub(crate) fn opaque_mismatch(field: FieldName) -> Self {
        Self::OpaqueMismatch { type_name: field.type_name().into(), field: field.field().into() }
    }

    /// The reason for a call, or another message on its channel, that does not decode.
    pub(crate) fn corrupt_call(error: PacketError) -> Self {
        match error {
            PacketError::OpaqueMismatch(field) => Self::opaque_mismatch(field),
            _ => Self::CorruptCall,
        }
    }
}

/// Why a packet was refused. A refused packet changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PacketError {
    /// It has been received before.
    #[error("the packet is a duplicate")]
    Duplicate,
    /// It is too old to decode, or belongs to an earlier connection.
    #[error("the packet is too old, or from an earlier connection")]
    Stale,
    /// The connection is not open.
    #[error("the connection is not open")]
    NotConnected,
    /// It ends before its contents do.
    #[error("the packet is truncated")]
    Truncated,
    /// It goes on after its contents end.
    #[error("the packet has bytes after its end")]
    TrailingBytes,
    /// It is of a kind that this side does not receive.
    #[error("the packet is of an unknown or misdirected kind")]
    UnexpectedKind,
    /// A length, index or number is past its bound.
    #[error("a length, index or number in the packet is past its bound")]
    OutOfBounds,
    /// A string or character does not decode, or a client's float is not finite.
    #[error("a string, character or float in the packet is invalid")]
    InvalidValue,
    /// An opaque value does not decode. The next packet with such a value ends the connection, with
    /// [`DisconnectReason::OpaqueMismatch`](crate::DisconnectReason::OpaqueMismatch).
    #[error("the opaque value `{0}` in the packet does not decode")]
    OpaqueMismatch(FieldName),
    /// It updates an object that the client does not hold, or contradicts what it holds.
    #[error("the packet contradicts the objects that the client holds")]
    Inconsistent,
    /// It acknowledges a packet that was never sent.
    #[error("the packet acknowledges one that was never sent")]
    NeverSent,
    /// The client cannot accept the server's welcome until it has a value of this type, which
    /// its handlers take.
    #[error("handlers take a `{0}`; give one to `Client::set_context`")]
    MissingContext(&'static str),
}

impl PacketError {
    /// Whether any network causes this now and then, by doubling or delaying packets. The other
    /// errors mean a fault in the peer, the transport or the set-up.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::Duplicate | Self::Stale | Self::NotConnected)
    }
}

/// Why the server refuses a client's claim, release, spawn, despawn or request for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The object is gone, or is not relevant to the client.
    #[error("the object is gone or not relevant")]
    NoObject,
    /// Its transfer mode is neither `Request` nor `Take`.
    #[error("clients cannot move an object in this transfer mode")]
    NotTransferable,
    /// It has another owner, or is on its way to one.
    #[error("the object has another owner")]
    Held,
    /// Its writer has not had it for the cooldown.
    #[error("the object changed hands too recently")]
    Cooldown,
    /// The server's game does not allow it.
    #[error("the server does not allow it")]
    NotAllowed,
    /// The client has as many objects of the type as it may spawn, or as many keys as it may
    /// ask for.
    #[error("the client is at its quota of spawns of the type, or of keys")]
    Quota,
}

impl Refusal {
    pub(crate) const ALL: [Self; 6] = [
        Self::NoObject,
        Self::NotTransferable,
        Self::Held,
        Self::Cooldown,
        Self::NotAllowed,
        Self::Quota,
    ];
}

/// The first place at which a server's schema and a client's differ, with types in order of
/// name and fields in their own order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaMismatch {
    pub(crate) type_name: String,
    pub(crate) server_field: String,
    pub(crate) client_field: String,
}

impl SchemaMismatch {
    /// The registered type that differs, or that one side lacks.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// The path of the field that differs, such as `stats.armor`: the server's, if it has one
    /// in that place. It is `None` if one side lacks the whole type.
    pub fn field(&self) -> Option<&str> {
        let fields = [self.server_field.as_str(), self.client_field.as_str()];
        fields.into_iter().find(|field| !field.is_empty())
    }
}

impl fmt::Display for SchemaMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.type_name;
        match (self.server_field.as_str(), self.client_field.as_str()) {
            ("", "") => write!(f, "only one side registers the type `{name}`"),
            (field, "") => write!(f, "only the server has `{name}.{field}`"),
            ("", field) => write!(f, "only the client has `{name}.{field}`"),
            (server, client) if server == client => {
                write!(f, "`{name}.{server}` differs in its type, bounds or condition")
            }
            (server, client) => {
                write!(f, "the server has `{name}.{server}` where the client has `{name}.{client}`")
            }
        }
    }
}

/// A field, with the type that declares it. It prints as `Type.field`.
#[derive(Clone, Copy)]
pub struct FieldName(&'static [&'static str; 2]);

impl FieldName {
    /// Takes the type's name and the field's behind one pointer, which keeps errors small.
    pub(crate) fn new(path: &'static [&'static str; 2]) -> Self {
        Self(path)
    }

    /// The type that declares the field, which may be nested in an object or an RPC.
    pub fn type_name(self) -> &'static str {
        self.0[0]
    }

    /// The field's name, or its position in a tuple struct.
    pub fn field(self) -> &'static str {
        self.0[1]
    }
}

impl PartialEq for FieldName {
    fn eq(&self, other: &Self) -> bool {
        (self.type_name(), self.field()) == (other.type_name(), other.field())
    }
}

impl Eq for FieldName {}

impl fmt::Display for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.type_name(), self.field())
    }
}

impl fmt::Debug for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
