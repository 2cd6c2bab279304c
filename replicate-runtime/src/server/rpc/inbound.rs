//! The messages that clients send: limited in rate, checked, and run.
//!
//! An unreliable message past the rate limit is dropped. A reliable one stays in its channel, which
//! fills up and so holds the client back.

use std::time::Duration;

use super::Calls;
use crate::base::error::DisconnectReason;
use crate::base::id::{ConnectionId, ObjectId};
use crate::event::{Origin, ReturnAddress, ServerEvent};
use crate::model::request::Failure;
use crate::protocol::rpc::{Answer, Arrival, Outcome};
use crate::protocol::wire::{Fragment, Topic};
use crate::schema::RegisteredRpc;
use crate::server::connection::Connection;
use crate::server::fan_out::FanOut;
use crate::server::world::{Owner, World};

/// The weight of reliable calls that can wait for the game to drain them: of one client, and of all.
const MAX_UNDRAINED_OF_ONE: usize = 4 << 20;
const MAX_UNDRAINED: usize = 256 << 20;
/// A client could overstate how long its call has taken, to act on an object that it has lost. So
/// the server believes at most this much time spent on resends, and this much in flight.
const MAX_RESENDING: Duration = Duration::from_secs(2);
const MAX_FLIGHT: Duration = Duration::from_secs(1);
/// About how far half a round trip can be from a packet's time to the server, without jitter.
const FLIGHT_ERROR: Duration = Duration::from_millis(15);

/// A whole message from a client.
pub(crate) struct Incoming {
    pub topic: Topic,
    pub bytes: Vec<u8>,
    pub reliable: bool,
    /// When it would have been read, had nothing been lost or held up.
    pub due: Duration,
}

/// A leaky bucket of fragments, which holds a second's worth.
#[derive(Default)]
struct RateLimit {
    spent: f64,
    time: Duration,
}

impl RateLimit {
    fn take(&mut self, now: Duration, per_second: u32) -> bool {
        let rate = f64::from(per_second);
        self.spent = (self.spent - now.saturating_sub(self.time).as_secs_f64() * rate).max(0.0);
        self.time = self.time.max(now);
        let has_room = self.spent + 1.0 <= rate;
        self.spent += f64::from(u8::from(has_room));
        has_room
    }
}

#[derive(Default)]
struct Sender {
    limit: RateLimit,
    /// Whether it is in [`Inbound::throttled`].
    is_throttled: bool,
}

/// Decides when each client's messages are read.
pub(crate) struct Inbound {
    /// Fragments a second, for each client.
    rate: u32,
    /// By connection index.
    senders: Vec<Sender>,
    /// The connections whose reliable messages are being held back.
    throttled: Vec<ConnectionId>,
}

impl Inbound {
    pub fn new(rate: u32) -> Self {
        Self { rate, senders: Vec::new(), throttled: Vec::new() }
    }

    pub fn add_connection(&mut self, id: ConnectionId) {
        self.senders.resize_with(self.senders.len().max(id.index() + 1), Sender::default);
        self.senders[id.index()] = Sender::default();
    }

    pub fn remove_connection(&mut self, id: ConnectionId) {
        if std::mem::take(&mut self.senders[id.index()].is_throttled) {
            self.throttled.retain(|&other| other != id);
        }
    }

    /// Takes in an unreliable fragment that arrived at `due`, and returns the message that it
    /// completes.
    pub fn unreliable(
        &mut self,
        [now, due]: [Duration; 2],
        from: &mut Connection,
        (fragment, bytes): (Fragment, &[u8]),
    ) -> Option<Incoming> {
        // Inputs come in every tick, as acknowledgements do, and are no more limited than those.
        let is_limited = !fragment.is_of_step();
        if is_limited && !self.senders[from.id.index()].limit.take(now, self.rate) {
            from.channel().dropped.over_rate += 1;
            return None;
        }
        let (label, bytes) = from.channel().inner.reassemble(fragment, bytes)?;
        Some(Incoming { topic: label.topic, bytes, reliable: false, due })
    }

    /// A connection's next reliable message, unless it is past the rate limit, the game has left too
    /// many calls undrained, or replies have filled the client's queue.
    pub fn next_reliable(
        &mut self,
        now: Duration,
        from: &mut Connection,
        world: &World,
    ) -> Result<Option<Incoming>, DisconnectReason> {
        let id = from.id;
        let has_room = has_room_for_events(world, id)
            && (from.liveness.is_leaving() || from.channel().has_room_for_replies());
        let (sender, channel) = (&mut self.senders[id.index()], &mut from.channel().inner);
        while let Some(arrived) = channel.next_arrival() {
            if !(has_room && sender.limit.take(now, self.rate)) {
                if !std::mem::replace(&mut sender.is_throttled, true) {
                    self.throttled.push(id);
                }
                break;
            }
            let message = channel.take_reliable(world.schema().max_message_len());
            if let Some((label, bytes)) = message.or(Err(DisconnectReason::CorruptCall))? {
                // A client's label has no tick. It has the milliseconds that resending has taken.
                let resending = Duration::from_millis(label.tick).min(MAX_RESENDING);
                let due = arrived.saturating_sub(resending);
                return Ok(Some(Incoming { topic: label.topic, bytes, reliable: true, due }));
            }
        }
        Ok(None)
    }

    /// Takes the open connections that have been held back, for another try.
    pub fn take_throttled(&mut self) -> Vec<ConnectionId> {
        self.throttled.iter().for_each(|id| self.senders[id.index()].is_throttled = false);
        std::mem::take(&mut self.throttled)
    }
}

/// Whether the game has drained enough of the calls and responses from a connection to be given more.
pub(super) fn has_room_for_events(world: &World, from: ConnectionId) -> bool {
    world.events.undrained() < MAX_UNDRAINED
        && world.events.undrained_of(from) < MAX_UNDRAINED_OF_ONE
}

/// Runs a client's call, or counts it as dropped if its object is gone or the caller has no right to
/// it. The error is the reason that the call's validation gave.
pub(crate) fn run_call(
    arrival: Arrival,
    due: Duration,
    from: &mut Connection,
    world: &mut World,
    fan_out: &FanOut,
    calls: &mut Calls,
) -> Result<(), String> {
    let (caller, schema) = (from.id, world.schema().clone());
    let rpc = &schema.rpcs()[arrival.rpc];
    if let Some(request) = schema.request_index(arrival.rpc) {
        if let Some(response) = calls.requests.answer(caller, request, arrival) {
            world.events.push(ServerEvent::Response { connection: caller, response });
        }
        return Ok(());
    }
    let origin = Origin { connection: caller, session: from.resume_attempts() };
    let outcome = match arrival.object {
        None => arrival.validate(rpc, None).map(|()| arrival.run(rpc, origin, None))?,
        Some(id) => match check_caller((rpc, id), due, from, world, fan_out) {
            Ok(()) => world.with_callee(id, Some(caller), |object, callee| {
                let verdict = arrival.validate(rpc, Some(callee));
                verdict.map(|()| arrival.run(rpc, origin, Some((object, callee))))
            })?,
            Err(failure) => arrival.return_address(rpc, origin).map_or(Outcome::Handled, |to| {
                // Without an object, a refusal hurries no state that the client has no right to.
                Outcome::Answered(Answer::failed(
                    rpc,
                    ReturnAddress { object: None, ..to },
                    failure,
                ))
            }),
        },
    };
    let event = |call| ServerEvent::Call { caller, call };
    if let Some(answer) = outcome.finish(&mut world.events, event) {
        calls.answer(world, from, &answer);
    }
    Ok(())
}

/// Checks that a client may make a call on an object, and counts the call as dropped if not.
fn check_caller(
    (rpc, id): (&RegisteredRpc, ObjectId),
    due: Duration,
    from: &mut Connection,
    world: &World,
    fan_out: &FanOut,
) -> Result<(), Failure> {
    if world.block_of(id).ok().map(|block| block.object_type()) != rpc.target {
        from.channel().dropped.no_object += 1;
        return Err(Failure::NoObject);
    }
    if world.connection_of(Owner::Object(world.root_of(id))) == Some(from.id) {
        return Ok(());
    }
    let has_it = was_relevant(id, due, from, fan_out);
    if has_it && rpc.spec.any_caller {
        return Ok(());
    }
    from.channel().dropped.not_permitted += 1;
    // A client must not learn whether an object that it cannot see exists.
    Err(if has_it { Failure::NotOwner } else { Failure::NoObject })
}

/// Whether an object is relevant to a caller, or still was when the caller made a call that was
/// `due` then.
fn was_relevant(id: ObjectId, due: Duration, caller: &Connection, fan_out: &FanOut) -> bool {
    let view = caller.view_of(id, &fan_out.subscriptions);
    if view.is_some_and(|view| view.announced & view.within_reach() & id.bit() != 0) {
        return true;
    }
    let departure = fan_out.departures.of(caller.id, id);
    departure.zip(caller.round_trip()).is_some_and(|(departure, trip)| {
        // The time in flight is an estimate. If the object only went out of range, the estimate errs
        // in the caller's favour. If the game took the object away, it errs against the caller.
        let jitter =
            caller.sent_packets().map_or(Duration::ZERO, |sent_packets| sent_packets.jitter());
        let flight = match departure.is_far {
            true => trip / 2 + FLIGHT_ERROR.max(jitter * 3 / 4),
            false => (trip / 2).saturating_sub(FLIGHT_ERROR),
        };
        due.saturating_sub(flight.min(MAX_FLIGHT)) < departure.time
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn burst(limit: &mut RateLimit, ms: u64) -> usize {
        (0..1000).filter(|_| limit.take(Duration::from_millis(ms), 100)).count()
    }

    #[test]
    fn the_limit_refills_at_its_rate_and_saves_up_one_second() {
        let mut limit = RateLimit::default();
        assert_eq!([0, 250, 60_000].map(|ms| burst(&mut limit, ms)), [100, 25, 100]);
    }

    #[test]
    fn a_clock_that_goes_back_refills_nothing() {
        let mut limit = RateLimit::default();
        assert_eq!([5000, 1000, 5000].map(|ms| burst(&mut limit, ms)), [100, 0, 0]);
    }
}
