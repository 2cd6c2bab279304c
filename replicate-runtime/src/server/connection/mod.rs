//! The server's end of each connection.
//!
//! A [`Connection`] owns all that the server keeps for one client: the handshake, the packets in
//! flight, the views, the budget, the snapshot stream and the [`ServerChannel`] for messages. It
//! goes through these states:
//!
//! | State | From when | What is sent |
//! |---|---|---|
//! | Open | `Server::connect` | The handshake |
//! | Established | The client acknowledges its welcome. | Keep-alives |
//! | Joined | The first tick in which it is both established and admitted | Objects and messages |
//! | Away | Its client is lost, and may [resume](resume). | Nothing, and then the handshake |
//! | Closing | It leaves the [`ConnectionTable`] for [`ClosingConnections`]. | What was queued, then the reason |
//!
//! A refused packet changes nothing. A connection only reads the world while it builds packets, so
//! connections can do that on any thread and in any order.
//!
//! `receive` passes each packet to [`Connection::receive`], `fan_out` keeps the views up to date,
//! and `packing` calls [`Connection::send`] once a tick.

mod channel;
mod closing;
mod handshake;
mod history;
mod last_state;
mod liveness;
mod receive;
mod resume;
mod send;
mod sync;
mod table;

use std::time::Duration;

pub(crate) use channel::{Follows, Multicast, Multicasts, Outgoing, ServerChannel};
pub(crate) use closing::ClosingConnections;
pub(crate) use receive::{ReceiveBuffers, Received};
pub(crate) use send::{SendBuffers, SendContext};
pub(crate) use table::ConnectionTable;

use self::handshake::Handshake;
use self::history::ClientHistory;
use self::liveness::Liveness;
use self::resume::Resumption;
use self::sync::PendingSync;
use super::profile::ConnectionProfile;
use super::send::Stream;
use super::tracking::{SentNames, SentPackets, Subscriptions, Tracked, Traffic, View, Views};
use crate::base::error::DisconnectReason;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::progress::SyncProgress;
use crate::base::time::{Pause, SECOND_HELLO_WAIT};
use crate::event::DroppedCalls;
use crate::protocol::budget::Budget;
use crate::protocol::wire::Session;

#[derive(Default)]
pub(crate) struct Connection {
    pub id: ConnectionId,
    pub views: Views,
    pub liveness: Liveness,
    handshake: Handshake,
    history: ClientHistory,
    /// Set once the client has acknowledged its welcome.
    established: Option<(Session, SentPackets)>,
    pub admitted: bool,
    pub joined: bool,
    /// Whether the game has marked it as a replay.
    pub replay: bool,
    /// The value of `replay` that the views go by. It follows in the next tick.
    pub replay_in_force: bool,
    pub packet_size: usize,
    /// Set while the game or the transport limits the bandwidth.
    pub budget: Option<Box<Budget>>,
    /// Set from the first message in either direction.
    channel: Option<Box<ServerChannel>>,
    stream: Stream,
    names: SentNames,
    /// Set until the client has the objects that it starts with.
    sync: Option<Box<PendingSync>>,
    progress: SyncProgress,
    /// Set if the client can resume the connection.
    resumption: Option<Box<Resumption>>,
}

impl Connection {
    fn new(id: ConnectionId, packet_size: usize, tick: u64) -> Self {
        Self { id, liveness: Liveness::new(tick), packet_size, ..Self::default() }
    }

    pub fn is_established(&self) -> bool {
        self.established.is_some()
    }

    #[inline]
    pub fn is_due_to_join(&self) -> bool {
        self.admitted && self.is_established() && !self.joined
    }

    /// Changes the budget's limits. A budget that is left without any is dropped.
    pub fn edit_budget(&mut self, edit: impl FnOnce(&mut Budget)) {
        edit(self.budget.get_or_insert_default());
        self.budget.take_if(|budget| budget.is_unlimited());
    }

    /// The channel, which is made on first use.
    pub fn channel(&mut self) -> &mut ServerChannel {
        self.channel.get_or_insert_default()
    }

    /// The weight of the reliable messages that the client has not taken.
    pub fn reliable_weight(&self) -> usize {
        self.channel.as_ref().map_or(0, |channel| channel.reliable_weight())
    }

    /// Whether any message up to this serial has yet to be released to the channel.
    pub fn has_waiting_up_to(&self, serial: u64) -> bool {
        self.channel.as_ref().is_some_and(|channel| channel.has_waiting_up_to(serial))
    }

    pub fn dropped_calls(&self) -> DroppedCalls {
        self.channel.as_ref().map(|channel| channel.dropped).unwrap_or_default()
    }

    /// The record of the packets in flight, once the connection is established.
    #[inline]
    pub fn sent_packets(&self) -> Option<&SentPackets> {
        self.established.as_ref().map(|(_, sent_packets)| sent_packets)
    }

    pub fn round_trip(&self) -> Option<Duration> {
        self.sent_packets()?.round_trip()
    }

    /// The view of an object's block, if the connection has one.
    #[inline]
    pub fn view_of(&self, id: ObjectId, subscriptions: &Subscriptions) -> Option<&View> {
        subscriptions.view(id.block(), self.id.index()).map(|view| &self.views[view])
    }

    /// The views of a connection that has joined.
    #[inline]
    pub fn tracked(&mut self) -> Tracked<'_> {
        let (_, sent_packets) = self.established.as_mut().expect("the connection has joined");
        Tracked { views: &mut self.views, sent_packets }
    }

    /// Whether the client has acknowledged everything, and nothing waits to be sent.
    pub fn is_settled(&self) -> bool {
        if !self.has_client() {
            return true;
        }
        // Messages wait for the join, so until then they are no work.
        let has_messages = self.joined && self.channel.iter().any(|channel| !channel.is_idle());
        self.sent_packets().is_some_and(|sent_packets| sent_packets.loaded == 0)
            && !self.is_due_to_join()
            && !self.has_sync_work()
            && self.replay == self.replay_in_force
            && !has_messages
            && !self.has_overflowed()
            && self.views.is_idle()
            && self.stream.is_empty()
            && !self.liveness.is_leaving()
    }

    /// Whether the removal of any of a view's despawned `objects` waits on the server's side: for
    /// bandwidth, for the object's calls, or for a snapshot that is making progress.
    pub fn is_held_up(&self, view: u32, objects: u64, tick: u64) -> bool {
        let backlog = self.views[view].backlog.as_ref();
        backlog.is_some_and(|backlog| {
            objects & (backlog.pending | backlog.streaming) != 0
                && (self.stream.is_empty() || self.stream.is_progressing(tick))
        })
    }

    /// Whether the client is leaving, and all its messages have been read.
    pub fn has_left(&self) -> bool {
        self.liveness.has_left(self.channel.as_ref().map_or(0, |channel| channel.inner.received()))
    }

    /// Whether a report is too long for one tick, and partly sent.
    pub fn is_sending_report(&self) -> bool {
        self.channel.as_ref().is_some_and(|channel| channel.inner.is_sending_step())
    }

    /// Drops what is unsent of a report, which may have values that are withheld from now on.
    pub fn drop_report(&mut self) {
        self.channel.iter_mut().for_each(|channel| channel.inner.drop_step());
    }

    fn has_overflowed(&self) -> bool {
        self.channel.as_ref().is_some_and(|channel| channel.has_overflowed)
    }

    /// Why the connection must close, if its client has been silent for too long or is too far behind.
    #[inline]
    pub fn expiry(
        &mut self,
        now: Duration,
        tick: u64,
        timeout: Duration,
    ) -> Option<DisconnectReason> {
        if !self.has_client() {
            return None;
        }
        if self.has_overflowed() {
            return Some(DisconnectReason::CallOverflow);
        }
        let given_up = self.handshake.given_up.as_ref().filter(|_| self.established.is_none());
        let timeout = timeout.max(self.liveness.allowed_pause);
        let timeout = given_up.map_or(timeout, |_| SECOND_HELLO_WAIT);
        let is_out_of_packets =
            || self.established.iter().any(|(_, sent_packets)| sent_packets.is_exhausted());
        self.liveness.has_expired(now, tick, timeout, is_out_of_packets).then(|| {
            match self.liveness.is_leaving() {
                true => DisconnectReason::ClosedByClient,
                false => given_up.cloned().unwrap_or(DisconnectReason::TimedOut),
            }
        })
    }

    /// Leaves a pause of the server's out of the client's silence and round trips.
    pub fn exclude_pause(&mut self, pause: Pause) {
        self.liveness.exclude_pause(pause);
        self.exclude_pause_from_absence(pause);
        self.established.iter_mut().for_each(|(_, sent_packets)| sent_packets.exclude_pause(pause));
    }

    /// The traffic since [`reset_traffic`](Self::reset_traffic), once the connection is established.
    pub fn profile(&self) -> Option<ConnectionProfile> {
        let sent_packets = self.sent_packets()?;
        let Traffic { packets, bytes, lost } = sent_packets.traffic;
        Some(ConnectionProfile {
            connection: self.id,
            round_trip: sent_packets.round_trip(),
            packets,
            packets_lost: lost,
            bytes,
            packets_in_flight: sent_packets.loaded,
            waiting_objects: self.views.waiting(),
            waiting_call_bytes: self.reliable_weight(),
        })
    }

    pub fn reset_traffic(&mut self) {
        if let Some((_, sent_packets)) = &mut self.established {
            sent_packets.traffic = Traffic::default();
        }
    }

    /// Acts as if a new connection had been sent this many chunks.
    pub fn skip_to_chunk(&mut self, first: u64) {
        self.stream = Stream::starting_at(first);
    }
}
