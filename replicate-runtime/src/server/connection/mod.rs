//! The server's end of one connection.

mod closing;
mod handshake;
mod last_state;
mod packing;
mod table;
#[cfg(feature = "parallel")]
mod workers;

use std::time::Duration;

pub(crate) use closing::Farewell;
pub(crate) use last_state::LastState;
pub(crate) use table::ConnectionTable;
#[cfg(feature = "parallel")]
pub(crate) use workers::WorkerPool;

use self::handshake::{Handshake, Outcome};
use super::config::ServerConfig;
use super::interest::Relevancy;
use super::rpc::{Post, Sharing};
use super::send::{Allowance, Outbox, Packer, Stream, Tally, TickBaselines, Workspace};
use super::tracking::{
    Fate, SentItem, SentNames, SentPackets, SentUpdate, Subscriptions, Tracked, Views,
};
use super::world::World;
use crate::base::error::{DisconnectReason, PacketError};
use crate::base::id::ConnectionId;
use crate::base::time::{CLOSE_TIME, Pause, SECOND_HELLO_WAIT};
use crate::protocol::budget::Budget;
use crate::protocol::channel::Channel;
use crate::protocol::wire::{
    Ack, BitWriter, Control, ControlMessage, Kind, MAX_SILENT_TICKS, MAX_TICK_GAP, Numbering, Owed,
    Session, VERSION,
};
use crate::schema::Manifest;

/// How often a client that may have lost count of the ticks is told, besides with each keep-alive.
const RESYNC_TICKS: u64 = 256;

/// The buffers that serve one connection after another.
#[derive(Default)]
pub(crate) struct Scratch {
    pub packet: BitWriter,
    pub workspace: Workspace,
    /// Set while the server is being profiled.
    pub tally: Option<Tally>,
    pub ack: Ack,
    doubtful: Vec<SentUpdate>,
}

/// What every connection reads while its packets are built.
#[derive(Clone, Copy)]
pub(crate) struct Shared<'a> {
    pub world: &'a World,
    pub relevancy: &'a Relevancy,
    pub subscriptions: &'a Subscriptions,
    pub config: &'a ServerConfig,
}

/// What the server's loop must do about a packet.
pub(crate) enum Received {
    Nothing,
    Established,
    Close(DisconnectReason),
    /// The client has begun to leave.
    Leaving,
}

pub(crate) struct Connection {
    pub id: ConnectionId,
    pub handshake: Handshake,
    /// Set once the client has acknowledged its welcome.
    pub established: Option<(Session, SentPackets)>,
    pub admitted: bool,
    /// Whether it has been given its views, as it is once both established and admitted.
    pub joined: bool,
    /// Whether the game has marked it as a replay, and whether its views know that yet.
    pub replay: bool,
    pub replay_in_force: bool,
    pub packet_size: usize,
    pub budget: Option<Box<Budget>>,
    pub post: Option<Box<Post>>,
    pub timeout_waived: bool,
    /// How long its transport lets its game stop.
    pub allowed_pause: Duration,
    /// The time of its last sign of progress, from its first tick on.
    last_heard: Option<Duration>,
    /// The newest tick that its client is known to have heard of, or one from before its welcome.
    pub heard_tick: u64,
    /// Set once its client has disconnected: what that is still sending, and since when.
    pub leaving: Option<(Owed, Duration)>,
    pub views: Views,
    pub stream: Stream,
    names: SentNames,
}

impl Connection {
    pub fn new(id: ConnectionId, packet_size: usize) -> Self {
        Self {
            id,
            handshake: Handshake::default(),
            established: None,
            admitted: false,
            joined: false,
            replay: false,
            replay_in_force: false,
            packet_size,
            budget: None,
            post: None,
            timeout_waived: false,
            allowed_pause: Duration::ZERO,
            last_heard: None,
            heard_tick: 0,
            leaving: None,
            views: Views::default(),
            stream: Stream::default(),
            names: SentNames::default(),
        }
    }

    /// The views of a connection that has joined.
    #[inline]
    pub fn tracked(&mut self) -> Tracked<'_> {
        let (_, flight) = self.established.as_mut().expect("the connection has joined");
        Tracked { views: &mut self.views, flight }
    }

    pub fn is_due_to_join(&self) -> bool {
        self.admitted && self.established.is_some() && !self.joined
    }

    pub fn is_settled(&self) -> bool {
        let acknowledged = self.established.as_ref().is_some_and(|(_, flight)| flight.is_idle());
        let up_to_date = !self.is_due_to_join() && self.replay == self.replay_in_force;
        let is_posted = self.post.as_ref().is_none_or(|post| post.is_settled(self.joined));
        acknowledged
            && up_to_date
            && is_posted
            && self.views.is_idle()
            && self.stream.is_empty()
            && self.leaving.is_none()
    }

    /// Whether the end of any of a view's despawned `objects` is held up in `tick`: by a lack of
    /// room, by its calls, or by a large update that is getting on.
    pub fn is_held_up(&self, view: u32, objects: u64, tick: u64) -> bool {
        let backlog = self.views[view].backlog.as_ref();
        backlog.is_some_and(|backlog| {
            objects & (backlog.pending | backlog.streaming) != 0
                && (self.stream.is_empty() || self.stream.is_getting_on(tick))
        })
    }

    /// Why the connection is to close, if its client has been silent for too long.
    #[inline]
    pub fn expiry(
        &mut self,
        now: Duration,
        tick: u64,
        timeout: Duration,
    ) -> Option<DisconnectReason> {
        if let Some((_, since)) = self.leaving {
            return (now.saturating_sub(since) >= CLOSE_TIME)
                .then_some(DisconnectReason::ClosedByClient);
        }
        let silence = now.saturating_sub(*self.last_heard.get_or_insert(now));
        let given_up = self.handshake.given_up.as_ref().filter(|_| self.established.is_none());
        let timeout = given_up.map_or(timeout.max(self.allowed_pause), |_| SECOND_HELLO_WAIT);
        let is_out_of_packets = || self.established.iter().any(|(_, flight)| flight.is_exhausted());
        let is_late = silence >= timeout && (!self.timeout_waived || is_out_of_packets());
        let expired = is_late || tick - self.heard_tick >= MAX_SILENT_TICKS;
        expired.then(|| given_up.cloned().unwrap_or(DisconnectReason::TimedOut))
    }

    /// Leaves a pause of the server's out of its silence and its round trips.
    pub fn excuse(&mut self, pause: Pause) {
        self.last_heard.iter_mut().for_each(|since| pause.exclude_from(since));
        self.leaving.iter_mut().for_each(|(_, since)| pause.exclude_from(since));
        self.established.iter_mut().for_each(|(_, flight)| flight.excuse(pause));
    }

    pub fn receive(
        &mut self,
        packet: &[u8],
        now: Duration,
        world: &World,
        scratch: &mut Scratch,
    ) -> Result<Received, PacketError> {
        scratch.ack.fragments.clear();
        match Kind::of(packet)? {
            Kind::Ack => self.receive_ack(packet, now, scratch),
            Kind::Control => {
                self.handshake.reading = world.read_clock(now);
                self.receive_control(Control::read(packet)?, now, world.schema().manifest())
            }
            Kind::State | Kind::Chunks => Err(PacketError::UnexpectedKind),
        }
    }

    fn receive_control(
        &mut self,
        control: Control,
        now: Duration,
        manifest: &Manifest,
    ) -> Result<Received, PacketError> {
        let is_goodbye =
            matches!(control, Control::Message { message: ControlMessage::Close(_), .. });
        let outcome = match control {
            Control::Message { nonce, message } => match message {
                ControlMessage::Hello { .. } if self.established.is_some() => {
                    return Err(PacketError::Stale);
                }
                ControlMessage::Closing { owed, .. } => {
                    if nonce != self.handshake.nonce || self.established.is_none() {
                        return Err(PacketError::Stale);
                    }
                    self.leaving.get_or_insert((owed, now));
                    return Ok(Received::Leaving);
                }
                _ => self.handshake.receive(nonce, message, manifest)?,
            },
            Control::OtherVersion(_) if self.established.is_some() => {
                return Err(PacketError::Stale);
            }
            Control::OtherVersion(client) => {
                Outcome::Close(DisconnectReason::VersionMismatch { server: VERSION, client })
            }
        };
        Ok(match outcome {
            Outcome::Continue => Received::Nothing,
            Outcome::Close(reason) if is_goodbye && self.established.is_none() => {
                self.handshake.given_up = Some(reason);
                Received::Nothing
            }
            Outcome::Close(reason) => Received::Close(reason),
        })
    }

    fn receive_ack(
        &mut self,
        packet: &[u8],
        now: Duration,
        Scratch { ack, doubtful, .. }: &mut Scratch,
    ) -> Result<Received, PacketError> {
        let Some((session, flight)) = &mut self.established else {
            let session = self.handshake.session(self.id).ok_or(PacketError::Stale)?;
            ack.read(packet, session, session.first_sequence())?;
            check_fragments(&self.post, ack)?;
            self.established = Some((session, SentPackets::new(session)));
            self.last_heard = Some(now);
            return Ok(Received::Established);
        };
        ack.read(packet, *session, flight.next_sequence())?;
        check_fragments(&self.post, ack)?;
        flight.find_doubtful(ack, doubtful);
        for SentUpdate { view, objects, .. } in doubtful.drain(..) {
            let steady = objects & self.views[view].steady;
            if steady != 0 {
                Tracked { views: &mut self.views, flight }.track(view, steady);
            }
        }
        let (views, stream, names) = (&mut self.views, &mut self.stream, &mut self.names);
        if flight.acknowledge(ack, now, |cargo, fate| resolve(cargo, fate, views, stream, names)) {
            (self.last_heard, self.heard_tick) = (Some(now), flight.acked_tick);
        }
        Ok(Received::Nothing)
    }

    /// What its updates of this tick start from, once it is established.
    #[inline]
    pub fn tick_baselines(&self, tick: u64, config: &ServerConfig) -> Option<TickBaselines> {
        let (_, flight) = self.established.as_ref()?;
        let (horizon, answered) =
            (tick.saturating_sub(config.history_ticks), flight.answered_tick(tick));
        Some(TickBaselines::new(tick, horizon, answered, flight.acked_tick, self.replay_in_force))
    }

    pub const PREFETCH_STAGES: usize = 4;

    /// Prefetches for `send`. Each stage reads what the last asked for.
    #[inline]
    pub fn prefetch(&self, stage: usize) {
        if self.views.is_at_rest() {
            return;
        }
        self.views.prefetch(stage);
        if let (Some((_, flight)), true) = (&self.established, stage + 1 == Self::PREFETCH_STAGES) {
            flight.prefetch_for_loading(self.views.inbox.len() + self.views.queue.len());
        }
    }

    /// Answers the handshake, or else finds the lost packets and returns what this tick may send.
    #[inline(always)]
    fn begin_tick(
        &mut self,
        now: Duration,
        (tick, config): (u64, &ServerConfig),
        scratch: &mut Scratch,
        send: &mut dyn FnMut(&[u8]),
    ) -> Option<Allowance> {
        let Some((_, flight)) = &mut self.established else {
            if let Some(reply) = self.handshake.reply(self.id, tick, config.history_ticks) {
                send(reply.write(self.handshake.nonce, &mut scratch.packet));
            }
            return None;
        };
        if tick - self.heard_tick >= MAX_TICK_GAP / 2
            && (tick.is_multiple_of(RESYNC_TICKS) || flight.needs_probe(tick, now))
        {
            let resync = ControlMessage::Resync { tick };
            let packet = resync.write(self.handshake.nonce, &mut scratch.packet);
            self.budget.iter_mut().for_each(|budget| budget.spend(now, packet.len()));
            send(packet);
        }
        let (views, stream, names) = (&mut self.views, &mut self.stream, &mut self.names);
        flight.detect_losses(now, |cargo, fate| resolve(cargo, fate, views, stream, names));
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
        Shared { world, relevancy, subscriptions, config }: Shared<'_>,
        scratch: &mut Scratch,
        send: &mut dyn FnMut(&[u8]),
    ) {
        let Some(allowance) = self.begin_tick(now, (world.tick(), config), scratch, send) else {
            return;
        };
        let established = self.established.as_mut().expect("it has begun a tick");
        let (_, flight) = &*established;
        let (views, stream, names) = (&mut self.views, &mut self.stream, &mut self.names);
        let post = self.post.as_deref_mut().filter(|post| !post.is_settled(self.joined));
        if views.is_at_rest()
            && stream.is_empty()
            && post.is_none()
            && !flight.needs_probe(world.tick(), now)
        {
            return;
        }
        let (tick, horizon) = (world.tick(), world.tick().saturating_sub(config.history_ticks));
        let (answered, acked) = (flight.answered_tick(tick), flight.acked_tick);
        names.start_tick(tick, config.history_ticks);
        let is_overdue = |&index: &u32| views[index].backlog().overdue & views[index].ready() != 0;
        let mut outbox =
            Outbox::new(established, (tick, now), allowance, &mut scratch.packet, send);
        outbox.is_backlogged = world.has_smoothed_types() && views.queue.iter().any(is_overdue);
        outbox.tally = scratch.tally.as_mut();
        let mut packer = Packer {
            world,
            workspace: &mut scratch.workspace,
            subscriptions,
            connection: self.id.index(),
            views,
            stream,
            names,
            outbox,
            tick_baselines: TickBaselines::new(
                tick,
                horizon,
                answered,
                acked,
                self.replay_in_force,
            ),
            bulk_allowance: allowance.packets * allowance.packet_size * 8,
        };
        packer.withdraw_snapshots();
        let (connection, has_budget) = (self.id.index(), self.budget.is_some());
        let mut pack_state = |packer: &mut Packer<'_>| {
            let Some(budget) = &mut self.budget else {
                return packer.pack();
            };
            let urgency = relevancy.urgency_for(world, connection);
            packer.pack_rationed(&mut budget.stream_lead, |block, slot, since| {
                let root = world.root_of(world.block(block).id(block, slot));
                urgency.of(root, since)
            });
        };
        match post {
            None => pack_state(&mut packer),
            Some(post) => Sharing { post, has_budget }.pack(&mut packer, pack_state),
        }
        if let Some(budget) = &mut self.budget {
            budget.spend(now, allowance.bytes - packer.outbox.bytes_left);
        }
    }

    /// How far its client must read to have all that has been queued, unless it is known to have.
    pub fn owed(&self) -> Option<Owed> {
        let channel = &self.post.as_ref()?.channel;
        let is_owed = channel.queued(true) + channel.queued(false) > 0 || !self.stream.is_empty();
        is_owed.then(|| Owed { messages: channel.pushed(), chunks: self.stream.end() })
    }

    /// Sends this tick's part of what has been queued, for a connection that has closed. With
    /// `calls_first`, the stream waits until the client has every message.
    pub fn send_queued(
        &mut self,
        now: Duration,
        (tick, config): (u64, &ServerConfig),
        calls_first: bool,
        scratch: &mut Scratch,
        send: &mut dyn FnMut(&[u8]),
    ) {
        let Some(allowance) = self.begin_tick(now, (tick, config), scratch, send) else {
            return;
        };
        let established = self.established.as_mut().expect("it has begun a tick");
        let mut outbox =
            Outbox::new(established, (tick, now), allowance, &mut scratch.packet, send);
        let (channel, mut numbering) =
            (&mut self.post.get_or_insert_default().channel, Numbering::default());
        channel.expire(now);
        let mut carry =
            |fragment, bytes: &[u8]| outbox.send_fragment(fragment, bytes, &mut numbering).is_ok();
        while channel.send_one(now, &mut carry) == Some(true) {}
        while !(calls_first && channel.queued(true) > 0) && outbox.send_chunks(&mut self.stream) {}
        outbox.send_probe_if_due();
        if let Some(budget) = &mut self.budget {
            budget.spend(now, allowance.bytes - outbox.bytes_left);
        }
    }
}

#[inline]
fn check_fragments(post: &Option<Box<Post>>, ack: &Ack) -> Result<(), PacketError> {
    match post {
        _ if ack.fragments.is_empty() => Ok(()),
        Some(post) => post.channel.check(&ack.fragments),
        None => Channel::default().check(&ack.fragments),
    }
}

#[inline]
fn resolve(
    cargo: SentItem,
    fate: Fate,
    views: &mut Views,
    stream: &mut Stream,
    names: &mut SentNames,
) {
    match cargo {
        SentItem::Objects(sent_update) => {
            if sent_update.tracked && views[sent_update.view].backlog.is_some() {
                views[sent_update.view].resolve(&sent_update, fate);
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
