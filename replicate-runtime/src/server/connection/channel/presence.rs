//! What one client has of an object, and which of its states a call or message must wait for.

use crate::base::id::ObjectId;
use crate::protocol::rpc::Target;
use crate::server::send::Packer;
use crate::server::tracking::{Tracked, View};
use crate::server::world::Audience;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    /// The client has a copy that stays, or is about to be sent one.
    Present,
    /// The client gets a new copy once it has acknowledged the end of the last copy, or of a
    /// parent's.
    Returning,
    /// The copy is being ended or frozen.
    Ending,
    /// Nothing more is sent. The client has no copy, or one that is frozen or asleep.
    Gone,
}

impl Packer<'_> {
    /// The connection's view of an object's block, unless another object has taken its slot.
    pub(super) fn view_index(&self, id: ObjectId) -> Option<u32> {
        let is_current = self.world.has_slot(id);
        self.subscriptions.view(id.block(), self.connection).filter(|_| is_current)
    }

    /// The same, if the connection may have the object's values.
    pub(super) fn wanting_view(&self, id: ObjectId) -> Option<u32> {
        self.view_index(id).filter(|&view| self.views[view].wanted & id.bit() != 0)
    }

    /// Whether an object is in one of its view's sets.
    pub(super) fn is_among(&self, id: ObjectId, set: impl Fn(&View) -> u64) -> bool {
        self.view_index(id).is_some_and(|view| set(&self.views[view]) & id.bit() != 0)
    }

    /// Whether an object's state can go now: it and its parents are relevant, and none is returning.
    pub(super) fn is_served_with_parents(&self, id: ObjectId) -> bool {
        self.is_among(id, View::served)
            && self.world.lineage(id).skip(1).all(|parent| self.is_among(parent, View::served))
    }

    pub(super) fn presence(&self, id: ObjectId) -> Presence {
        if self.is_among(id, |view| view.leaving() & (view.served() | !view.wanted)) {
            Presence::Ending
        } else if self.is_served_with_parents(id) {
            Presence::Present
        } else if self.wanting_view(id).is_some() {
            Presence::Returning
        } else {
            Presence::Gone
        }
    }

    /// Counts an object and its parents as announced, if their state can go now. The client is then
    /// sure to get either their spawns or their removals.
    pub(super) fn ensure_announced(&mut self, id: ObjectId) {
        let world = self.world;
        if !self.is_served_with_parents(id) {
            return;
        }
        for id in world.lineage(id) {
            let view = self.view_index(id).expect("it is served");
            if self.views[view].announced & id.bit() == 0 {
                self.views[view].promise(world.tick(), id.bit());
            }
        }
    }

    /// The audience that the connection is for an object.
    pub(super) fn audience_of(&self, id: ObjectId) -> Audience {
        Audience { owner: self.is_among(id, |view| view.owned), replay: self.is_replay() }
    }

    /// Whether the client is known to have a copy of an object with its state as of `tick`.
    pub(super) fn has_reached(&self, id: ObjectId, tick: u64) -> bool {
        let (now, object) = (self.world.tick(), id.bit());
        self.view_index(id).map(|index| &self.views[index]).is_some_and(|view| {
            if view.steady & object != 0 {
                return view.held.newest(self.outbox.flight.answered_tick(now)) >= tick;
            }
            view.stale & object != 0
                || view.backlog.as_ref().is_some_and(|backlog| {
                    backlog.created & !backlog.pending & object != 0
                        && backlog.ack_history.newest_held(now, object).0 >= tick
                })
        })
    }

    /// The tick that the target's copy must have for a call to run.
    ///
    /// If the client is owed newer state of another member of its family, the target is sent too.
    /// A family arrives whole, so waiting for the target then waits for every member.
    pub(super) fn needed_tick(&mut self, Target { object, root }: Target) -> u64 {
        let world = self.world;
        let owed = |id| self.wanting_view(id).map_or(0, |view| self.owed_tick(view, id));
        let own = owed(object);
        let mut family = world.family_of(root).iter().filter(|&&id| world.root_of(id) == root);
        let lags = own < world.tick() && family.any(|&id| id != object && owed(id) > own);
        let Some(index) = self.wanting_view(object).filter(|_| lags) else {
            return own;
        };
        let view = &self.views[index];
        let held = view.backlog.as_ref().map_or(0, |backlog| backlog.held());
        if (view.stale | held) & object.bit() != 0 {
            return own;
        }
        let mut tracked = Tracked { views: self.views, flight: self.outbox.flight };
        tracked.track(index, object.bit()).changed(world.tick(), object.bit());
        world.tick()
    }

    /// The tick of the update that brings the client's copy up to date, or 0 if the copy is known
    /// to be up to date. Changes that the client may not see do not count.
    fn owed_tick(&self, index: u32, id: ObjectId) -> u64 {
        let (world, view, object) = (self.world, &self.views[index], id.bit());
        let found = world.changes().binary_search_by_key(&id.block(), |entry| entry.0);
        let audience = self.audience_of(id).index();
        let changed = found.map_or(0, |place| world.changes()[place].1.changed[audience]);
        let backlog = view.backlog.as_ref().filter(|_| view.tracked() & object != 0);
        if changed & object & !view.stale & !backlog.map_or(0, |backlog| backlog.held()) != 0 {
            return world.tick();
        }
        match backlog {
            Some(backlog) if backlog.ack_history.held_at(world.tick()) & object != 0 => 0,
            Some(backlog) if backlog.pending & object != 0 => world.tick(),
            Some(backlog) if backlog.streaming & object != 0 => {
                self.stream.last_tick(index, object)
            }

            _ if view.stale & object != 0 => 0,
            _ => self.outbox.flight.last_tick(index, object),
        }
    }
}
