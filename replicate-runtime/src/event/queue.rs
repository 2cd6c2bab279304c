//! The bounded queue in which events wait for the game.
//!
//! A full queue drops its oldest event, but never a reliable call. Reliable calls are bounded where
//! they arrive: the receiver takes no more from a peer that has too many undrained. A response
//! counts as a reliable call, and a game with too many undrained can make no more requests.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::kinds::{ClientEvent, EventObject, Fields, ServerEvent};
use super::warning::Warning;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::mask::PropertySet;
use crate::base::prefetch::Address;
use crate::model::declare::TypeDescriptor;

/// Enough for thousands of connections to open and close between two drains.
const MIN_LIMIT: usize = 16_384;
/// Enough for each object's spawn, change, loss of its owner and despawn between two drains.
const LIMIT_PER_SLOT: usize = 4;

/// What the queue needs to know of its events.
pub(crate) trait Queued {
    fn changed(object: EventObject, fields: Fields) -> Self;

    fn warning(warning: Warning) -> Self;

    fn object_mut(&mut self) -> Option<&mut EventObject>;

    fn fields_mut(&mut self) -> Option<&mut Fields>;

    /// For a reliable call, returns its caller and its weight. The caller is `None` for the server.
    fn reliable_call(&self) -> Option<(Option<ConnectionId>, usize)>;

    /// Updates the event's tag, in case the game tagged the object after the event happened.
    fn refresh_tag(&mut self, tag_of: impl FnOnce(ObjectId) -> Option<u64>) {
        if let Some(object) = self.object_mut() {
            object.tag = tag_of(object.id).or(object.tag);
        }
    }
}

/// The position in the queue of an object's last `Changed` event, so that later changes can merge
/// into that event. The default is no position.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChangeTicket(u64);

impl ChangeTicket {
    pub const NONE: Self = Self(0);
}

pub(crate) struct EventQueue<E> {
    events: VecDeque<E>,
    /// The ticket of the front of `events`. Tickets count all pushed events from 1.
    first: u64,
    /// The most events that wait, not counting reliable calls.
    limit: usize,
    /// Room on top of `limit`, for the unreliable calls of clients.
    call_room: usize,
    /// How many events have been dropped since the game was last warned.
    dropped: u64,
    /// The reliable calls that were ahead of a dropped event. They are drained before `events`.
    kept_calls: VecDeque<E>,
    /// The totals of the reliable calls in `events` and `kept_calls`.
    reliable: ReliableTotals,
}

/// How many reliable calls wait, and how much they weigh.
#[derive(Default)]
struct ReliableTotals {
    count: usize,
    weight: usize,
    /// Has an entry only for the clients whose calls wait.
    weight_by_caller: HashMap<ConnectionId, usize>,
}

impl ReliableTotals {
    fn add(&mut self, caller: Option<ConnectionId>, weight: usize) {
        self.count += 1;
        self.weight += weight;
        if let Some(caller) = caller {
            *self.weight_by_caller.entry(caller).or_default() += weight;
        }
    }

    fn remove(&mut self, caller: Option<ConnectionId>, weight: usize) {
        self.count -= 1;
        self.weight -= weight;
        if let Some(Entry::Occupied(mut left)) = caller.map(|id| self.weight_by_caller.entry(id)) {
            *left.get_mut() -= weight;
            if *left.get() == 0 {
                left.remove();
            }
        }
        debug_assert!(self.count > 0 || self.weight == 0);
    }
}

impl<E> Default for EventQueue<E> {
    fn default() -> Self {
        Self {
            events: VecDeque::new(),
            first: 1,
            limit: MIN_LIMIT,
            call_room: 0,
            dropped: 0,
            kept_calls: VecDeque::new(),
            reliable: ReliableTotals::default(),
        }
    }
}

impl<E: Queued> EventQueue<E> {
    /// Raises the limit to suit a peer with this many slots for objects.
    pub fn fit(&mut self, slots: usize) {
        self.limit = self.limit.max(MIN_LIMIT + slots * LIMIT_PER_SLOT);
    }

    /// Makes room for at least this many unreliable calls on top of the limit.
    pub fn fit_calls(&mut self, calls: usize) {
        self.call_room = self.call_room.max(calls);
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.kept_calls.is_empty()
    }

    /// The weight of the reliable calls that the game has yet to take.
    pub fn undrained(&self) -> usize {
        self.reliable.weight
    }

    /// The weight of one client's reliable calls that the game has yet to take.
    pub fn undrained_of(&self, caller: ConnectionId) -> usize {
        self.reliable.weight_by_caller.get(&caller).copied().unwrap_or(0)
    }

    /// Queues an event. If the queue is full, it drops the oldest event that is not a reliable
    /// call.
    pub fn push(&mut self, event: E) {
        if let Some((caller, weight)) = event.reliable_call() {
            self.reliable.add(caller, weight);
        } else if self.events.len() + self.kept_calls.len() - self.reliable.count
            >= self.limit + self.call_room
        {
            self.drop_oldest();
        }
        self.events.push_back(event);
    }

    #[cold]
    fn drop_oldest(&mut self) {
        while let Some(call) = self.events.pop_front_if(|event| event.reliable_call().is_some()) {
            self.kept_calls.push_back(call);
            self.first += 1;
        }
        self.events.pop_front();
        self.first += 1;
        self.dropped += 1;
    }

    /// Logs a warning, and queues it.
    pub fn warn(&mut self, warning: Warning) {
        tracing::warn!("{warning}");
        self.push(E::warning(warning));
    }

    #[inline]
    pub fn prefetch(&self, ticket: ChangeTicket) {
        if let Some(event) = self.events.get(ticket.0.wrapping_sub(self.first) as usize) {
            Address::of(event).prefetch();
        }
    }

    /// Adds `set` to the object's waiting `Changed` event. If none waits, it queues one from
    /// `about` and updates `ticket`.
    #[inline]
    pub fn changed(
        &mut self,
        ticket: &mut ChangeTicket,
        set: &PropertySet,
        about: impl FnOnce() -> (EventObject, &'static TypeDescriptor),
    ) {
        let place = ticket.0.checked_sub(self.first);
        let waiting = place.and_then(|place| self.events.get_mut(place as usize));
        if let Some(fields) = waiting.and_then(E::fields_mut) {
            return fields.set.add_all(set);
        }
        let (object, descriptor) = about();
        self.push(E::changed(object, Fields { descriptor, set: set.clone() }));
        ticket.0 = self.first + self.events.len() as u64 - 1;
    }

    /// Takes the oldest event. If any were dropped, a warning about them comes first.
    pub fn pop(&mut self) -> Option<E> {
        if self.dropped > 0 {
            let warning = Warning::EventsDropped { count: std::mem::take(&mut self.dropped) };
            tracing::warn!("{warning}");
            return Some(E::warning(warning));
        }
        let event = self.kept_calls.pop_front();
        let event = event.or_else(|| self.events.pop_front().inspect(|_| self.first += 1))?;
        if let Some((caller, weight)) = event.reliable_call() {
            self.reliable.remove(caller, weight);
        }
        Some(event)
    }
}

/// Implements [`Queued`] for an enum of events, given the variants that have an `EventObject`.
macro_rules! queued {
    ($event:ident $(from $caller:ident)?: $($about_object:ident),*) => {
        impl Queued for $event {
            fn changed(object: EventObject, fields: Fields) -> Self {
                Self::Changed { object, fields }
            }

            fn warning(warning: Warning) -> Self {
                Self::Warning(warning)
            }

            fn object_mut(&mut self) -> Option<&mut EventObject> {
                match self {
                    $(Self::$about_object { object, .. })|* => Some(object),
                    Self::Call { call, .. } => call.object_mut(),
                    _ => None,
                }
            }

            fn reliable_call(&self) -> Option<(Option<ConnectionId>, usize)> {
                match self {
                    Self::Call { call, $($caller,)? .. } => {
                        Some((None$(.or(Some(*$caller)))?, call.reliable_weight()?))
                    }
                    Self::Response { response, $(connection: $caller,)? .. } => {
                        Some((None$(.or(Some(*$caller)))?, response.weight()))
                    }
                    _ => None,
                }
            }

            fn fields_mut(&mut self) -> Option<&mut Fields> {
                match self {
                    Self::Changed { fields, .. } => Some(fields),
                    _ => None,
                }
            }
        }
    };
}

queued!(ServerEvent from caller: Spawned, Changed, Despawned, Acquired, Released, OwnerLeft, WriterChanged,
    ClientSpawned);
queued!(ClientEvent: Spawned, Changed, Acquired, Released, InterestExit, InterestEnter, Despawned,
    AuthorityGained, AuthorityLost, Corrected);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Call;
    use crate::model::value::TypeRef;

    type Queue = EventQueue<ServerEvent>;

    fn client(serial: u64) -> ConnectionId {
        ConnectionId::new(serial, 0)
    }

    fn connected(serial: u64) -> ServerEvent {
        ServerEvent::Connected { connection: client(serial) }
    }

    fn reliable_call(serial: u64, weight: usize) -> ServerEvent {
        let call = Call::new("Rpc", None, Box::new(()), Some(weight), None);
        ServerEvent::Call { caller: client(serial), call }
    }

    fn change(queue: &mut Queue, ticket: &mut ChangeTicket, properties: u64) {
        const TYPE: &TypeDescriptor = &TypeDescriptor::__new("Type", &[]);
        let object =
            EventObject { id: ObjectId::default(), object_type: TypeRef::default(), tag: None };
        queue.changed(ticket, &crate::base::mask::ones(properties).collect(), || (object, TYPE));
    }

    fn drain(queue: &mut Queue) -> Vec<String> {
        let describe = |event| match event {
            ServerEvent::Connected { connection } => format!("connected {connection}"),
            ServerEvent::Call { caller, .. } => format!("call {caller}"),
            ServerEvent::Changed { fields, .. } => format!("changed {:b}", fields.set.group(0)),
            ServerEvent::Warning(Warning::EventsDropped { count }) => format!("dropped {count}"),
            other => panic!("{other:?}"),
        };
        std::iter::from_fn(|| queue.pop()).map(describe).collect()
    }

    #[test]
    fn changes_merge_until_their_event_is_drained() {
        let (mut queue, mut ticket) = (Queue::default(), ChangeTicket::NONE);
        change(&mut queue, &mut ticket, 0b001);
        queue.push(connected(1));
        change(&mut queue, &mut ticket, 0b100);
        assert_eq!(drain(&mut queue), ["changed 101", "connected 1"]);
        change(&mut queue, &mut ticket, 0b010);
        assert_eq!(drain(&mut queue), ["changed 10"]);
    }

    #[test]
    fn a_full_queue_drops_its_oldest_events_but_no_reliable_call() {
        let mut queue = Queue { limit: 2, ..Queue::default() };
        queue.push(reliable_call(1, 10));
        (2..=5).for_each(|serial| queue.push(connected(serial)));
        queue.push(reliable_call(6, 10));
        assert_eq!(
            drain(&mut queue),
            ["dropped 2", "call 1", "connected 4", "connected 5", "call 6"]
        );
    }

    #[test]
    fn a_change_does_not_merge_into_the_successor_of_its_dropped_event() {
        let mut queue = Queue { limit: 1, ..Queue::default() };
        let [mut first, mut second] = [ChangeTicket::NONE; 2];
        change(&mut queue, &mut first, 0b001);
        change(&mut queue, &mut second, 0b010);
        change(&mut queue, &mut first, 0b100);
        assert_eq!(drain(&mut queue), ["dropped 2", "changed 100"]);
    }

    #[test]
    fn reliable_calls_weigh_on_their_caller_until_they_are_drained() {
        let mut queue = Queue::default();
        for (serial, weight) in [(1, 10), (2, 20), (1, 30)] {
            queue.push(reliable_call(serial, weight));
        }
        queue.pop();
        assert_eq!((queue.undrained(), queue.undrained_of(client(1))), (50, 30));
        drain(&mut queue);
        assert_eq!((queue.undrained(), queue.reliable.weight_by_caller.len()), (0, 0));
    }
}
