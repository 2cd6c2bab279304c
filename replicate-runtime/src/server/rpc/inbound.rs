//! The messages that clients send: limited in rate, checked, and run.

use std::time::Duration;

use super::queue::Post;
use crate::base::error::DisconnectReason;
use crate::base::id::{ConnectionId, ObjectId};
use crate::event::ServerEvent;
use crate::protocol::rpc::{Arrival, read_key};
use crate::protocol::wire::{Fragment, Fragments, Label, Probe, Topic};
use crate::server::Server;

/// The weight of reliable calls that can wait for the game to drain them: of one client, and of all.
const MAX_UNDRAINED_OF_ONE: usize = 4 << 20;
const MAX_UNDRAINED: usize = 256 << 20;
/// A client can overstate how long its call has taken, so no more than these are believed: of the
/// time for which it was resent, and of the time that one packet takes.
const MAX_RESENDING: Duration = Duration::from_secs(2);
const MAX_FLIGHT: Duration = Duration::from_secs(1);
/// About how far half a round trip is from the time that one packet takes to the server, on
/// a link without jitter.
const DOUBT: Duration = Duration::from_millis(15);

/// How many pieces a client may send now. It saves up to a second's worth.
#[derive(Default)]
pub(super) struct Allowance {
    spent: f64,
    time: Duration,
    /// Whether the connection is listed as throttled.
    listed: bool,
}

impl Allowance {
    fn take(&mut self, now: Duration, per_second: u32) -> bool {
        let rate = f64::from(per_second);
        self.spent = (self.spent - now.saturating_sub(self.time).as_secs_f64() * rate).max(0.0);
        self.time = self.time.max(now);
        let has_room = self.spent + 1.0 <= rate;
        self.spent += f64::from(u8::from(has_room));
        has_room
    }
}

impl Server {
    fn post(&mut self, of: ConnectionId) -> &mut Post {
        self.connections[of.index()].post.get_or_insert_default()
    }

    /// Takes in the fragments of a packet that has been accepted.
    pub(in crate::server) fn receive_fragments(&mut self, now: Duration, from: ConnectionId) {
        let fragments = std::mem::take(&mut self.scratch.ack.fragments);
        if let Err(reason) = self.read_fragments(now, from, &fragments) {
            self.close(from, reason);
        }
        self.scratch.ack.fragments = fragments;
    }

    fn read_fragments(
        &mut self,
        now: Duration,
        from: ConnectionId,
        fragments: &Fragments,
    ) -> Result<(), DisconnectReason> {
        let unreliable =
            fragments.iter().filter(|each| matches!(each.0, Fragment::Unreliable { .. }));
        if !self.connections[from.index()].admitted {
            // The reliable ones get no receipt, and so come again.
            self.post(from).dropped.not_permitted += unreliable.count() as u64;
            return Ok(());
        }
        let arrived = self.pauses.running_until(now);
        self.post(from).channel.receive(arrived, fragments);
        self.read_reliable(now, from)?;
        let rate = self.config.client_call_rate;
        for (fragment, bytes) in unreliable {
            let post = self.post(from);
            if !post.allowance.take(now, rate) {
                post.dropped.over_rate += 1;
            } else if let Some((label, bytes)) = post.channel.reassemble(fragment, bytes) {
                match self.read_message([now, arrived], from, label, &bytes, false) {
                    Err(DisconnectReason::CorruptCall) => self.post(from).dropped.malformed += 1,
                    outcome => outcome?,
                }
            }
        }
        Ok(())
    }

    /// Those past the rate limit, or behind too many undrained calls, stay in the channel. That then
    /// holds the client back.
    fn read_reliable(&mut self, now: Duration, from: ConnectionId) -> Result<(), DisconnectReason> {
        let (rate, max_len) = (self.config.client_call_rate, self.schema().max_message_len());
        while self.post(from).channel.has_reliable() {
            let events = self.world.events();
            let has_room = events.undrained() < MAX_UNDRAINED
                && events.undrained_of(from) < MAX_UNDRAINED_OF_ONE;
            let post = self.post(from);
            if !(has_room && post.allowance.take(now, rate)) {
                if !std::mem::replace(&mut post.allowance.listed, true) {
                    self.exchange.throttled.push(from);
                }
                break;
            }
            let arrived = post.channel.next_arrival().unwrap_or(now);
            let message = post.channel.take_reliable(max_len);
            if let Some((label, bytes)) = message.or(Err(DisconnectReason::CorruptCall))? {
                let due =
                    arrived.saturating_sub(Duration::from_millis(label.tick).min(MAX_RESENDING));
                self.read_message([now, due], from, label, &bytes, true)?;
            }
        }
        Ok(())
    }

    /// Goes on with the connections that have been held back.
    pub(in crate::server) fn read_throttled(&mut self, now: Duration) {
        for id in std::mem::take(&mut self.exchange.throttled) {
            if self.connections.get(id).is_ok() {
                self.post(id).allowance.listed = false;
                if let Err(reason) = self.read_reliable(now, id) {
                    self.close(id, reason);
                }
                self.see_off(id);
            }
        }
    }

    /// `due` is when the message would have been read, but for losses and waits.
    fn read_message(
        &mut self,
        [now, due]: [Duration; 2],
        from: ConnectionId,
        label: Label,
        bytes: &[u8],
        reliable: bool,
    ) -> Result<(), DisconnectReason> {
        let corrupt = DisconnectReason::corrupt_call;
        match label.topic {
            Topic::Call => {
                let arrival = self.exchange.codec.decode(bytes, reliable, true).map_err(corrupt)?;
                return self.run_call(from, arrival, due).map_err(DisconnectReason::InvalidCall);
            }
            Topic::Authority => {
                if let Some(call) =
                    self.hear_request(now, from, bytes, reliable).map_err(corrupt)?
                {
                    let label = Label { topic: Topic::Call, ..label };
                    return self.read_message([now, due], from, label, &call, reliable);
                }
            }
            Topic::Clock => {
                let probe = Probe::read(bytes, reliable).ok_or(DisconnectReason::CorruptCall)?;
                self.post_own_message(from, probe.answer(self.world.read_clock(now)).message());
            }
            Topic::KeyRequest => self.grant_key(from, read_key(bytes).map_err(corrupt)?),
            Topic::KeyRelease => self.take_back_key(from, read_key(bytes).map_err(corrupt)?),
            Topic::KeyRefusal | Topic::Pool | Topic::Await | Topic::StandIn | Topic::Release => {
                return Err(DisconnectReason::CorruptCall);
            }
        }
        Ok(())
    }

    fn run_call(
        &mut self,
        caller: ConnectionId,
        arrival: Arrival,
        due: Duration,
    ) -> Result<(), String> {
        let schema = self.schema().clone();
        let rpc = &schema.rpcs()[arrival.rpc];
        let mut target = None;
        if let Some(id) = arrival.object {
            if self.world.block_of(id).ok().map(|block| block.object_type()) != rpc.target {
                self.post(caller).dropped.no_object += 1;
                return Ok(());
            }
            let is_owner = self.owner(self.world.root_of(id)) == Some(caller);
            if !(is_owner || rpc.spec.any_caller && self.was_relevant(caller, id, due)) {
                self.post(caller).dropped.not_permitted += 1;
                return Ok(());
            }
            target = self.world.callee(id, caller);
        }
        arrival.validate(rpc, target.as_ref().map(|target| &target.1))?;
        if let Some(unhandled) = arrival.run(rpc, target) {
            unhandled.queue(self.world.events_mut(), |call| ServerEvent::Call { caller, call });
        }
        Ok(())
    }

    /// Whether an object is relevant to a caller, or was when it made a call that would have
    /// arrived at `due` if nothing had been lost.
    fn was_relevant(&self, caller: ConnectionId, id: ObjectId, due: Duration) -> bool {
        let connection = &self.connections[caller.index()];
        let view = self.fan_out.subscriptions.view(id.block(), caller.index());
        let view = view.map(|view| &connection.views[view]);
        if view.is_some_and(|view| view.announced & view.wanted & id.bit() != 0) {
            return true;
        }
        let trip = self.round_trip(caller);
        self.fan_out.departures.of(caller, id).zip(trip).is_some_and(|(departure, trip)| {
            // At the edge of range the caller has the benefit of the doubt. It has none against
            // what the game has decided.
            let jitter = connection.established.as_ref().map_or(Duration::ZERO, |it| it.1.jitter());
            let flight = match departure.is_far {
                true => trip / 2 + DOUBT.max(jitter * 3 / 4),
                false => (trip / 2).saturating_sub(DOUBT),
            };
            due.saturating_sub(flight.min(MAX_FLIGHT)) < departure.time
        })
    }
}
