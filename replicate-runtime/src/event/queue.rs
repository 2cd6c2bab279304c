//! The bounded queue in which events wait for the game.
//!
//! A full queue drops its oldest event, but never a reliable call. Those are bounded where they come
//! in: a peer with too many undrained is held back.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::kinds::{EventObject, Fields};
use super::warning::Warning;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::mask::PropertySet;
use crate::base::prefetch::Address;
use crate::model::declare::TypeDescriptor;

/// Enough for thousands of connections to open and close between two drains.
const BASELINE_LIMIT: usize = 16_384;
/// Enough for each object's spawn, change, loss of its owner and despawn between two drains.
const LIMIT_PER_SLOT: usize = 4;

/// What the queue needs to know of its events.
pub(crate) trait Queued {
    fn changed(object: EventObject, fields: Fields) -> Self;

    fn warning(warning: Warning) -> Self;

    fn object_mut(&mut self) -> Option<&mut EventObject>;

    fn fields_mut(&mut self) -> Option<&mut Fields>;

    /// If it is a reliable call, the client that made it, unless the server did, and its weight.
    fn reliable_call(&self) -> Option<(Option<ConnectionId>, usize)>;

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
    /// How far past that the queue may grow, for the unreliable calls of clients.
    calls: usize,
    dropped: u64,
    /// The reliable calls that were ahead of dropped events. They come before `events`.
    spared: VecDeque<E>,
    /// How many reliable calls wait in both, their weight, and that of each caller who has any.
    reliable_calls: usize,
    undrained: usize,
    undrained_by_caller: HashMap<ConnectionId, usize>,
}

impl<E> Default for EventQueue<E> {
    fn default() -> Self {
        Self {
            events: VecDeque::new(),
            first: 1,
            limit: BASELINE_LIMIT,
            calls: 0,
            dropped: 0,
            spared: VecDeque::new(),
            reliable_calls: 0,
            undrained: 0,
            undrained_by_caller: HashMap::default(),
        }
    }
}

impl<E: Queued> EventQueue<E> {
    /// Raises the bound to suit a peer with this many slots for objects.
    pub fn fit(&mut self, slots: usize) {
        self.limit = self.limit.max(BASELINE_LIMIT + slots * LIMIT_PER_SLOT);
    }

    /// Raises the bound by this many, unless it has been raised by more.
    pub fn fit_calls(&mut self, calls: usize) {
        self.calls = self.calls.max(calls);
    }

    /// The weight of the reliable calls that the game has yet to take.
    pub fn undrained(&self) -> usize {
        self.undrained
    }

    /// The same, for those of one client.
    pub fn undrained_of(&self, caller: ConnectionId) -> usize {
        self.undrained_by_caller.get(&caller).copied().unwrap_or(0)
    }

    /// Drops the oldest event but a reliable call, if the queue is full.
    pub fn push(&mut self, event: E) {
        if let Some((caller, weight)) = event.reliable_call() {
            self.reliable_calls += 1;
            self.undrained += weight;
            caller.inspect(|&id| *self.undrained_by_caller.entry(id).or_default() += weight);
        } else if self.events.len() + self.spared.len() - self.reliable_calls
            >= self.limit + self.calls
        {
            self.drop_oldest();
        }
        self.events.push_back(event);
    }

    #[cold]
    fn drop_oldest(&mut self) {
        while let Some(call) = self.events.pop_front_if(|event| event.reliable_call().is_some()) {
            self.spared.push_back(call);
            self.first += 1;
        }
        self.events.pop_front();
        self.first += 1;
        self.dropped += 1;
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
        let event = self.spared.pop_front();
        let event = event.or_else(|| self.events.pop_front().inspect(|_| self.first += 1))?;
        if let Some((caller, weight)) = event.reliable_call() {
            self.reliable_calls -= 1;
            self.undrained -= weight;
            if let Some(Entry::Occupied(mut left)) =
                caller.map(|id| self.undrained_by_caller.entry(id))
            {
                *left.get_mut() -= weight;
                if *left.get() == 0 {
                    left.remove();
                }
            }
        }
        Some(event)
    }
}
