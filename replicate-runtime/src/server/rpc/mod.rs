//! Calls and messages to clients. `inbound` has those from them.

mod closing;
mod inbound;
mod keys;
mod messages;
mod order;
mod presence;
mod queue;
mod share;

use std::sync::Arc;

use foldhash::HashSet;

pub(crate) use queue::Post;
pub(crate) use share::Sharing;

use self::keys::KeyPolicy;
use self::queue::{Follows, Waiting};
use super::Server;
use crate::base::error::{DisconnectReason, Error};
use crate::base::id::{ConnectionId, Handle, ObjectId};
use crate::event::DroppedCalls;
use crate::model::rpc::{CallToClients, Destination, MessageToClients, Rpc};
use crate::protocol::rpc::{Codec, Target};
use crate::protocol::wire::Message;
use crate::schema::Schema;

/// A connection is closed when messages that cannot be refused fill its queue this many times over.
const OVERFLOW_FACTOR: usize = 4;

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
    /// The members of a [group](Server::join_group).
    Group(u64),
}

impl From<ConnectionId> for Recipients {
    fn from(connection: ConnectionId) -> Self {
        Self::One(connection)
    }
}

/// What the calls of all connections share.
pub(super) struct Exchange {
    codec: Codec,
    /// The multicasts since the last tick, whose recipients the next one decides.
    multicasts: Vec<Waiting>,
    /// The objects that a reliable call or message since the last tick needs, and their parents.
    needed: HashSet<ObjectId>,
    /// Those of them that have ended since, with their subobjects.
    pub promised: Vec<ObjectId>,
    /// The weight of the messages to many since the last tick: unreliable, then reliable.
    fanned_out: [usize; 2],
    serial: u64,
    /// The connections to close in the next tick.
    overflowed: Vec<ConnectionId>,
    /// The connections with reliable messages that wait for the rate limit.
    throttled: Vec<ConnectionId>,
    /// What was dropped of closed connections, or before it had a recipient.
    pub dropped: DroppedCalls,
    key_policy: Option<KeyPolicy>,
}

impl Exchange {
    pub fn new(schema: &Schema) -> Self {
        Self {
            codec: Codec::new(schema),
            multicasts: Vec::new(),
            needed: HashSet::default(),
            promised: Vec::new(),
            fanned_out: [0; 2],
            serial: 0,
            overflowed: Vec::new(),
            throttled: Vec::new(),
            dropped: DroppedCalls::default(),
            key_policy: None,
        }
    }

    pub fn has_work(&self) -> bool {
        !self.multicasts.is_empty() || !self.overflowed.is_empty()
    }

    /// Whether clients must get an object even if it ends before the next tick.
    pub fn needs(&self, id: ObjectId) -> bool {
        self.needed.contains(&id)
    }

    fn number(&mut self, message: Message, follows: Follows) -> Waiting {
        self.serial += 1;
        Waiting { serial: self.serial, message, follows }
    }
}

impl Server {
    /// Calls an RPC on the copies of an object: its present owner's, or for a multicast those of
    /// the connections for which it is relevant in the next tick.
    ///
    /// The call runs after the copy's spawn and that tick's state, and before its removal. A
    /// reliable one also follows the objects that it names, and lets all their state skip the wait of
    /// an update rate. It is an error if an RPC to
    /// the owner finds none, or if the queue is [full](crate::ServerConfig::call_queue_bytes).
    ///
    /// # Errors
    ///
    /// [`Error::NoOwner`] and [`Error::QueueFull`] in those cases. [`Error::CallTooLarge`] for a
    /// call past its limit, or an opaque value over its `max_len`.
    pub fn call<R: CallToClients>(
        &mut self,
        object: Handle<R::Target>,
        call: R,
    ) -> Result<(), Error> {
        let id = object.id();
        let has_lost_owner = R::__SPEC.to == Destination::Owner && self.just_left(id).is_some();
        if has_lost_owner || self.has_just_ended(id) {
            return Ok(());
        }
        self.get(object).ok_or(Error::NoSuchObject(id))?;
        let target = Target { object: id, root: self.world.root_of(id) };
        let message = self.exchange.codec.encode(&call, Some(target), self.world.events_mut())?;
        let named = if message.reliable { self.named_objects::<R>() } else { Arc::default() };
        self.post_call(target, named, message, R::__SPEC.to)
    }

    fn post_call(
        &mut self,
        target: Target,
        named: Arc<[ObjectId]>,
        message: Message,
        to: Destination,
    ) -> Result<(), Error> {
        let (Target { object: id, root }, reliable) = (target, message.reliable);
        let waiting = self.exchange.number(message, Follows::Family(target, named.clone()));
        if to == Destination::Owner {
            self.post_to_one(self.owner(root).ok_or(Error::NoOwner(id))?, waiting)?;
        } else if self.admit_to_many(&waiting.message)? {
            self.exchange.multicasts.push(waiting);
        }
        if reliable {
            named.iter().chain([&id]).for_each(|&id| self.need(id));
        }
        Ok(())
    }

    /// The objects among the arguments of the call that was encoded last, which a client may hold.
    fn named_objects<R: Rpc>(&self) -> Arc<[ObjectId]> {
        let mut named = self.exchange.codec.named_objects::<R>();
        named.retain(|&id| self.world.has_slot(id));
        if named.is_empty() { Arc::default() } else { named.into() }
    }

    /// Has the next tick send an object's state, whatever its update rate or its end.
    fn need(&mut self, id: ObjectId) {
        if self.contains(id) {
            self.exchange.needed.extend(self.world.lineage(id));
            self.world.skip_wait(self.world.root_of(id));
        }
    }

    /// Sends a message, which is encoded once however many get it. It is an error if the queue is
    /// [full](crate::ServerConfig::call_queue_bytes).
    ///
    /// A reliable one runs after the spawns that its client is owed in the next tick, and after
    /// that tick's state of each object that it names, unless it is declared `immediate`.
    ///
    /// # Errors
    ///
    /// [`Error::QueueFull`] in that case. [`Error::CallTooLarge`] for a call past its limit, or
    /// an opaque value over its `max_len`.
    pub fn send_message<M: MessageToClients>(
        &mut self,
        to: impl Into<Recipients>,
        message: M,
    ) -> Result<(), Error> {
        let message = self.exchange.codec.encode(&message, None, self.world.events_mut())?;
        if !M::__SPEC.waits_for_state() {
            return self.post_message(to.into(), message, Follows::Nothing);
        }
        let named = self.named_objects::<M>();
        self.post_message(
            to.into(),
            message,
            Follows::World { named: named.clone(), spawns: None },
        )?;
        named.iter().for_each(|&id| self.need(id));
        Ok(())
    }

    fn post_message(
        &mut self,
        to: Recipients,
        message: Message,
        follows: Follows,
    ) -> Result<(), Error> {
        let waiting = self.exchange.number(message, follows);
        let recipients: Vec<_> = match to {
            Recipients::One(connection) => return self.post_to_one(connection, waiting),
            _ if !self.admit_to_many(&waiting.message)? => return Ok(()),
            Recipients::All => self.connections().collect(),
            Recipients::AllBut(other) => self.connections().filter(|&id| id != other).collect(),
            Recipients::Group(group) => self.group_members(group).collect(),
        };
        for id in recipients {
            if self.connections[id.index()].admitted {
                self.post_or_close(id, waiting.clone());
            }
        }
        Ok(())
    }

    fn post_to_one(&mut self, to: ConnectionId, waiting: Waiting) -> Result<(), Error> {
        if self.has_just_closed(to) {
            return Ok(());
        }
        let post = self.connections.get_mut(to)?.post.get_or_insert_default();
        post.add(waiting, self.config.call_queue_bytes)
    }

    /// Whether a message to many fits in this tick. A reliable one that does not is an error.
    fn admit_to_many(&mut self, message: &Message) -> Result<bool, Error> {
        let weight = &mut self.exchange.fanned_out[usize::from(message.reliable)];
        let fits = *weight < self.config.call_queue_bytes;
        match fits {
            true => *weight += message.weight(),
            false if message.reliable => return Err(Error::QueueFull),
            false => self.exchange.dropped.no_room += 1,
        }
        Ok(fits)
    }

    /// Posts a message of the library's own, which no caller can be refused.
    pub(super) fn post_own_message(&mut self, to: ConnectionId, message: Message) {
        let waiting = self.exchange.number(message, Follows::Nothing);
        self.post_or_close(to, waiting);
    }

    /// One connection's full queue must not keep a message from the others, nor lose it in silence.
    fn post_or_close(&mut self, to: ConnectionId, waiting: Waiting) {
        let post = self.connections[to.index()].post.get_or_insert_default();
        let mut limit = self.config.call_queue_bytes;
        if waiting.message.reliable {
            // One value that is larger than the queue does not show that the client is behind.
            let giant = Some(post.largest_message()).filter(|&weight| weight > limit);
            limit = limit * OVERFLOW_FACTOR + giant.unwrap_or(0);
        }
        if !post.overflowed && post.add(waiting, limit).is_err() {
            post.overflowed = true;
            self.exchange.overflowed.push(to);
        }
    }

    /// A returning object stops being announced when the end of its last copy is acknowledged,
    /// which can happen between its despawn and the tick.
    pub(super) fn renew_promises(&mut self) {
        for id in self.exchange.promised.drain(..) {
            self.fan_out.promise_everywhere(id, self.world.tick(), &mut self.connections);
        }
    }

    /// Gives the multicasts to their recipients, once this tick's relevancy is decided.
    pub(super) fn spread_calls(&mut self) {
        self.exchange.fanned_out = [0; 2];
        self.exchange.needed.clear();
        let (mut multicasts, mut recipients) =
            (std::mem::take(&mut self.exchange.multicasts), vec![]);
        for waiting in multicasts.drain(..) {
            let Follows::Family(Target { object: id, .. }, _) = waiting.follows else { continue };
            let subscriptions = self.fan_out.subscriptions.of(id.block(), id.bit());
            recipients.extend(subscriptions.filter_map(|(connection, view)| {
                let connection = &self.connections[connection];
                (connection.views[view].relevant() & id.bit() != 0).then_some(connection.id)
            }));
            recipients.drain(..).for_each(|to| self.post_or_close(to, waiting.clone()));
        }
        self.exchange.multicasts = multicasts;
    }

    pub(super) fn close_overflowed(&mut self) {
        while let Some(id) = self.exchange.overflowed.pop() {
            self.close(id, DisconnectReason::CallOverflow);
        }
    }

    /// The calls that the server has dropped, to and from all its connections, past and present.
    pub fn dropped_calls(&self) -> DroppedCalls {
        let mut dropped = self.exchange.dropped;
        self.connections
            .iter()
            .flat_map(|each| &each.post)
            .for_each(|post| dropped += post.dropped);
        dropped
    }

    /// The same, for one open connection.
    pub fn dropped_calls_of(&self, connection: ConnectionId) -> Option<DroppedCalls> {
        let post = self.connections.get(connection).ok()?.post.as_ref();
        Some(post.map(|post| post.dropped).unwrap_or_default())
    }
}
