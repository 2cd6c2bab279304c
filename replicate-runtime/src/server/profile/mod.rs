//! Where a server's time and bytes go. See [`Server::set_profiling`](crate::Server::set_profiling).
//!
//! The profiler owns the running totals, and exists only while profiling is on. `Server::tick` times
//! its phases with it. It changes no packet.

mod profiler;
mod table;

use std::time::Duration;

pub(super) use profiler::{Profiler, phase};

use crate::base::id::ConnectionId;
use crate::schema::RegisteredType;

/// What a server has done since profiling began. It prints as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// How many ticks it covers.
    pub ticks: u64,
    /// The bytes of all packets after the handshakes, those of closed connections included.
    pub bytes: u64,
    /// In the order in which they run.
    pub phases: Vec<PhaseProfile>,
    /// The open connections that have passed the handshake.
    pub connections: Vec<ConnectionProfile>,
    /// In the schema's order.
    pub types: Vec<TypeProfile>,
}

impl Profile {
    /// The bits that are in no object's update: headers, the naming of objects, calls, messages,
    /// reports to predicting clients, the texts of names, and resent parts of large updates.
    pub fn other_bits(&self) -> u64 {
        // A large update counts from when it starts to go out.
        (self.bytes * 8).saturating_sub(self.types.iter().map(|each| each.bits).sum())
    }
}

/// A part of the server's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Handling packets from clients.
    Receive,
    /// Time-outs, hand-overs, and freeing what has been despawned.
    Upkeep,
    /// Comparing touched objects with their shadow, and running the server's handlers.
    Diff,
    /// Deciding which connections have which objects, and telling them of the changes.
    Relevancy,
    /// Sorting calls and messages by connection, and making the reports of those that predict.
    Calls,
    /// Encoding updates and building packets, with the time that the transport takes over them.
    Pack,
}

impl Phase {
    const ALL: [Self; 6] =
        [Self::Receive, Self::Upkeep, Self::Diff, Self::Relevancy, Self::Calls, Self::Pack];
}

/// The time that a [`Phase`] has taken. It is zero in a browser, which has no clock.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PhaseProfile {
    /// The phase.
    pub phase: Phase,
    /// Its time in all ticks together.
    pub total: Duration,
    /// Its longest time in one tick.
    pub longest: Duration,
}

/// One connection's traffic, and what it is still owed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ConnectionProfile {
    /// The connection.
    pub connection: ConnectionId,
    /// As [`Server::round_trip`](crate::Server::round_trip) gives it.
    pub round_trip: Option<Duration>,
    /// The packets that it has been sent.
    pub packets: u64,
    /// The packets that were overtaken by later ones and not acknowledged in time.
    pub packets_lost: u64,
    /// The bytes of the packets that it has been sent.
    pub bytes: u64,
    /// The packets with state that it has yet to acknowledge.
    pub packets_in_flight: usize,
    /// The objects whose updates wait for room.
    pub waiting_objects: usize,
    /// The reliable calls and messages that it has yet to take, as
    /// [`call_queue_bytes`](crate::ServerConfig::call_queue_bytes) counts them.
    pub waiting_call_bytes: usize,
}

impl ConnectionProfile {
    /// The share of its packets that were lost, from 0 to 1.
    pub fn loss(&self) -> f64 {
        (self.packets_lost as f64 / self.packets.max(1) as f64).min(1.0)
    }
}

/// What the objects of one type have cost, summed over all connections.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TypeProfile {
    /// The name under which the type is registered.
    pub name: String,
    /// Spawns, changes and removals, resends included.
    pub updates: u64,
    /// The bits of those updates: the values, and the masks that say which properties are sent.
    pub bits: u64,
    /// In the order of the type's descriptor.
    pub properties: Vec<PropertyProfile>,
}

impl TypeProfile {
    fn new(registered: &RegisteredType) -> Self {
        let properties = registered.descriptor.properties().iter();
        let properties = properties.map(|each| PropertyProfile {
            name: each.name(),
            updates: 0,
            bits: 0,
            mispredictions: 0,
        });
        Self {
            name: registered.name.clone(),
            updates: 0,
            bits: 0,
            properties: properties.collect(),
        }
    }
}

/// What one property has cost, summed over all objects and connections.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PropertyProfile {
    /// The property's name.
    pub name: &'static str,
    /// The updates that spent any bits on it.
    pub updates: u64,
    /// The bits that those updates spent on it.
    pub bits: u64,
    /// How often clients say that they have mispredicted it.
    pub mispredictions: u64,
}

impl PropertyProfile {
    /// The profile after one more update, which spent `bits` on the property and was sent
    /// `copies` times.
    pub(super) fn charged(self, bits: u64, copies: u64) -> Self {
        let updates = self.updates + if bits == 0 { 0 } else { copies };
        Self { updates, bits: self.bits + bits * copies, ..self }
    }
}
