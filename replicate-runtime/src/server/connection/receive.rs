//! Reads a client's packets, and acts on what they acknowledge.

use std::time::Duration;

use super::handshake::Outcome;
use super::{Connection, ServerChannel};
use crate::base::error::{DisconnectReason, PacketError};
use crate::protocol::wire::ControlMessage::{Closing, Hello, History};
use crate::protocol::wire::{Ack, Control, Kind, VERSION};
use crate::server::send::Stream;
use crate::server::tracking::{
    Fate, InFlightObjects, SentItem, SentNames, SentPackets, Tracked, Views,
};
use crate::server::world::World;

/// Buffers for reading a client's packet.
#[derive(Default)]
pub(crate) struct ReceiveBuffers {
    pub ack: Ack,
    resent: InFlightObjects,
}

/// What the server must do about a packet that a connection has accepted.
pub(crate) enum Received {
    Nothing,
    Established,
    /// The same, for a connection that was away.
    Resumed,
    Close(DisconnectReason),
    /// The client has disconnected, and is still delivering its messages.
    Leaving,
}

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
        if !self.has_client() {
            return Err(PacketError::NotConnected);
        }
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
            Control::OtherVersion(_) | Control::Message { message: Hello { .. }, .. }
                if is_established =>
            {
                Err(PacketError::Stale)
            }
            Control::OtherVersion(client) => {
                Ok(Received::Close(DisconnectReason::VersionMismatch { server: VERSION, client }))
            }
            Control::Message { nonce, message: Closing { .. } | History(_) }
                if nonce != self.handshake.nonce() || !is_established =>
            {
                Err(PacketError::Stale)
            }
            Control::Message { message: Closing { owed, .. }, .. } => {
                self.liveness.note_leaving(now, owed.messages);
                Ok(Received::Leaving)
            }
            Control::Message { message: History(answer), .. } => {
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
            return Ok(if self.confirm_ticket() {
                Received::Resumed
            } else {
                Received::Established
            });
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
    pub(super) fn resolve_packets(&mut self, now: Option<Duration>, resent: &mut InFlightObjects) {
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
