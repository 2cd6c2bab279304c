//! Calls and messages, as far as they concern the whole server.
//!
//! | Part | Owns |
//! |---|---|
//! | [`Calls`] | Encoding each outgoing message once, and choosing its recipients |
//! | `requests` | Requests to clients, and replies to theirs |
//! | [`Inbound`] | The rate at which each client's messages are read |
//! | [`KeyRequests`] | The interest keys that clients have asked for |
//!
//! Each connection's queue, and the order of calls and state, are in `connection::channel`.
//!
//! A reliable message is never lost in silence. Either its sender gets an error, or the connection
//! that has no room for it is closed. The game sends through `api`, `authority` and `pools` send the
//! library's own messages, and `receive` reads what clients send.

mod inbound;
mod keys;
mod requests;

use std::sync::Arc;

use foldhash::HashSet;

pub(super) use inbound::{Inbound, Incoming, run_call};
pub(super) use keys::KeyRequests;

use super::connection::{Connection, ConnectionTable, Follows, Multicast, Multicasts, Outgoing};
use super::ended::RecentlyEnded;
use super::fan_out::FanOut;
use super::interest::Relevancy;
use super::tracking::Subscriptions;
use super::world::{Owner, World};
use crate::base::error::{Error, PacketError};
use crate::base::id::{ConnectionId, ObjectId};
use crate::event::{DroppedCalls, ServerEvent};
use crate::model::rpc::{CallToClients, Destination, MessageToClients};
use crate::protocol::requests::OpenRequests;
use crate::protocol::rpc::{Arrival, Codec, Target};
use crate::protocol::wire::{BitReader, Message};
use crate::schema::Schema;

/// Who gets a message. Only admitted connections count as among all, or among a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recipients {
    /// One connection. A reliable message waits until it is admitted.
    One(ConnectionId),
    /// Every connection.
    All,
    /// Every connection but this one, which need not be open.
    AllBut(ConnectionId),
    /// The members of a [team](crate::Server::set_team) or another [group](crate::Server::join_group).
    Group(u64),
}

impl From<ConnectionId> for Recipients {
    fn from(connection: ConnectionId) -> Self {
        Self::One(connection)
    }
}

/// The other parts that the game's calls and messages need.
pub(super) struct Context<'a> {
    pub world: &'a mut World,
    pub relevancy: &'a Relevancy,
    pub connections: &'a mut ConnectionTable,
    pub ended: &'a RecentlyEnded,
}

pub(super) struct Calls {
    codec: Codec,
    /// The weight at which a queue is full.
    queue_limit: usize,
    /// The serial of the last message.
    serial: u64,
    /// The multicasts since the last tick. The next tick decides who gets them.
    pub multicasts: Vec<Multicast>,
    /// The weight of all messages to many connections since the last tick: unreliable, then reliable.
    broadcast_weight: [usize; 2],
    /// The objects that a reliable call or message since the last tick needs, and their parents.
    needed: HashSet<ObjectId>,
    /// The needed objects that have ended since, and their subobjects.
    needed_and_ended: Vec<ObjectId>,
    /// The calls that were dropped by closed connections, or before they had a recipient.
    dropped: DroppedCalls,
    pub requests: OpenRequests,
}

impl Calls {
    pub fn new(schema: &Schema, queue_limit: usize) -> Self {
        Self {
            codec: Codec::new(schema),
            queue_limit,
            serial: 0,
            multicasts: Vec::new(),
            broadcast_weight: [0; 2],
            needed: HashSet::default(),
            needed_and_ended: Vec::new(),
            dropped: DroppedCalls::default(),
            requests: OpenRequests::default(),
        }
    }

    pub fn has_work(&self) -> bool {
        !self.multicasts.is_empty()
    }

    /// Queues a call on a live object.
    pub fn call<R: CallToClients>(
        &mut self,
        cx: &mut Context<'_>,
        object: ObjectId,
        call: &R,
    ) -> Result<(), Error> {
        let target = Target { object, root: cx.world.root_of(object) };
        let message = self.codec.encode(call, Some(target), 0, &mut cx.world.events)?;
        self.run_here::<R>(cx.world, object, &message)?;
        let owner = || cx.world.connection_of(Owner::Object(target.root));
        let skipped = R::__SPEC.skip_owner.then(owner).flatten();
        self.queue_call(cx, target, message, R::__SPEC.to, skipped.as_slice())
    }

    /// Encodes an effect on a live object. With `all_but`, it is also queued as a call for the
    /// other connections.
    pub fn effect<E: CallToClients>(
        &mut self,
        cx: &mut Context<'_>,
        object: ObjectId,
        effect: &E,
        all_but: Option<&[ConnectionId]>,
    ) -> Result<Message, Error> {
        let target = Target { object, root: cx.world.root_of(object) };
        let message = self.codec.encode_effect(effect, target, &mut cx.world.events)?;
        self.run_here::<E>(cx.world, object, &message)?;
        if let Some(skipped) = all_but {
            self.queue_call(cx, target, message.clone(), E::__SPEC.to, skipped)?;
        }
        Ok(message)
    }

    /// Runs the handler of the multicast that was encoded last, if it has the key `run_on_server`.
    fn run_here<R: CallToClients>(
        &self,
        world: &mut World,
        object: ObjectId,
        message: &Message,
    ) -> Result<(), Error> {
        if !R::__SPEC.run_on_server {
            return Ok(());
        }
        // A handler cannot be undone, so it runs only if the call is sure to be accepted.
        self.has_broadcast_room(message)?;
        world.with_callee(object, None, |_, callee| {
            self.codec.as_received::<R>().__handle(callee);
            callee.missing_context.map_or(Ok(()), |context| Err(Error::MissingContext(context)))
        })
    }

    /// Queues the call that was encoded last. A multicast leaves out the `skipped` connections.
    fn queue_call(
        &mut self,
        cx: &mut Context<'_>,
        target: Target,
        message: Message,
        to: Destination,
        skipped: &[ConnectionId],
    ) -> Result<(), Error> {
        let (Target { object: id, root }, reliable) = (target, message.reliable);
        let named = if reliable { self.named_objects(cx.world, None) } else { Arc::default() };
        let outgoing = self.number(message, Follows::Family(target, named.clone()));
        if to == Destination::Owner {
            let owner = cx.world.connection_of(Owner::Object(root)).ok_or(Error::NoOwner(id))?;
            self.queue_for_one(cx, owner, outgoing)?;
        } else if self.reserve_broadcast(&outgoing.message)? {
            self.multicasts.push(Multicast::new(outgoing, skipped));
        }
        if reliable {
            named.iter().chain([&id]).for_each(|&id| self.need(cx.world, id));
        }
        Ok(())
    }

    pub fn send_message<M: MessageToClients>(
        &mut self,
        cx: &mut Context<'_>,
        to: Recipients,
        message: &M,
    ) -> Result<(), Error> {
        let message = self.codec.encode(message, None, 0, &mut cx.world.events)?;
        self.queue_encoded(cx, to, message, M::__SPEC.waits_for_state())
    }

    /// Queues the message that was encoded last.
    fn queue_encoded(
        &mut self,
        cx: &mut Context<'_>,
        to: Recipients,
        message: Message,
        waits_for_state: bool,
    ) -> Result<(), Error> {
        if !waits_for_state {
            return self.queue_message(cx, to, message, Follows::Nothing);
        }
        let named = self.named_objects(cx.world, None);
        self.queue_message(cx, to, message, Follows::World { named: named.clone(), spawns: None })?;
        named.iter().for_each(|&id| self.need(cx.world, id));
        Ok(())
    }

    fn queue_message(
        &mut self,
        cx: &mut Context<'_>,
        to: Recipients,
        message: Message,
        follows: Follows,
    ) -> Result<(), Error> {
        let outgoing = self.number(message, follows);
        let all = || cx.connections.iter().map(|connection| connection.id);
        let recipients: Vec<_> = match to {
            Recipients::One(connection) => return self.queue_for_one(cx, connection, outgoing),
            _ if !self.reserve_broadcast(&outgoing.message)? => return Ok(()),
            Recipients::All => all().collect(),
            Recipients::AllBut(other) => all().filter(|&id| id != other).collect(),
            Recipients::Group(group) => cx.relevancy.group_members(group).collect(),
        };
        for id in recipients {
            let connection = &mut cx.connections[id.index()];
            if connection.admitted {
                connection.channel().add_or_overflow(outgoing.clone(), self.queue_limit);
            }
        }
        Ok(())
    }

    /// Queues a message of the library's own, which has no sender that could be refused.
    pub fn send_internal(&mut self, to: &mut Connection, message: Message) {
        let outgoing = self.number(message, Follows::Nothing);
        to.channel().add_or_overflow(outgoing, self.queue_limit);
    }

    /// Whether a connection's queue has room for an internal message that could also wait.
    pub fn has_spare_room(&self, connection: &Connection) -> bool {
        connection.reliable_weight() < self.queue_limit / 2
    }

    /// The serial of the last message.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    fn number(&mut self, message: Message, follows: Follows) -> Outgoing {
        self.serial += 1;
        Outgoing { serial: self.serial, message, follows }
    }

    /// The objects among the arguments of the call that was encoded last, and `also`, if a client
    /// may hold them.
    fn named_objects(&self, world: &World, also: Option<ObjectId>) -> Arc<[ObjectId]> {
        let mut named = self.codec.named_objects();
        named.extend(also);
        named.retain(|&id| world.has_slot(id));
        if named.is_empty() { Arc::default() } else { named.into() }
    }

    fn queue_for_one(
        &self,
        cx: &mut Context<'_>,
        to: ConnectionId,
        outgoing: Outgoing,
    ) -> Result<(), Error> {
        if cx.ended.has_connection(to) {
            return Ok(());
        }
        cx.connections.get_mut(to)?.channel().add(outgoing, self.queue_limit)
    }

    /// Whether a message to many connections fits this tick's limit. A reliable one that does not is
    /// an error.
    fn has_broadcast_room(&self, message: &Message) -> Result<bool, Error> {
        match self.broadcast_weight[usize::from(message.reliable)] < self.queue_limit {
            false if message.reliable => Err(Error::QueueFull),
            fits => Ok(fits),
        }
    }

    /// The same, and it counts the message against that limit.
    fn reserve_broadcast(&mut self, message: &Message) -> Result<bool, Error> {
        let fits = self.has_broadcast_room(message)?;
        match fits {
            true => self.broadcast_weight[usize::from(message.reliable)] += message.weight(),
            false => self.dropped.no_room += 1,
        }
        Ok(fits)
    }

    /// Has the next tick send an object's state, whatever its update rate, and even if it ends first.
    pub fn need(&mut self, world: &mut World, id: ObjectId) {
        if world.block_of(id).is_ok() {
            self.needed.extend(world.lineage(id));
            world.skip_wait(world.root_of(id));
        }
    }

    /// Whether clients must get an object even if it ends before the next tick.
    pub fn needs(&self, id: ObjectId) -> bool {
        self.needed.contains(&id)
    }

    /// Has an object that is ending still be announced to each client for which it is relevant.
    pub fn announce_ending(
        &mut self,
        id: ObjectId,
        next_tick: u64,
        fan_out: &FanOut,
        connections: &mut ConnectionTable,
    ) {
        fan_out.announce_everywhere(id, next_tick, connections);
        self.needed_and_ended.push(id);
    }

    /// Repeats [`announce_ending`](Self::announce_ending) in the tick. In between, a client may
    /// have acknowledged the end of an earlier copy, and that clears the object's announcement.
    pub fn renew_announcements(
        &mut self,
        tick: u64,
        fan_out: &FanOut,
        connections: &mut ConnectionTable,
    ) {
        for id in self.needed_and_ended.drain(..) {
            fan_out.announce_everywhere(id, tick, connections);
        }
    }

    /// Gives the multicasts to their recipients, once this tick's relevancy is decided.
    pub fn deliver_multicasts(
        &mut self,
        world: &World,
        subscriptions: &Subscriptions,
        connections: &mut ConnectionTable,
    ) {
        self.broadcast_weight = [0; 2];
        self.needed.clear();
        if self.multicasts.is_empty() {
            return;
        }
        let calls = self.multicasts.split_off(0);
        let all = Arc::new(Multicasts::new(calls, self.queue_limit, |id| world.has_slot(id)));
        for (place, &(block, targets)) in all.blocks.iter().enumerate() {
            subscriptions.of(block, targets).for_each(|(connection, view)| {
                let connection = &mut connections[connection];
                let objects = connection.views[view].relevant() & targets;
                if objects != 0 {
                    let id = connection.id;
                    connection.channel().add_multicasts((&all, id), place, view, objects);
                }
            });
        }
    }

    /// Decodes a client's call.
    pub fn decode(&mut self, bytes: &[u8], reliable: bool) -> Result<Arrival, PacketError> {
        let input = &mut BitReader::new(bytes);
        let call = self.codec.decode(input, reliable, true)?;
        input.finish().map(|()| call)
    }

    /// Keeps a closed connection's dropped calls in the total.
    pub fn note_closed(&mut self, connection: &Connection) {
        self.dropped += connection.dropped_calls();
    }

    /// Ends the open requests to a client that is gone.
    pub fn end_requests(&mut self, connection: ConnectionId, world: &mut World) {
        self.requests.close(connection, |response| {
            world.events.push(ServerEvent::Response { connection, response });
        });
    }

    /// The dropped calls of all connections, open and closed.
    pub fn dropped(&self, connections: &ConnectionTable) -> DroppedCalls {
        let mut dropped = self.dropped;
        connections.iter().for_each(|connection| dropped += connection.dropped_calls());
        dropped
    }
}
