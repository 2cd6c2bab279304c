//! What both ends share of objects that clients write.
//!
//! While a client writes an object, the properties that it writes are withheld from it as a
//! condition would withhold them. So there is no echo, the server's own properties go on arriving,
//! and the client gets the present values when it stops. Everything else travels as letters: each
//! end keeps an [`Image`] of those properties, and sends what comes to differ from it.

mod image;
mod limits;
mod values;

use std::ops::AddAssign;
use std::time::Duration;

pub(crate) use image::{Changes, Image, Live, Value};
pub(crate) use limits::{check_client_changes, check_client_value};
pub(crate) use values::{Unreadable, check_item_ids, read_values, write_values};

use crate::{ConnectionId, Handle};

/// A letter takes no further object's writes once it has this many bytes.
pub(crate) const MAX_BATCH_BYTES: usize = 4096;

/// How an object changes hands. In every mode but `Server`, the connection that owns the object
/// writes it, and the server does while none does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transfer {
    /// A client can claim it while it has no owner, and keeps it until it releases it.
    Request,
    /// A client can take it from another, once that one has had it for the
    /// [cooldown](crate::Server::set_take_cooldown).
    Take,
    /// It stays with the player that the server gave it to, and is despawned when that one leaves.
    Player,
    /// It belongs to the [master client](crate::Server::master), whichever that is.
    Master,
    /// Only the server writes it, and its owner is an audience.
    Server,
}

impl Transfer {
    pub(crate) const ALL: [Self; 5] =
        [Self::Request, Self::Take, Self::Player, Self::Master, Self::Server];

    /// Whether clients decide who has the object.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Request | Self::Take)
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

/// Names one of a client's [spawns](crate::Client::spawn) until the server answers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpawnTicket(pub(crate) u64);

/// A client's write or spawn, for the game to [check](crate::Server::set_write_check).
#[derive(Debug)]
#[non_exhaustive]
pub struct ClientWrite<'a, T> {
    /// The client.
    pub writer: ConnectionId,
    /// The object. It names none in a spawn.
    pub object: Handle<T>,
    /// The server's value, unless this is a spawn.
    pub current: Option<&'a T>,
    /// That value with the client's changes. Edit it to correct them. Its `skip` fields have
    /// their defaults, and are kept only in a spawn.
    pub proposed: &'a mut T,
    /// The time since this client's last accepted write to the object, or since it became the
    /// writer. It is zero in a spawn.
    pub elapsed: Duration,
    /// Whether the client calls it a [teleport](crate::Client::teleport), which others draw as a
    /// jump. Any client can, so it is no reason to allow a longer move.
    pub teleport: bool,
}

/// What a [check](crate::Server::set_write_check) says of a client's write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The object takes the proposed value, with any edits that the check has made.
    Accept,
    /// The object stays as it is, and the writer's copy goes back to that.
    Reject,
}

/// How many writes the server has refused, by cause. None of them changed anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RefusedWrites {
    /// The client was not the writer, or the object was gone. An honest client causes a few,
    /// with the packets that a handover or a despawn overtakes.
    pub not_writer: u64,
    /// The write named a property of the server's.
    pub server_property: u64,
    /// Its values did not decode, were past their bounds, or had a NaN or an infinity.
    pub malformed: u64,
    /// The game's check rejected it.
    pub rejected: u64,
}

impl RefusedWrites {
    /// The sum over all causes.
    pub fn total(&self) -> u64 {
        self.not_writer + self.server_property + self.malformed + self.rejected
    }
}

impl AddAssign for RefusedWrites {
    fn add_assign(&mut self, other: Self) {
        self.not_writer += other.not_writer;
        self.server_property += other.server_property;
        self.malformed += other.malformed;
        self.rejected += other.rejected;
    }
}
