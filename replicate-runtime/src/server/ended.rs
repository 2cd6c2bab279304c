//! Connections and objects that have ended before the game could know.
//!
//! Events wait in a queue, so a game can act on something that is gone by then. That is no mistake
//! of the game's, and tests on a quiet network would not find it. So such a call succeeds and does
//! nothing. [`RecentlyEnded`] follows the events that the game takes, to tell these calls from real
//! mistakes. The rules are on `Server`, under "Acting on what has just ended".

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::world::{Owner, World};
use crate::base::id::{ConnectionId, ObjectId};
use crate::event::ServerEvent;

/// As many closed connections as the event queue is sure to hold events for.
const MAX_CLOSED: usize = 16_384;

/// The id of something that can end before the game knows.
pub(super) trait Subject: Copy {
    fn has_just_ended(self, ended: &mut RecentlyEnded, world: &World) -> bool;
}

impl Subject for ConnectionId {
    #[inline]
    fn has_just_ended(self, ended: &mut RecentlyEnded, _: &World) -> bool {
        ended.has_connection(self)
    }
}

impl Subject for ObjectId {
    #[inline]
    fn has_just_ended(self, ended: &mut RecentlyEnded, world: &World) -> bool {
        ended.takes_events && world.block_of(self).is_err() && ended.has_object(self)
    }
}

#[derive(Default)]
pub(super) struct RecentlyEnded {
    /// Whether the game has ever asked for an event. One that has not needs the errors to learn
    /// what has ended.
    takes_events: bool,
    /// Whether the game has asked for an event since the last tick.
    is_draining: bool,
    /// The connections that the game has closed itself, before asking for this frame's events. It
    /// knows of those. Once it drains, it may act on older events about them.
    kicked: HashSet<ConnectionId>,
    /// Each closed connection with what it owned, until the tick after the game takes its event.
    closed: HashMap<ConnectionId, Vec<ObjectId>>,
    /// The keys of `closed`, oldest first.
    order: VecDeque<ConnectionId>,
    /// For how many of those the game has taken the event.
    heard_of: usize,
    /// The objects in `closed`, each with its connection.
    orphans: HashMap<ObjectId, ConnectionId>,
    /// The objects of the events that were taken since the last tick. They move to `named_set` only
    /// on a lookup, which is rare, so that taking an event costs no hashing.
    named: Vec<ObjectId>,
    named_set: HashSet<ObjectId>,
}

impl RecentlyEnded {
    pub fn note_closed(&mut self, connection: ConnectionId, owned: &[ObjectId], by_game: bool) {
        if by_game && !self.is_draining {
            self.kicked.insert(connection);
        }
        if self.order.len() == MAX_CLOSED {
            self.forget_oldest();
        }
        self.order.push_back(connection);
        self.closed.insert(connection, Vec::new());
        self.add_orphans(connection, owned);
        debug_assert_eq!(self.order.len(), self.closed.len(), "a connection closes once");
    }

    /// Counts objects among those that a closed connection owned.
    pub fn add_orphans(&mut self, connection: ConnectionId, objects: &[ObjectId]) {
        if let Some(owned) = self.closed.get_mut(&connection) {
            owned.extend(objects);
            self.orphans.extend(objects.iter().map(|&object| (object, connection)));
        }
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

    /// Takes the world's next event for the game. An `OwnerLeft` is skipped if its object has ended
    /// or found a new owner since.
    pub fn take_event(&mut self, world: &mut World) -> Option<ServerEvent> {
        self.note_draining();
        loop {
            match world.poll_event()? {
                ServerEvent::OwnerLeft { object, .. } if !is_ownerless(world, object.id()) => {}
                event => {
                    self.note_taken(&event);
                    return Some(event);
                }
            }
        }
    }

    fn note_draining(&mut self) {
        if !std::mem::replace(&mut self.is_draining, true) {
            self.takes_events = true;
            self.kicked.clear();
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
            Response { response, .. } => self.named.extend(response.object()),
            _ => {}
        }
    }

    /// Forgets what the game has heard of. By the next tick it has acted on those events.
    pub fn start_tick(&mut self) {
        while self.heard_of > 0 {
            self.forget_oldest();
        }
        self.is_draining = false;
        self.named.clear();
        self.named_set.clear();
    }

    /// Whether a connection has closed, and the game may not know yet.
    #[inline]
    pub fn has_connection(&self, connection: ConnectionId) -> bool {
        self.takes_events
            && !self.closed.is_empty()
            && self.closed.contains_key(&connection)
            && !self.kicked.contains(&connection)
    }

    /// Whether the game may not know yet that an object, which is not live, has ended.
    fn has_object(&mut self, id: ObjectId) -> bool {
        self.named_set.extend(self.named.drain(..));
        self.named_set.contains(&id) || self.orphans.contains_key(&id)
    }

    /// The closed connection that was an object's owner, if the game may not know yet.
    pub fn lost_owner(&self, world: &World, id: ObjectId) -> Option<ConnectionId> {
        let is_unowned = self.takes_events && world.connection_of(Owner::Object(id)).is_none();
        self.orphans.get(&id).copied().filter(|_| is_unowned)
    }
}

/// Whether an object is live, and no connection owns it.
pub(super) fn is_ownerless(world: &World, id: ObjectId) -> bool {
    world.details(id).is_ok_and(|details| details.access.owner.is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::DisconnectReason;

    fn take_disconnected(ended: &mut RecentlyEnded, connection: ConnectionId) {
        ended.note_draining();
        let reason = DisconnectReason::TimedOut;
        ended.note_taken(&ServerEvent::Disconnected { connection, reason });
    }

    #[test]
    fn a_connection_and_its_objects_count_until_the_tick_after_its_event_is_taken() {
        let (first, second) = (ConnectionId::new(1, 0), ConnectionId::new(2, 1));
        let (mut ended, pawn) = (RecentlyEnded::default(), ObjectId::new(0, 0, 1));
        ended.note_closed(first, &[pawn], false);
        ended.note_closed(second, &[], false);
        ended.start_tick();
        take_disconnected(&mut ended, first);
        assert!(ended.has_connection(first) && ended.has_object(pawn));
        ended.start_tick();
        assert!(!ended.has_connection(first) && !ended.has_object(pawn));
        assert!(ended.has_connection(second));
    }

    #[test]
    fn a_game_that_takes_no_events_gets_errors() {
        let (mut ended, connection) = (RecentlyEnded::default(), ConnectionId::new(1, 0));
        ended.note_closed(connection, &[], false);
        assert!(!ended.has_connection(connection));
    }

    #[test]
    fn a_kicked_connection_counts_only_once_the_game_drains_events() {
        let (mut ended, connection) = (RecentlyEnded::default(), ConnectionId::new(1, 0));
        ended.note_draining();
        ended.start_tick();
        ended.note_closed(connection, &[], true);
        assert!(!ended.has_connection(connection));
        ended.note_draining();
        assert!(ended.has_connection(connection));
    }
}
