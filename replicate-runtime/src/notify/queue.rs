//! The bounded queue in which events wait for the game.

use std::collections::VecDeque;

use super::{EventObject, Fields, Warning};
use crate::mask::PropertySet;
use crate::prefetch::Address;
use crate::{ObjectId, TypeDescriptor};

/// Enough for thousands of connections to open and close between two drains.
const BASE_LIMIT: usize = 16_384;
/// Enough for each object's spawn, change, loss of its owner and despawn between two drains.
const LIMIT_PER_SLOT: usize = 4;

/// What the queue needs to know of its events.
pub(crate) trait Queued {
    fn changed(object: EventObject, fields: Fields) -> Self;

    fn warning(warning: Warning) -> Self;

    fn object_mut(&mut self) -> Option<&mut EventObject>;

    fn fields_mut(&mut self) -> Option<&mut Fields>;

    /// Takes up a tag that the game gave the object after the event happened.
    fn refresh_tag(&mut self, tag_of: impl FnOnce(ObjectId) -> Option<u64>) {
        if let Some(object) = self.object_mut() {
            object.tag = tag_of(object.id).or(object.tag);
        }
    }
}

/// Where an object's `Changed` event waits, if it still does. The default is nowhere.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChangeTicket(u64);

impl ChangeTicket {
    pub const NONE: Self = Self(0);
}

pub(crate) struct EventQueue<E> {
    events: VecDeque<E>,
    /// The ticket of the first event. Tickets count from 1.
    first: u64,
    limit: usize,
    /// How far past that the queue may grow, for the calls of clients.
    calls: usize,
    dropped: u64,
}

impl<E> Default for EventQueue<E> {
    fn default() -> Self {
        Self { events: VecDeque::new(), first: 1, limit: BASE_LIMIT, calls: 0, dropped: 0 }
    }
}

impl<E: Queued> EventQueue<E> {
    /// Raises the bound to suit a peer with this many slots for objects.
    pub fn fit(&mut self, slots: usize) {
        self.limit = self.limit.max(BASE_LIMIT + slots * LIMIT_PER_SLOT);
    }

    /// Raises the bound by this many, unless it has been raised by more.
    pub fn fit_calls(&mut self, calls: usize) {
        self.calls = self.calls.max(calls);
    }

    /// Drops the oldest event if the queue is full.
    pub fn push(&mut self, event: E) {
        if self.events.len() >= self.limit + self.calls {
            self.events.pop_front();
            self.first += 1;
            self.dropped += 1;
        }
        self.events.push_back(event);
    }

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

    /// Whether a `Changed` event still waits.
    #[inline]
    pub fn holds(&self, ticket: ChangeTicket) -> bool {
        ticket.0 >= self.first
    }

    /// Adds to an object's waiting `Changed` event, or queues one.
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

    pub fn pop(&mut self) -> Option<E> {
        if self.dropped > 0 {
            let warning = Warning::EventsDropped { count: std::mem::take(&mut self.dropped) };
            tracing::warn!("{warning}");
            return Some(E::warning(warning));
        }
        self.events.pop_front().inspect(|_| self.first += 1)
    }
}
