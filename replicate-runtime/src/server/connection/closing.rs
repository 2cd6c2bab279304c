//! Connections that have closed for the game, but whose clients are still being sent packets.
//!
//! A connection that the game has disconnected first *drains*: for up to [`CLOSE_TIME`] it delivers
//! what it had queued. Any closed connection then repeats the reason for [`CLOSE_REPEATS`] ticks,
//! since that packet is not acknowledged.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::time::Duration;

use super::{Connection, ReceiveBuffers};
use crate::base::error::{DisconnectReason, PacketError};
use crate::base::id::ConnectionId;
use crate::base::time::{CLOSE_REPEATS, CLOSE_TIME, Pause};
use crate::protocol::wire::{BitWriter, Control, ControlMessage, Kind, Totals};
use crate::server::config::ServerConfig;
use crate::server::send::Outbox;
use crate::server::tracking::InFlightObjects;
use crate::server::world::World;

struct Closing {
    nonce: u64,
    reason: DisconnectReason,
    draining: Option<Box<Draining>>,
    repeats_left: u32,
}

/// A connection that is cut off from the world, and sends only what it has queued.
struct Draining {
    connection: Connection,
    /// Whether its last state ends copies, and so must wait until the client has their calls.
    has_removals: bool,
    /// The time of its first tick.
    since: Option<Duration>,
}

impl Draining {
    fn is_over(&mut self, now: Duration) -> bool {
        now.saturating_sub(*self.since.get_or_insert(now)) >= CLOSE_TIME
            || self.connection.owed().is_none()
    }

    fn untaken_calls(&self) -> u64 {
        self.connection.channel.as_ref().map_or(0, |channel| channel.inner.untaken_calls())
    }
}

impl Connection {
    /// How many messages and chunks the client must read to have all that has been queued. It is
    /// `None` once the client has acknowledged them.
    fn owed(&self) -> Option<Totals> {
        let channel = self.channel.as_ref()?;
        let is_owed = channel.has_undelivered() || !self.stream.is_empty();
        is_owed.then(|| Totals { messages: channel.inner.pushed(), chunks: self.stream.end() })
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

impl Closing {
    /// Sends this tick's packets, and returns whether there will be more.
    fn send(
        &mut self,
        now: Duration,
        (tick, config): (u64, &ServerConfig),
        packet: &mut BitWriter,
        lost_calls: &mut u64,
        send: &mut dyn FnMut(&[u8]),
    ) -> bool {
        if let Some(over) = self.draining.take_if(|draining| draining.is_over(now))
            && over.connection.owed().is_some()
        {
            let id = over.connection.id;
            tracing::warn!("connection {id} has closed before it had all that it was owed");
            *lost_calls += over.untaken_calls();
        }
        let reason = self.reason.clone();
        let message = match self.draining.as_deref_mut() {
            Some(Draining { connection, has_removals, .. }) => {
                connection.send_queued(now, (tick, config), *has_removals, packet, send);
                self.nonce = connection.handshake.nonce();
                ControlMessage::Closing { reason, owed: connection.owed().unwrap_or_default() }
            }
            None => {
                self.repeats_left -= 1;
                ControlMessage::Close(reason)
            }
        };
        send(message.write(self.nonce, packet));
        self.repeats_left > 0
    }
}

#[derive(Default)]
pub(crate) struct ClosingConnections {
    by_id: BTreeMap<ConnectionId, Closing>,
    packet: BitWriter,
    /// How many reliable calls were still undelivered when draining had to stop.
    pub lost_calls: u64,
}

impl ClosingConnections {
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn contains(&self, id: ConnectionId) -> bool {
        self.by_id.contains_key(&id)
    }

    /// Tells a client why its connection has closed, and sends it nothing else.
    pub fn notify(&mut self, connection: Connection, reason: DisconnectReason) {
        // A client that has closed by itself listens only if it still had messages to deliver.
        let listens =
            reason != DisconnectReason::ClosedByClient || connection.liveness.is_leaving();
        if listens && connection.has_client() {
            self.insert(&connection, reason);
        }
    }

    /// Delivers what [`Connection::queue_last_state`] has queued, and then the reason.
    pub fn drain(&mut self, connection: Connection, reason: DisconnectReason, has_removals: bool) {
        let closing = self.insert(&connection, reason);
        if connection.owed().is_some() {
            closing.draining = Some(Box::new(Draining { connection, has_removals, since: None }));
        }
    }

    fn insert(&mut self, connection: &Connection, reason: DisconnectReason) -> &mut Closing {
        debug_assert!(!self.contains(connection.id), "a connection closes once");
        let nonce = connection.handshake.nonce();
        let closing = Closing { nonce, reason, draining: None, repeats_left: CLOSE_REPEATS };
        self.by_id.entry(connection.id).or_insert(closing)
    }

    /// Sends this tick's packets to the connections `among`.
    pub fn send(
        &mut self,
        among: impl RangeBounds<ConnectionId>,
        now: Duration,
        (tick, config): (u64, &ServerConfig),
        send: &mut dyn FnMut(ConnectionId, &[u8]),
    ) {
        let Self { by_id, packet, lost_calls } = self;
        let finished = by_id.extract_if(among, |&id, closing| {
            !closing.send(now, (tick, config), packet, lost_calls, &mut |packet| send(id, packet))
        });
        finished.for_each(drop);
    }

    /// Gives up on a connection whose packets can no longer be carried.
    pub fn abandon(&mut self, id: ConnectionId) {
        let draining = self.by_id.remove(&id).and_then(|closing| closing.draining);
        self.lost_calls += draining.map_or(0, |draining| draining.untaken_calls());
    }

    /// Handles a packet for a connection that is draining. Its acknowledgements and receipts count,
    /// and its messages are ignored.
    pub fn receive(
        &mut self,
        now: Duration,
        id: ConnectionId,
        packet: &[u8],
        world: &World,
        buffers: &mut ReceiveBuffers,
    ) -> Result<(), PacketError> {
        let draining = &mut self.by_id.get_mut(&id).ok_or(PacketError::NotConnected)?.draining;
        let connection = &mut draining.as_mut().ok_or(PacketError::NotConnected)?.connection;
        if Kind::of(packet)? == Kind::Control
            && let Control::Message { nonce, message } = Control::read(packet)?
            && matches!(message, ControlMessage::Close(_) | ControlMessage::Closing { .. })
        {
            if nonce != connection.handshake.nonce() {
                return Err(PacketError::Stale);
            }
            *draining = None;
            return Ok(());
        }
        connection.receive(packet, now, world, buffers)?;
        connection.channel().inner.receive_receipts(now, &buffers.ack.fragments);
        Ok(())
    }

    /// Leaves a pause of the server's out of the time that each connection has had to drain.
    pub fn exclude_pause(&mut self, pause: Pause) {
        for draining in self.by_id.values_mut().filter_map(|closing| closing.draining.as_mut()) {
            draining.since.iter_mut().for_each(|since| pause.exclude_from(since));
            draining.connection.exclude_pause(pause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packets_after(connection: Connection, reason: DisconnectReason) -> u32 {
        let (mut closing, mut packets) = (ClosingConnections::default(), 0);
        closing.notify(connection, reason);
        for tick in 1..100 {
            let config = ServerConfig::default();
            closing.send(.., Duration::ZERO, (tick, &config), &mut |_, _| packets += 1);
        }
        assert!(closing.is_empty());
        packets
    }

    #[test]
    fn the_reason_is_repeated_to_a_client_that_is_still_listening() {
        let connection = || Connection::new(ConnectionId::new(1, 0), 1200, 0);
        assert_eq!(packets_after(connection(), DisconnectReason::TimedOut), CLOSE_REPEATS);
        assert_eq!(packets_after(connection(), DisconnectReason::ClosedByClient), 0);
        let mut leaving = connection();
        leaving.liveness.note_leaving(Duration::ZERO, 1);
        assert_eq!(packets_after(leaving, DisconnectReason::ClosedByClient), CLOSE_REPEATS);
    }
}
