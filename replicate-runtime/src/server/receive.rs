//! Takes a client's packet to its connection, and each message in it to the part that it is for.

use std::time::Duration;

use super::Server;
use super::authority::FollowUp;
use super::connection::Received;
use super::rpc::{Incoming, run_call};
use crate::base::error::{DisconnectReason, PacketError};
use crate::base::id::ConnectionId;
use crate::event::ServerEvent;
use crate::protocol::rpc::read_key;
use crate::protocol::wire::{Fragment, Fragments, LevelLoaded, Misprediction, Probe, Topic};

impl Server {
    #[inline]
    pub(super) fn receive_packet(
        &mut self,
        now: Duration,
        from: ConnectionId,
        packet: &[u8],
    ) -> Result<(), PacketError> {
        // The time for which a packet has waited for a paused server is no part of its round trip.
        let arrival = self.pauses.running_until(now);
        let Ok(connection) = self.connections.get_mut(from) else {
            return self.closing.receive(
                arrival,
                from,
                packet,
                &self.world,
                &mut self.receive_buffers,
            );
        };
        match connection.receive(packet, arrival, &self.world, &mut self.receive_buffers)? {
            Received::Nothing => {}
            Received::Established => {
                self.world.events.push(ServerEvent::Connected { connection: from });
            }
            Received::Resumed => self.world.events.push(ServerEvent::Resumed { connection: from }),
            Received::Close(reason) => self.close(from, reason),
            Received::Leaving => self.finish_reading(from, Ok(())),
        }
        if !self.receive_buffers.ack.fragments.is_empty() {
            let fragments = std::mem::take(&mut self.receive_buffers.ack.fragments);
            let outcome = self.read_fragments([now, arrival], from, &fragments);
            self.receive_buffers.ack.fragments = fragments;
            self.finish_reading(from, outcome);
        }
        Ok(())
    }

    /// Goes on with the connections whose reliable messages have been held back.
    pub(super) fn read_throttled(&mut self, now: Duration) {
        for id in self.inbound.take_throttled() {
            let outcome = self.read_reliable(now, id);
            self.finish_reading(id, outcome);
        }
    }

    /// Closes an open connection if reading its messages has failed, or if its client is leaving
    /// and the last has been read.
    fn finish_reading(&mut self, id: ConnectionId, outcome: Result<(), DisconnectReason>) {
        match outcome {
            Err(reason) => self.close(id, reason),
            Ok(()) if self.connections[id.index()].has_left() => {
                self.close(id, DisconnectReason::ClosedByClient);
            }
            Ok(()) => {}
        }
    }

    fn read_fragments(
        &mut self,
        [now, arrival]: [Duration; 2],
        from: ConnectionId,
        fragments: &Fragments,
    ) -> Result<(), DisconnectReason> {
        let connection = &mut self.connections[from.index()];
        let unreliable = fragments
            .iter()
            .filter(|each| matches!(each.0, Fragment::Unreliable { .. } | Fragment::Step));
        if !connection.admitted {
            // The reliable fragments get no receipt, and so come again.
            let calls = unreliable.filter(|each| !each.0.is_of_step());
            connection.channel().dropped.not_permitted += calls.count() as u64;
            return Ok(());
        }
        connection.channel().inner.receive(arrival, fragments);
        self.read_reliable(now, from)?;
        for fragment in unreliable {
            let connection = &mut self.connections[from.index()];
            let Some(message) = self.inbound.unreliable([now, arrival], connection, fragment)
            else {
                continue;
            };
            match self.read_message(now, from, message) {
                Err(DisconnectReason::CorruptCall) => {
                    self.connections[from.index()].channel().dropped.malformed += 1;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn read_reliable(&mut self, now: Duration, from: ConnectionId) -> Result<(), DisconnectReason> {
        while let Some(message) =
            self.inbound.next_reliable(now, &mut self.connections[from.index()], &self.world)?
        {
            self.read_message(now, from, message)?;
        }
        Ok(())
    }

    fn read_message(
        &mut self,
        now: Duration,
        from: ConnectionId,
        message: Incoming,
    ) -> Result<(), DisconnectReason> {
        let (Incoming { topic, ref bytes, reliable, due }, corrupt) =
            (message, DisconnectReason::corrupt_call);
        let connection = &mut self.connections[from.index()];
        match topic {
            Topic::Call => {
                let call = self.calls.decode(bytes, reliable).map_err(corrupt)?;
                run_call(call, due, connection, &mut self.world, &self.fan_out, &mut self.calls)
                    .map_err(DisconnectReason::InvalidCall)?;
            }
            Topic::Authority => {
                let (authority, mut cx) = self.authority();
                match authority.receive(&mut cx, now, from, bytes, reliable).map_err(corrupt)? {
                    FollowUp::Nothing => {}
                    FollowUp::Call(bytes) => {
                        let call = Incoming { topic: Topic::Call, bytes, reliable, due };
                        self.read_message(now, from, call)?;
                    }
                    FollowUp::End(root) => self.despawn_or_release(root),
                }
            }
            Topic::Clock => {
                let probe = Probe::read(bytes, reliable).ok_or(DisconnectReason::CorruptCall)?;
                let answer = probe.answer(self.world.read_clock(now));
                self.calls.send_internal(connection, answer.message());
            }
            Topic::Step if reliable => {
                let all = Misprediction::read_all(bytes, self.world.schema()).map_err(corrupt)?;
                self.profiler.note_mispredictions(&all);
                self.stepping.note_mispredictions(from, &all);
            }
            Topic::Step => self.stepping.receive(from, bytes, &self.world).map_err(corrupt)?,
            Topic::Level if reliable => {
                let loaded = LevelLoaded::read(bytes).map_err(corrupt)?;
                let (levels, _, cx) = &mut self.levels();
                levels.receive(from, loaded, cx);
            }
            Topic::KeyRequest => {
                let key = read_key(bytes).map_err(corrupt)?;
                if !self.relevancy.is_subscribed(from.index(), key) {
                    match self.key_requests.request(from, key) {
                        Ok(()) => self.relevancy.subscribe(from.index(), key, true),
                        Err(refusal) => self.calls.send_internal(connection, refusal),
                    }
                }
            }
            Topic::KeyRelease => {
                let key = read_key(bytes).map_err(corrupt)?;
                if self.key_requests.forget(from, key) {
                    self.relevancy.subscribe(from.index(), key, false);
                }
            }
            Topic::KeyRefusal
            | Topic::Level
            | Topic::Pool
            | Topic::Await
            | Topic::StandIn
            | Topic::Release
            | Topic::Sync => {
                return Err(DisconnectReason::CorruptCall);
            }
        }
        Ok(())
    }
}
