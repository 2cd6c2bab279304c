//! Connections and objects that have ended before the game could know.
//!
//! Events wait in a queue, so a game can act on something that is gone by then. That is no mistake
//! of the game's, and it cannot be tested for on a quiet network. Such a call succeeds, and does
//! nothing.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::base::id::{ConnectionId, ObjectId};
use crate::event::ServerEvent;
use crate::model::declare::Transfer;
use crate::server::Server;

/// As many as the event queue is sure to hold.
const MAX_CLOSED: usize = 16_384;

#[derive(Default)]
pub(crate) struct Ended {
    /// A game that takes no events has only the errors to learn from.
    takes_events: bool,
    /// Whether it has asked for any since the last tick.
    is_draining: bool,
    /// The connections that it has closed itself while not draining, and so knows of until it does.
    kicked: HashSet<ConnectionId>,
    /// Each closed connection with what it owned, until the tick after the game hears of it.
    closed: HashMap<ConnectionId, Vec<ObjectId>>,
    /// Those connections in order of closing, and how many of them the game has heard of.
    order: VecDeque<ConnectionId>,
    heard_of: usize,
    /// Those objects, each with its connection.
    orphans: HashMap<ObjectId, ConnectionId>,
    /// The objects that were given to a closed connection, and end with their owner.
    doomed: Vec<ObjectId>,
    /// The objects of the events that were taken since the last tick. They move into the set only
    /// when it is asked.
    named: Vec<ObjectId>,
    named_set: HashSet<ObjectId>,
}

impl Ended {
    pub fn note_closed(&mut self, connection: ConnectionId, owned: Vec<ObjectId>, by_game: bool) {
        if by_game && !self.is_draining {
            self.kicked.insert(connection);
        }
        if self.order.len() == MAX_CLOSED {
            self.forget_oldest();
        }
        self.order.push_back(connection);
        self.add_orphans(connection, &owned);
    }

    fn add_orphans(&mut self, connection: ConnectionId, objects: &[ObjectId]) {
        self.closed.entry(connection).or_default().extend(objects);
        self.orphans.extend(objects.iter().map(|&object| (object, connection)));
    }

    fn forget_oldest(&mut self) {
        self.heard_of = self.heard_of.saturating_sub(1);
        let connection = self.order.pop_front().inspect(|id| _ = self.kicked.remove(id));
        for object in connection.and_then(|id| self.closed.remove(&id)).into_iter().flatten() {
            if self.orphans.get(&object) == connection.as_ref() {
                self.orphans.remove(&object);
            }
        }
    }

    fn note_taken(&mut self, event: &ServerEvent) {
        use ServerEvent::*;
        match event {
            Disconnected { connection, .. } => {
                let place = self.order.range(self.heard_of..).position(|id| id == connection);
                self.heard_of += place.map_or(0, |place| place + 1);
            }
            Spawned { object }
            | Changed { object, .. }
            | Acquired { object }
            | OwnerLeft { object, .. }
            | WriterChanged { object, .. }
            | ClientSpawned { object, .. } => self.named.push(object.id()),
            Call { call, .. } => self.named.extend(call.object().map(|object| object.id())),
            _ => {}
        }
    }
}

impl Server {
    pub(crate) fn take_event(&mut self) -> Option<ServerEvent> {
        if !std::mem::replace(&mut self.ended.is_draining, true) {
            self.ended.takes_events = true;
            self.ended.kicked.clear();
        }
        loop {
            match self.world.poll_event()? {
                ServerEvent::OwnerLeft { object, .. } if !self.is_ownerless(object.id()) => {}
                event => {
                    self.ended.note_taken(&event);
                    return Some(event);
                }
            }
        }
    }

    fn is_ownerless(&self, id: ObjectId) -> bool {
        self.contains(id) && self.owner(id).is_none()
    }

    /// Runs at the start of a tick, by when the game has acted on the events that it took.
    pub(crate) fn forget_ended(&mut self) {
        while self.ended.heard_of > 0 {
            self.ended.forget_oldest();
        }
        self.ended.is_draining = false;
        self.ended.named.clear();
        self.ended.named_set.clear();
        for id in std::mem::take(&mut self.ended.doomed) {
            if self.is_ownerless(id) {
                self.end_shared(id);
            }
        }
    }

    /// Whether a connection has closed, and the game may not know yet.
    #[inline]
    pub(crate) fn has_just_closed(&self, connection: ConnectionId) -> bool {
        let Ended { takes_events, closed, kicked, .. } = &self.ended;
        *takes_events
            && !closed.is_empty()
            && closed.contains_key(&connection)
            && !kicked.contains(&connection)
    }

    /// Whether an object has ended, and the game may not know yet.
    #[inline]
    pub(crate) fn has_just_ended(&mut self, id: ObjectId) -> bool {
        if !self.ended.takes_events || self.contains(id) {
            return false;
        }
        let Ended { named, named_set, orphans, .. } = &mut self.ended;
        named_set.extend(named.drain(..));
        named_set.contains(&id) || orphans.contains_key(&id)
    }

    /// The connection that an object has lost as its owner, if the game may not know yet.
    pub(crate) fn just_left(&self, id: ObjectId) -> Option<ConnectionId> {
        let is_unowned = self.ended.takes_events && self.owner(id).is_none();
        self.ended.orphans.get(&id).copied().filter(|_| is_unowned)
    }

    /// Treats an object that has been given to a closed connection as if it had been given first.
    pub(crate) fn orphan(&mut self, id: ObjectId, connection: ConnectionId) {
        let objects = self.world.with_owned(id);
        if self.ended.closed.contains_key(&connection) {
            self.ended.add_orphans(connection, &objects);
        }
        for id in objects {
            if self.world.parent_of(id).is_none() && self.transfer(id) == Some(Transfer::Player) {
                self.ended.doomed.push(id);
            } else {
                self.world.report_owner_left(id, connection);
            }
        }
    }
}
