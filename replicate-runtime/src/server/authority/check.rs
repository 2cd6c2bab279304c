//! What the game sees of a client's write, and what it answers.

use std::ops::AddAssign;
use std::time::Duration;

use crate::base::id::{ConnectionId, Handle};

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
