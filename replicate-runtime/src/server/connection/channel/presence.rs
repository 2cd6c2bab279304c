//! What one client has of an object.

use crate::base::id::ObjectId;
use crate::protocol::rpc::Target;
use crate::server::send::Packer;
use crate::server::tracking::View;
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

/// The objects of which the client is known to have a copy that is kept up to date.
pub(super) fn staying(view: &View) -> u64 {
    view.wanted & view.confirmed() & !view.leaving()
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

    /// Whether the client has a copy of the target that stays, as do those of its parents. `index` is
    /// the target's view.
    #[inline]
    pub(super) fn stays(&self, Target { object, root }: Target, index: u32) -> bool {
        let parents = || self.world.lineage(object).skip(1);
        staying(&self.views[index]) & object.bit() != 0
            && (object == root || parents().all(|parent| self.is_among(parent, staying)))
    }

    /// Whether an object of a view has a copy, or a spawn or last state that is sure to be sent.
    pub(super) fn is_sent(&self, index: u32, id: ObjectId) -> bool {
        let view = &self.views[index];
        view.served() & (view.announced | view.leaving()) & id.bit() != 0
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
                self.views[view].ensure_announced(world.tick(), id.bit());
            }
        }
    }

    /// The audience that the connection is for an object.
    pub(super) fn audience_of(&self, id: ObjectId) -> Audience {
        let relation = self.view_index(id).map(|view| self.views[view].relations.get(id.slot()));
        Audience { relation: relation.unwrap_or_default(), replay: self.tick_baselines.replay }
    }

    /// Whether the client is known to have a copy of an object with its state as of `tick`.
    pub(super) fn has_reached(&self, id: ObjectId, tick: u64) -> bool {
        let (now, object) = (self.world.tick(), id.bit());
        self.view_index(id).map(|index| &self.views[index]).is_some_and(|view| {
            if view.steady & object != 0 {
                return self.steady_tick(view) >= tick;
            }
            view.stale & object != 0
                || view.backlog.as_ref().is_some_and(|backlog| {
                    backlog.created & !backlog.pending & object != 0
                        && backlog.ack_history.newest_held(now, object).0 >= tick
                })
        })
    }

    /// The newest tick at which the client is known to hold a view's steady objects.
    pub(super) fn steady_tick(&self, view: &View) -> u64 {
        view.held_ticks.newest(self.outbox.sent_packets.answered_tick(self.world.tick()))
    }
}
