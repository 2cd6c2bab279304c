//! Connections that have ended for the game, while their clients get what they are still owed.

use std::time::Duration;

use super::last_state::LastState;
use super::{Connection, Scratch};
use crate::base::error::{DisconnectReason, PacketError};
use crate::base::id::ConnectionId;
use crate::base::time::{CLOSE_REPEATS, CLOSE_TIME, Pause};
use crate::protocol::wire::{Control, ControlMessage, Kind};
use crate::server::Server;
use crate::server::config::ServerConfig;

/// Tells a client why its connection has closed.
pub(crate) struct Farewell {
    id: ConnectionId,
    nonce: u64,
    reason: DisconnectReason,
    delivery: Option<Box<Delivery>>,
    repeats_left: u32,
}

/// A connection that is cut off from the world, and sends only what it has queued.
struct Delivery {
    connection: Connection,
    /// Whether its last state ends copies, and so must wait until the client has their calls.
    has_removals: bool,
    since: Option<Duration>,
}

impl Farewell {
    /// Sends this tick's packets, and returns whether there will be more. It counts in `dropped`
    /// the reliable calls for which time runs out.
    fn send(
        &mut self,
        now: Duration,
        (tick, config): (u64, &ServerConfig),
        scratch: &mut Scratch,
        dropped: &mut u64,
        send: &mut dyn FnMut(&[u8]),
    ) -> bool {
        let is_over = |delivery: &mut Box<Delivery>| {
            now.saturating_sub(*delivery.since.get_or_insert(now)) >= CLOSE_TIME
                || delivery.connection.owed().is_none()
        };
        if let Some(over) =
            self.delivery.take_if(is_over).filter(|it| it.connection.owed().is_some())
        {
            tracing::warn!("connection {} has closed before it had all that it was owed", self.id);
            *dropped += over.connection.post.map_or(0, |post| post.channel.untaken_calls());
        }
        let reason = self.reason.clone();
        let message = match self.delivery.as_deref_mut() {
            Some(Delivery { connection, has_removals, .. }) => {
                connection.send_queued(now, (tick, config), *has_removals, scratch, send);
                self.nonce = connection.handshake.nonce;
                ControlMessage::Closing { reason, owed: connection.owed().unwrap_or_default() }
            }
            None => {
                self.repeats_left -= 1;
                ControlMessage::Close(reason)
            }
        };
        send(message.write(self.nonce, &mut scratch.packet));
        self.repeats_left > 0
    }

    pub fn excuse(&mut self, pause: Pause) {
        if let Some(delivery) = &mut self.delivery {
            delivery.since.iter_mut().for_each(|since| pause.exclude_from(since));
            delivery.connection.excuse(pause);
        }
    }
}

impl Server {
    /// Whether the server still has packets for a connection that has closed. Until it has none,
    /// a transport should pass that connection's packets both ways.
    pub fn is_closing(&self, connection: ConnectionId) -> bool {
        self.farewells.contains_key(&connection)
    }

    /// Queues all that an open connection is owed: the calls that wait, and the present state.
    /// Returns whether that ends any copy.
    fn queue_last_words(&mut self, id: ConnectionId) -> bool {
        let Self { world, relevancy, fan_out, connections, exchange, .. } = self;
        let (connection, subscriptions) = (&mut connections[id.index()], &fan_out.subscriptions);
        let mut post = connection.post.take().unwrap_or_default();
        let mut last = LastState { world, relevancy, subscriptions, connection };
        let needed = post.take_multicasts(exchange, &mut last);
        let has_removals = last.write(&needed);
        post.flush(&last);
        last.connection.post = Some(post);
        has_removals
    }

    /// Closes an open connection, and goes on sending it what it is owed.
    pub(crate) fn close_gracefully(&mut self, id: ConnectionId, reason: DisconnectReason) {
        let connection = &mut self.connections[id.index()];
        if !connection.admitted || connection.leaving.is_some() {
            let refused = connection.post.as_ref().map_or(0, |post| post.waiting_calls());
            self.exchange.dropped.not_permitted += refused;
            return self.close(id, reason);
        }
        let has_removals = self.queue_last_words(id);
        if let Some(connection) = self.take_out(id, reason).filter(|it| it.owed().is_some()) {
            let delivery = Delivery { connection, has_removals, since: None };
            self.farewells.get_mut(&id).expect("it has just closed").delivery =
                Some(delivery.into());
        }
    }

    pub(crate) fn say_farewell(&mut self, connection: &Connection, reason: DisconnectReason) {
        let (id, nonce) = (connection.id, connection.handshake.nonce);
        let farewell = Farewell { id, nonce, reason, delivery: None, repeats_left: CLOSE_REPEATS };
        self.farewells.insert(id, farewell);
    }

    pub(crate) fn send_farewells(
        &mut self,
        now: Duration,
        send: &mut dyn FnMut(ConnectionId, &[u8]),
    ) {
        let Self { farewells, world, config, scratch, exchange, .. } = self;
        farewells.retain(|&id, farewell| {
            let send = &mut |packet: &[u8]| send(id, packet);
            farewell.send(now, (world.tick(), config), scratch, &mut exchange.dropped.no_room, send)
        });
    }

    /// Does the next tick's work for one connection that is closing, and nothing else.
    #[cfg(feature = "quic")]
    pub(crate) fn send_farewell(
        &mut self,
        now: Duration,
        id: ConnectionId,
        send: &mut dyn FnMut(&[u8]),
    ) {
        let Self { farewells, world, config, scratch, exchange, .. } = self;
        if let Some(farewell) = farewells.get_mut(&id)
            && !farewell.send(
                now,
                (world.tick() + 1, config),
                scratch,
                &mut exchange.dropped.no_room,
                send,
            )
        {
            farewells.remove(&id);
        }
    }

    /// Gives up on a connection that is closing, whose packets can no longer be carried.
    #[cfg(feature = "quic")]
    pub(crate) fn stop_closing(&mut self, id: ConnectionId) {
        let delivery = self.farewells.remove(&id).and_then(|farewell| farewell.delivery);
        let post = delivery.and_then(|delivery| delivery.connection.post);
        self.exchange.dropped.no_room += post.map_or(0, |post| post.channel.untaken_calls());
    }

    /// Handles a packet from a connection that has closed. Of its messages only the receipts count.
    pub(crate) fn receive_while_closing(
        &mut self,
        now: Duration,
        id: ConnectionId,
        packet: &[u8],
    ) -> Result<(), PacketError> {
        let farewell = self.farewells.get_mut(&id).ok_or(PacketError::NotConnected)?;
        let connection =
            &mut farewell.delivery.as_mut().ok_or(PacketError::NotConnected)?.connection;
        if Kind::of(packet)? == Kind::Control
            && let Control::Message { nonce, message } = Control::read(packet)?
            && matches!(message, ControlMessage::Close(_) | ControlMessage::Closing { .. })
        {
            if nonce != connection.handshake.nonce {
                return Err(PacketError::Stale);
            }
            farewell.delivery = None;
            return Ok(());
        }
        connection.receive(packet, now, &self.world, &mut self.scratch)?;
        let post = connection.post.get_or_insert_default();
        post.channel.receive_receipts(now, &self.scratch.ack.fragments);
        Ok(())
    }

    /// Closes a connection whose client is leaving, if all its messages have been taken.
    pub(crate) fn see_off(&mut self, id: ConnectionId) {
        let Ok(connection) = self.connections.get(id) else { return };
        let received = connection.post.as_ref().map_or(0, |post| post.channel.received());
        if connection.leaving.is_some_and(|(owed, _)| received >= owed.messages) {
            self.close(id, DisconnectReason::ClosedByClient);
        }
    }
}
