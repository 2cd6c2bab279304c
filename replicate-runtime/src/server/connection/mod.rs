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
mod table;

use std::time::Duration;

pub(crate) use channel::{Follows, Multicasts, Outgoing, ServerChannel};
pub(crate) use closing::ClosingConnections;
pub(crate) use table::ConnectionTable;

use self::channel::ReleaseBuffers;
use self::handshake::{Handshake, Outcome};
use self::history::ClientHistory;
use self::last_state::LastState;
use self::liveness::Liveness;
use super::config::ServerConfig;
use super::interest::Relevancy;
use super::profile::ConnectionProfile;
use super::send::{Allowance, Budgeted, Outbox, Packer, Stream, Tally, TickBaselines, Workspace};
use super::tracking::{
    Fate, InFlightObjects, SentItem, SentNames, SentPackets, Subscriptions, Tracked, Traffic, View,
    Views,
};
use super::world::World;
use crate::base::error::{DisconnectReason, PacketError};
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::time::{Pause, SECOND_HELLO_WAIT};
use crate::event::DroppedCalls;
use crate::protocol::budget::Budget;
use crate::protocol::wire::{
    Ack, BitWriter, Control, ControlMessage, Fragments, HistoryLength, Kind, MAX_TICK_GAP, Owed,
    Session, VERSION,
};

/// Packets carry only the low bits of the tick. A client that has been silent for long enough to
/// lose count is sent the full number this often, and with each keep-alive.
const RESYNC_TICKS: u64 = 256;

/// Buffers for building packets, which serve one connection after another.
#[derive(Default)]
pub(crate) struct SendBuffers {
    pub packet: BitWriter,
    pub workspace: Workspace,
    pub release: ReleaseBuffers,
    /// Set while the server is being profiled.
    pub tally: Option<Tally>,
}

/// Buffers for reading a client's packet.
#[derive(Default)]
pub(crate) struct ReceiveBuffers {
    ack: Ack,

    resent: InFlightObjects,
}

impl ReceiveBuffers {
    /// Takes the fragments of messages that the last packet had, if it had any.
    #[inline]
    pub fn take_fragments(&mut self) -> Option<Fragments> {
        (!self.ack.fragments.is_empty()).then(|| std::mem::take(&mut self.ack.fragments))
    }

    /// Hands back their memory, for the next packet.
    pub fn recycle(&mut self, fragments: Fragments) {
        self.ack.fragments = fragments;
    }
}

/// What every connection reads while its packets are built.
#[derive(Clone, Copy)]
pub(crate) struct SendContext<'a> {
    pub world: &'a World,
    pub relevancy: &'a Relevancy,
    pub subscriptions: &'a Subscriptions,
    pub config: &'a ServerConfig,
}

/// What the server must do about a packet that a connection has accepted.
pub(crate) enum Received {
    Nothing,
    Established,
    Close(DisconnectReason),
    /// The client has disconnected, and is still delivering its messages.
    Leaving,
}

pub(crate) struct Connection {
    pub id: ConnectionId,
    pub views: Views,
    pub liveness: Liveness,
    handshake: Handshake,
    history: ClientHistory,
    /// Set once the client has acknowledged its welcome.
    established: Option<(Session, SentPackets)>,
    admitted: bool,
    joined: bool,
    /// Whether the game has marked it as a replay.
    replay: bool,
    /// The value of `replay` that the views go by. It follows in the next tick.
    replay_in_force: bool,
    packet_size: usize,
    /// Set while the game or the transport limits the bandwidth.
    budget: Option<Box<Budget>>,
    /// Set from the first message in either direction.
    channel: Option<Box<ServerChannel>>,
    stream: Stream,
    names: SentNames,
}

/// State and settings.
impl Connection {
    fn new(id: ConnectionId, packet_size: usize, tick: u64) -> Self {
        Self {
            id,
            views: Views::default(),
            liveness: Liveness::new(tick),
            handshake: Handshake::default(),
            history: ClientHistory::default(),
            established: None,
            admitted: false,
            joined: false,
            replay: false,
            replay_in_force: false,
            packet_size,
            budget: None,
            channel: None,
            stream: Stream::default(),
            names: SentNames::default(),
        }
    }

    pub fn is_established(&self) -> bool {
        self.established.is_some()
    }

    pub fn admit(&mut self) {
        self.admitted = true;
    }

    pub fn is_admitted(&self) -> bool {
        self.admitted
    }

    #[inline]
    fn is_due_to_join(&self) -> bool {
        self.admitted && self.is_established() && !self.joined
    }

    /// Returns whether the connection has joined just now.
    #[inline]
    pub fn join_if_due(&mut self) -> bool {
        let is_due = self.is_due_to_join();
        if is_due {
            self.joined = true;
        }
        is_due
    }

    #[inline]
    pub fn has_joined(&self) -> bool {
        self.joined
    }

    pub fn set_replay(&mut self, replay: bool) {
        self.replay = replay;
    }

    /// Whether the game has marked the connection as a replay.
    pub fn is_replay(&self) -> bool {
        self.replay
    }

    /// Whether the views treat the connection as a replay.
    #[inline]
    pub fn replay_in_force(&self) -> bool {
        self.replay_in_force
    }

    /// Puts the game's replay mark in force. Returns whether that changes it.
    #[inline]
    pub fn apply_replay(&mut self) -> bool {
        std::mem::replace(&mut self.replay_in_force, self.replay) != self.replay
    }

    pub fn set_packet_size(&mut self, bytes: usize) {
        self.packet_size = bytes;
    }

    pub fn budget(&self) -> Option<&Budget> {
        self.budget.as_deref()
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
        // Messages wait for the join, so until then they are no work.
        let has_messages = self.joined && self.channel.iter().any(|channel| !channel.is_idle());
        self.sent_packets().is_some_and(|sent_packets| sent_packets.is_idle())
            && !self.is_due_to_join()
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
            packets_in_flight: sent_packets.loaded(),
            waiting_objects: self.views.waiting(),
            waiting_call_bytes: self.reliable_weight(),
        })
    }

    pub fn reset_traffic(&mut self) {
        self.established
            .iter_mut()
            .for_each(|(_, sent_packets)| sent_packets.traffic = Traffic::default());
    }

    /// Acts as if a new connection had been sent this many chunks.
    pub fn skip_to_chunk(&mut self, first: u64) {
        self.stream = Stream::starting_at(first);
    }
}

/// Receiving.
impl Connection {
    /// Handles a packet from the client. Its fragments of messages are left in `buffers`.
    pub fn receive(
        &mut self,
        packet: &[u8],
        now: Duration,
        world: &World,
        buffers: &mut ReceiveBuffers,
    ) -> Result<Received, PacketError> {
        buffers.ack.fragments.clear();
        match Kind::of(packet)? {
            Kind::Ack => self.receive_ack(packet, now, buffers),
            Kind::Control => {
                self.handshake.reading = world.read_clock(now);
                self.receive_control(Control::read(packet)?, now, world)
            }
            Kind::State | Kind::Chunks => Err(PacketError::UnexpectedKind),
        }
    }

    fn receive_control(
        &mut self,
        control: Control,
        now: Duration,
        world: &World,
    ) -> Result<Received, PacketError> {
        let is_established = self.is_established();
        match control {
            Control::OtherVersion(_)
            | Control::Message { message: ControlMessage::Hello { .. }, .. }
                if is_established =>
            {
                Err(PacketError::Stale)
            }
            Control::OtherVersion(client) => {
                Ok(Received::Close(DisconnectReason::VersionMismatch { server: VERSION, client }))
            }
            Control::Message { nonce, message: ControlMessage::Closing { owed, .. } } => {
                if nonce != self.handshake.nonce() || !is_established {
                    return Err(PacketError::Stale);
                }
                self.liveness.note_leaving(now, owed.messages);
                Ok(Received::Leaving)
            }
            Control::Message { nonce, message: ControlMessage::History(answer) } => {
                if nonce != self.handshake.nonce() || !is_established {
                    return Err(PacketError::Stale);
                }
                self.history.take_answer(answer);
                Ok(Received::Nothing)
            }
            Control::Message { nonce, message } => {
                Ok(match self.handshake.receive(nonce, message, world.schema().manifest())? {
                    Outcome::Continue => Received::Nothing,
                    Outcome::ClientClosed(reason) if !is_established => {
                        self.handshake.given_up = Some(reason);
                        Received::Nothing
                    }
                    Outcome::ClientClosed(reason) => Received::Close(reason),
                    Outcome::Mismatch(mismatch) => {
                        Received::Close(DisconnectReason::SchemaMismatch(mismatch))
                    }
                })
            }
        }
    }

    fn receive_ack(
        &mut self,
        packet: &[u8],
        now: Duration,
        ReceiveBuffers { ack, resent }: &mut ReceiveBuffers,
    ) -> Result<Received, PacketError> {
        let Some((session, sent_packets)) = &mut self.established else {
            let session = self.handshake.session(self.id).ok_or(PacketError::Stale)?;
            ack.read(packet, session, session.first_sequence())?;
            check_fragments(&self.channel, ack)?;
            self.established = Some((session, SentPackets::new(session)));
            self.liveness.note_established(now);
            return Ok(Received::Established);
        };
        ack.read(packet, *session, sent_packets.next_sequence())?;
        check_fragments(&self.channel, ack)?;
        if let Some(tick) = sent_packets.acknowledge(ack, now) {
            self.liveness.note_progress(now, tick);
            self.resolve_packets(None, resent);
        }
        Ok(Received::Nothing)
    }

    /// Acts on each packet whose [fate](SentPackets::oldest_fate) is known.
    fn resolve_packets(&mut self, now: Option<Duration>, resent: &mut InFlightObjects) {
        let Self { established: Some((_, sent_packets)), views, stream, names, .. } = self else {
            return;
        };
        resent.forget();
        while let Some(fate) = sent_packets.oldest_fate(now) {
            if !fate.delivered || fate.skipped {
                Tracked { views, sent_packets }.note_loss(fate, resent);
            }
            sent_packets.resolve_oldest(|item| resolve(item, fate, views, stream, names));
        }
    }
}

/// Sending.
impl Connection {
    /// Answers the handshake, or else returns what this tick may send.
    #[inline(always)]
    fn begin_tick(
        &mut self,
        now: Duration,
        (tick, config): (u64, &ServerConfig),
        packet: &mut BitWriter,
        send: &mut dyn FnMut(&[u8]),
    ) -> Option<Allowance> {
        let Some((_, sent_packets)) = &mut self.established else {
            if let Some(reply) = self.handshake.reply(self.id, tick, config.history_ticks) {
                send(reply.write(self.handshake.nonce(), packet));
            }
            return None;
        };
        if self.liveness.silent_ticks(tick) >= MAX_TICK_GAP / 2
            && (tick.is_multiple_of(RESYNC_TICKS) || sent_packets.needs_probe(tick, now))
        {
            let resync = ControlMessage::Resync { tick };
            let packet = resync.write(self.handshake.nonce(), packet);
            self.budget.iter_mut().for_each(|budget| budget.spend(now, packet.len()));
            send(packet);
        }

        let packet_size = self.packet_size;
        let packet_size =
            self.budget.as_ref().map_or(packet_size, |budget| budget.packet_size(packet_size));
        let bytes =
            self.budget.as_mut().map_or(usize::MAX, |budget| budget.allowance(now, packet_size));
        Some(Allowance { packet_size, packets: config.packets_per_tick, bytes })
    }

    /// Sends this tick's packets.
    pub fn send(
        &mut self,
        now: Duration,
        SendContext { world, relevancy, subscriptions, config }: SendContext<'_>,
        buffers: &mut SendBuffers,
        send: &mut dyn FnMut(&[u8]),
    ) {
        self.resolve_packets(Some(now), &mut buffers.workspace.in_flight);
        let Some(mut allowance) =
            self.begin_tick(now, (world.tick(), config), &mut buffers.packet, send)
        else {
            return;
        };
        self.history.start_tick(world.tick(), config.history_ticks, world.history_ticks());
        if self.history.is_due(world.tick()) && allowance.bytes >= HistoryLength::MAX_BYTES {
            let proposal = self.history.propose(world.tick(), world.history_ticks());
            let packet = ControlMessage::History(proposal)
                .write(self.handshake.nonce(), &mut buffers.packet);
            self.budget.iter_mut().for_each(|budget| budget.spend(now, packet.len()));
            allowance.bytes -= packet.len();
            send(packet);
        }
        let established = self.established.as_mut().expect("it has begun a tick");
        let (_, sent_packets) = &*established;
        let (views, stream, names) = (&mut self.views, &mut self.stream, &mut self.names);
        let channel =
            self.channel.as_deref_mut().filter(|channel| self.joined && !channel.is_idle());
        if views.is_at_rest()
            && stream.is_empty()
            && channel.is_none()
            && !sent_packets.needs_probe(world.tick(), now)
        {
            return;
        }
        let (tick, horizon) = (world.tick(), self.history.horizon());
        let tick_baselines = TickBaselines::new(tick, horizon, sent_packets, self.replay_in_force);
        names.start_tick(tick, config.history_ticks);
        let is_overdue = |&index: &u32| views[index].backlog().overdue & views[index].ready() != 0;
        let mut outbox =
            Outbox::new(established, (tick, now), allowance, &mut buffers.packet, send);
        outbox.is_backlogged = world.has_smoothed_types()
            && views.had_no_room
            && views.backlogged.iter().any(is_overdue);
        outbox.tally = buffers.tally.as_mut();
        let mut packer = Packer {
            world,
            dormant_roots: config.hold_dormant_writes.then_some(relevancy),
            workspace: &mut buffers.workspace,
            subscriptions,
            connection: self.id.index(),
            views,
            stream,
            names,
            outbox,
            tick_baselines,
            large_allowance: allowance.packets * allowance.packet_size * 8,
        };
        packer.withdraw_snapshots();
        let (connection, has_budget) = (self.id.index(), self.budget.is_some());
        let mut pack_state = |packer: &mut Packer<'_>| {
            packer.pack(self.budget.as_mut().map(|budget| Budgeted {
                urgency: relevancy.urgency_for(world, connection),
                stream_lead: &mut budget.stream_lead,
            }));
        };
        match channel {
            None => pack_state(&mut packer),
            Some(channel) => {
                channel.pack_with_state(&mut packer, &mut buffers.release, has_budget, pack_state)
            }
        }
        if let Some(budget) = &mut self.budget {
            budget.spend(now, allowance.bytes - packer.outbox.bytes_left);
        }
    }
}

/// Closing.
impl Connection {
    /// For a connection that the game is disconnecting: queues the messages that wait, this tick's
    /// `multicasts` and a snapshot of the present state. Returns whether the snapshot ends any copy.
    pub fn queue_last_state(
        &mut self,
        world: &mut World,
        relevancy: &mut Relevancy,
        subscriptions: &Subscriptions,
        multicasts: &[Outgoing],
    ) -> bool {
        let mut channel = self.channel.take().unwrap_or_default();
        let mut last = LastState { world, relevancy, subscriptions, connection: self };
        let needed = channel.add_last_multicasts(multicasts, &mut last);
        let has_removals = last.write(&needed);
        channel.release_all(&last);
        self.channel = Some(channel);
        has_removals
    }

    /// How many messages and chunks the client must read to have all that has been queued. It is
    /// `None` once the client has acknowledged them.
    fn owed(&self) -> Option<Owed> {
        let channel = self.channel.as_ref()?;
        let is_owed = channel.has_undelivered() || !self.stream.is_empty();
        is_owed.then(|| Owed { messages: channel.inner.pushed(), chunks: self.stream.end() })
    }

    /// Sends this tick's part of what has been queued. With `calls_first`, the stream waits until
    /// the client has every reliable message.
    fn send_queued(
        &mut self,
        now: Duration,
        (tick, config): (u64, &ServerConfig),
        calls_first: bool,
        packet: &mut BitWriter,
        send: &mut dyn FnMut(&[u8]),
    ) {
        self.resolve_packets(Some(now), &mut InFlightObjects::default());
        let Some(allowance) = self.begin_tick(now, (tick, config), packet, send) else {
            return;
        };
        let established = self.established.as_mut().expect("it has begun a tick");
        let mut outbox = Outbox::new(established, (tick, now), allowance, packet, send);
        let channel = self.channel.get_or_insert_default();
        channel.pack_alone(&mut outbox);
        if !calls_first || channel.reliable_weight() == 0 {
            while outbox.send_chunks(&mut self.stream) {}
        }
        outbox.send_probe_if_due();
        if let Some(budget) = &mut self.budget {
            budget.spend(now, allowance.bytes - outbox.bytes_left);
        }
    }
}

#[inline]
fn check_fragments(channel: &Option<Box<ServerChannel>>, ack: &Ack) -> Result<(), PacketError> {
    match channel {
        _ if ack.fragments.is_empty() => Ok(()),
        Some(channel) => channel.inner.check(&ack.fragments),
        None => ServerChannel::default().inner.check(&ack.fragments),
    }
}

/// Tells the sender of one item in a packet whether the packet has arrived.
#[inline]
fn resolve(
    item: SentItem,
    fate: Fate,
    views: &mut Views,
    stream: &mut Stream,
    names: &mut SentNames,
) {
    match item {
        SentItem::Objects(sent_update) => {
            if sent_update.tracked
                && let Some(view) =
                    views.get_mut(sent_update.view).filter(|view| view.backlog.is_some())
            {
                view.resolve(&sent_update, fate);
            }
        }
        SentItem::Name(id) => names.resolve(id, fate),
        SentItem::Chunks(chunks) => {
            stream.resolve(chunks, fate);
            while let Some((snapshot, delivered)) = stream.pop_resolved() {
                for sent_update in &snapshot.sent_updates {
                    match delivered {
                        true => {
                            views[sent_update.view].snapshot_delivered(snapshot.tick, sent_update)
                        }
                        false => views[sent_update.view].snapshot_withdrawn(sent_update),
                    }
                }
            }
        }
    }
}
